"""The command-line interface."""

import atexit
import gc
from importlib import import_module

import click

from covey._utils.version import __version__

# The module that defines each command, and its one-line help. Declaring the help here lets
# `covey --help` run without importing those modules.
_COMMANDS = {
    "demo": ("covey.cli.demo", "See the main job on a bundled table."),
    "cluster": ("covey.cli.cluster", "Find the groups in a table."),
    "predict": ("covey.cli.predict", "Label new rows with a saved model."),
    "edit": ("covey.cli.edit", "Rename, merge and split the clusters of a saved model."),
    "export": ("covey.cli.export", "Write a saved model as a SQL query."),
    "score": ("covey.cli.score", "Score a column of clusters with every validity index."),
    "tasks": ("covey.cli.tasks", "Find what a table could be used to predict."),
    "frame": ("covey.cli.tasks", "Make the training table of a task frame."),
    "labeller": ("covey.cli.tasks", "Train a column labeller on labelled tables."),
    "learn": ("covey.cli.learn", "Learn a knowledge base from labelled tables."),
    "compare": ("covey.cli.compare", "Compare components head to head."),
    "corpus": ("covey.cli.corpus", "Make or download labelled tables to learn from."),
    "plugins": ("covey.cli.plugins", "List every component, with its origin."),
}


class _LazyGroup(click.Group):
    """A command group that imports the module of a subcommand only when it is invoked."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        members = vars(import_module(_COMMANDS[cmd_name][0])).values()
        return {item.name: item for item in members if isinstance(item, click.Command)}[cmd_name]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, help_text) for name, (_, help_text) in _COMMANDS.items()])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="covey")
def main() -> None:
    """AutoML for tables that have no label. Try 'covey demo' first."""
    # Imports allocate several hundred thousand objects that live until exit. Traversing them in
    # garbage collection, during import and again at exit, would take a third of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
