"""The manual's links, length and examples."""

import json
import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from codewave.config import Settings
from tests.manual.pages import PAGES, ROOT, examples, text_of
from tests.manual.walk import shell_in, walk
from tests.support.definitions import write
from tests.support.model_server import say
from tests.support.repositories import commit, git
from tests.support.terminal import PROGRAM

WORD_BUDGET = 18_000
MARKDOWN = MarkdownIt().enable("table")


def links(page):
    for token in MARKDOWN.parse(text_of(page)):
        for child in token.children or ():
            if (target := child.attrGet("href") or child.attrGet("src")) and "://" not in target:
                path, _, anchor = target.partition("#")
                yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    tokens = MARKDOWN.parse(text_of(page))
    headings = (
        tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"
    )
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page",
    [*PAGES, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("editors/*/README.md"))],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_every_link_and_anchor_resolves(page):
    broken = [(to, at) for to, at in links(page) if not to.exists() or (at and at not in anchors(to))]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {target for target, _ in links(PAGES[0])} == set()


def test_the_manual_keeps_to_its_budget():
    """A table's bars part words, however it is spaced."""
    assert sum(len(text_of(page).replace("|", " ").split()) for page in PAGES) <= WORD_BUDGET


def test_every_example_of_settings_is_valid():
    tables = [tomllib.loads(example) for page in PAGES for example in examples(page, "toml")]
    settings = [table for table in tables if not {"steps", "accent"} & table.keys()]
    assert len([Settings.model_validate(table) for table in settings]) > 5


def test_the_walk_through(project, model):
    with shell_in(project) as shell:
        list(walk(shell, project, model))
    assert "price * count" in git(project / "shop", "show", "HEAD:cart.py")
    assert git(project / "shop", "status", "--short") == ""
    assert any("OK" in request.fresh for request in model.requests), "the check's result reaches the model"
    assert any("prices are in cents" in request.fresh for request in model.requests)


def test_the_commands_for_those_who_switch(project, model):
    git(project, "init", "-q")
    commit(project, "CLAUDE.md", "Use tabs.\n")
    write(project / "CLAUDE.md", "Use tabs.\nBe brief.\n")
    model.script(say("Ready."), say("A shop."), say("None."), say("Fine."))
    done = subprocess.run(
        ["bash", "-ec", "\n".join(examples("docs/switching.md", "sh"))],
        cwd=project,
        env={**os.environ, "PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    *doctor, explained, risks, reviewed = done.stdout.splitlines()
    assert "CLAUDE.md" in "\n".join(doctor)
    assert (explained, json.loads(risks)["answer"], reviewed) == ("A shop.", "None.", "Fine.")
    assert "A shop." in model.requests[-2].said("assistant") and "+Be brief." in model.requests[-1].said(
        "user"
    )
