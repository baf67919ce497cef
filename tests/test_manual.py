"""What the manual and the scripts name exists."""

import ast
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest
import typer

import napari_psr_sci as psr
from napari_psr_sci import cli, io

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FOLDERS = ".ci", "benchmarks", "docs", "recipes", "sample_data"
SCRIPTS = [script for folder in FOLDERS for script in sorted(ROOT.glob(f"{folder}/*.py"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@each_page
def test_links_and_paths_lead_somewhere(page):
    text = page.read_text("utf-8")
    for file, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    for path in re.findall(r"\b(?:benchmarks|docs|recipes|tests)/[\w/]+\.(?:py|toml)\b", text):
        assert (ROOT / path).exists()


@each_page
def test_commands_and_their_options_exist(page):
    for line in re.findall(r"(?:^|`|bin/)psr-sci ([^`\n]+)", page.read_text("utf-8"), re.M):
        command, words = typer.main.get_command(cli.app), line.split()
        while hasattr(command, "commands") and words and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        known = {name for each in command.params for name in each.opts + each.secondary_opts}
        assert set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", line)) <= known | {"--help"}, line


@each_page
def test_library_names_exist(page):
    for module, name in re.findall(r"(?<![\w.])(psr|io)\.(\w+)", page.read_text("utf-8")):
        assert hasattr({"psr": psr, "io": io}[module], name)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_a_script_imports_real_names(script):
    for node in ast.walk(ast.parse(script.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith(psr.__name__):
            for each in node.names:
                assert resolve_name(f"{node.module}.{each.name}") is not None
