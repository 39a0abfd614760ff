"""Checks of the documentation's Python examples, shell commands and links."""

import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

import click
import pytest

from covey.cli import main
from covey.errors import MissingExtraError
from covey.registry import default_registry

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page, languages):
    """Return the fenced blocks, padded with newlines so that tracebacks give the page's lines."""
    text = page.read_text(encoding="utf-8")
    matches = re.finditer(rf"^```(?:{languages})\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in matches]


def find_pages_with_code(languages):
    return [
        pytest.param(page, id=page.name) for page in PAGES if extract_code_blocks(page, languages)
    ]


@pytest.fixture
def example_namespace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COVEY_CACHE", str(tmp_path / "cache"))
    module = ModuleType("manual")
    monkeypatch.setitem(sys.modules, "manual", module)
    yield vars(module)
    default_registry.cache_clear()


@pytest.mark.parametrize("page", find_pages_with_code("python"))
def test_python_examples_run(page, example_namespace):
    try:
        for block in extract_code_blocks(page, "python"):
            exec(compile(block, str(page), "exec"), example_namespace)
    except MissingExtraError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("page", find_pages_with_code("sh|bash|console"))
def test_documented_commands_and_options_exist(page):
    script = "".join(extract_code_blocks(page, "sh|bash|console")).replace("\\\n", " ")
    for line in re.findall(r"^(?:\$ )?covey ([^|>\n]*)", script, re.MULTILINE):
        tokens, command = shlex.split(line, comments=True), main
        while isinstance(command, click.Group) and not tokens[0].startswith("-"):
            command = command.get_command(click.Context(command), tokens.pop(0))
            assert command is not None, line
        declared = {
            name for option in command.params for name in option.opts + option.secondary_opts
        }
        used = {token.partition("=")[0] for token in tokens if re.match("--?[a-z]", token)}
        assert used <= declared | {"--help"}, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert not [link for link in links if not (page.parent / link).exists()]
