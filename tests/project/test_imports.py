"""Other agents' instruction files, and `@path` imports."""

import re

import pytest

from codewave.config import Folders
from codewave.project.instructions import MAX_IMPORT_DEPTH, MAX_IMPORTS, load_instructions
from tests.support.definitions import however_saved, write


def marks(folder, *guard):
    text, problems = load_instructions(Folders.of(folder), *guard)
    return re.findall(r"\[(\w+)\]", text), problems


def test_other_agents_files_load_from_the_widest_to_the_nearest(home, project):
    write(home.parent / ".codex/AGENTS.md", "[codex]")
    write(home.parent / ".codex/AGENTS.override.md", "")
    write(home.parent / ".claude/CLAUDE.md", "[claude]")
    write(home / "AGENTS.md", "[own]")
    write(project / ".claude/CLAUDE.md", "[project]")
    write(project / "CLAUDE.local.md", "[local]")
    assert marks(project) == (["codex", "claude", "own", "project", "local"], [])
    write(home.parent / ".codex/AGENTS.override.md", "[claude]")
    assert marks(project)[0] == ["claude", "own", "project", "local"]


def test_the_variables_move_their_folders(home, project, tmp_path, monkeypatch):
    write(home.parent / ".claude/CLAUDE.md", "[unused]")
    monkeypatch.setenv("CODEX_HOME", str(write(tmp_path / "x/AGENTS.md", "[codex]").parent))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(write(tmp_path / "c/CLAUDE.md", "[claude]").parent))
    assert marks(project) == (["codex", "claude"], [])


def test_a_claude_file_that_imports_the_agents_file_adds_to_it(project):
    write(project / "AGENTS.md", "[shared]")
    write(project / "CLAUDE.md", "@AGENTS.md\n[more]")
    assert marks(project) == (["shared", "more"], [])


@pytest.mark.parametrize(
    ("text", "is_imported"),
    [
        ("See @docs/__a__.md.", True),
        ("- style: @./docs/__a__.md#part", True),
        ("1. Steps\n\n    @docs/__a__.md", True),
        ("请看 @docs/__a__.md，然后", True),
        ("<rules>\n@docs/__a__.md\n</rules>\n\n<!-- x -->", True),
        ("`see @docs/__a__.md `", False),
        ("~~~\n@docs/__a__.md\n~~~", False),
        ("````\n```\n@docs/__a__.md\n```\n````", False),
        ("<rules>\n`a @docs/__a__.md b`\n</rules>\n\n<!-- @docs/__a__.md -->", False),
        ("me@docs/__a__.md, @alice, @types/node, @docs and @~nobody/", False),
    ],
)
def test_only_a_mention_in_prose_imports(project, text, is_imported):
    write(project / "docs/__a__.md", "[a]")
    write(project / "CLAUDE.md", text)
    assert marks(project) == (["a"] * is_imported, [])


@however_saved
def test_an_import_starts_at_its_own_file_and_a_circle_ends(project, saved):
    write(project / "CLAUDE.md", saved("[top]\n@docs/a\\ b.md\n"))
    write(project / "docs/a b.md", saved("[a]\n@c.md\n@../CLAUDE.md\n"))
    write(project / "docs/c.md", saved("[c]\n@c.md\n"))
    assert marks(project) == (["top", "a", "c"], [])


def test_depth_and_number_are_limited(project):
    write(project / "AGENTS.md", "@0.md")
    for number in range(MAX_IMPORTS + 5):
        write(project / f"{number}.md", f"[n{number}] @{number + 1}.md")
        write(project / f"wide{number}.md", f"[n{number}]")
    found, [problem] = marks(project)
    assert len(found) == MAX_IMPORT_DEPTH and "deep" in problem
    write(project / "AGENTS.md", " ".join(f"@wide{number}.md" for number in range(MAX_IMPORTS + 5)))
    found, [problem] = marks(project)
    assert len(found) == MAX_IMPORTS and str(MAX_IMPORTS) in problem


@pytest.mark.parametrize("name", ["../out.md", "~/out.md", "link.md", "up/out.md", ".env", "env.md", "no.md"])
def test_a_project_imports_nothing_outside_secret_or_denied(home, project, name):
    for path in (project.parent / "out.md", home.parent / "out.md", project / ".env", project / "no.md"):
        write(path, "[private]")
    for link, target in {"link.md": "../out.md", "up": "..", "env.md": ".env"}.items():
        (project / link).symlink_to(target)
    write(project / "CLAUDE.local.md", f"@{name}")
    found, [problem] = marks(project, lambda path: path.name == "no.md")
    assert found == [] and "Did not import" in problem


def test_the_persons_own_file_imports_from_anywhere_but_no_secret(home, project, tmp_path):
    write(tmp_path / "dotfiles/style.md", "[style]")
    write(home.parent / "notes.md", "[notes]")
    write(home.parent / ".netrc", "[private]")
    (home.parent / ".claude").mkdir()
    own = write(tmp_path / "dotfiles/CLAUDE.md", "@style.md @~/notes.md @~/.netrc")
    (home.parent / ".claude/CLAUDE.md").symlink_to(own)
    found, [problem] = marks(project)
    assert found == ["style", "notes"] and "secret" in problem
