"""Rendering of Jinja templates as self-contained HTML pages."""

from functools import cache
from typing import Any

import jinja2

from covey._utils.atomic import write_atomically
from covey._utils.validation import StrPath
from covey._utils.version import __version__
from covey.report.formatting import format_percent

_PALETTE = (
    "#2f6fb3", "#e08214", "#2a9d73", "#c9454f", "#8662b8", "#8c6239",
    "#d66fae", "#5f6b78", "#a3a322", "#2aa7c4", "#173f6b", "#7a1f3d",
)  # fmt: skip


def render_template(template_name: str, **context: Any) -> str:
    """Render a template from ``templates/``, HTML-escaping every value of ``context``."""
    return _get_environment().get_template(template_name).render(context)


def write_page(html: str, path: StrPath) -> None:
    """Write ``html`` atomically to ``path`` in UTF-8."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(html, encoding="utf-8", errors="replace")


def get_colour(index: int) -> str:
    """Return the CSS colour of a series. Beyond the palette, hues advance by the golden angle."""
    return _PALETTE[index] if index < len(_PALETTE) else f"hsl({index * 137 % 360} 50% 45%)"


@cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("covey.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(colour=get_colour, percent=format_percent, thousands="{:,}".format)
    environment.globals["version"] = __version__
    return environment
