"""The ``covey plugins`` command."""

from itertools import groupby

import click

from covey.cli.command import wrap_command
from covey.cli.terminal import Terminal


@click.command("plugins")
@wrap_command
def list_plugins(terminal: Terminal) -> object:
    """List every installed component, with the distribution that provides it."""
    from covey.api.components import list_components

    components = list_components()
    for kind, group in groupby(components, key=lambda component: component.kind):
        rows = [(component.name, component.origin, component.description) for component in group]
        terminal.print_table([kind.replace("_", " "), "origin", ""], rows)
        terminal.print_line()
    return [component._asdict() for component in components]
