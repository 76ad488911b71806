"""The manual names only pages, headings, files and commands that exist."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from tokens_cli.main import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
TOKENS = get_command(app)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

_CODE_BLOCK = re.compile(r"^```\w*\n(.*?)^```", re.MULTILINE | re.DOTALL)


def prose(page):
    return _CODE_BLOCK.sub("", page.read_text())


def code(page):
    """Each span of code, and each line of a block of code."""
    blocks = "".join(_CODE_BLOCK.findall(page.read_text()))
    return [*re.findall(r"`([^`]+)`", prose(page)), *(line.removeprefix("$ ") for line in blocks.split("\n"))]


def links(page):
    """Each relative link, as a file and an anchor."""
    targets = (target.partition("#") for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in targets]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def unknown_words(line):
    """The subcommands and options in a `tokens` command line that the command does not have."""
    command, words = TOKENS, re.split(r" [#>|]", line)[0].split()[1:]
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        if words[0] not in command.commands:
            return words[:1]
        command = command.commands[words.pop(0)]
    known = {"--help", *(name for param in command.params for name in (*param.opts, *param.secondary_opts))}
    return [option for option in re.findall(r"--[a-z-]+", " ".join(words)) if option not in known]


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [
        (file.name, anchor)
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) - {file for file, _ in links(PAGES[0])} == set()


@each_page
def test_source_files_that_a_page_names_exist(page):
    paths = [it for it in code(page) if re.fullmatch(r"(\w+/)+(\w+\.(py|sh))?", it) and it != "build/"]
    assert [
        path for path in paths if not (ROOT / path).exists() and not (ROOT / "shared" / path).exists()
    ] == []


@each_page
def test_commands_and_their_options_exist(page):
    lines = [line for line in code(page) if line.startswith("tokens ")]
    assert {line: unknown for line in lines if (unknown := unknown_words(line))} == {}


@each_page
def test_make_targets_exist(page):
    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert {line.split()[1] for line in code(page) if line.startswith("make ")} - set(targets) == set()
