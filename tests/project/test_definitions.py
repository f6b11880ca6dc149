"""Markdown commands, skills and agent types."""

import pytest

from codewave.config import Folders, Settings
from codewave.errors import ToolError
from codewave.permissions.gate import Gate
from codewave.permissions.policy import Policy
from codewave.project.agent_types import load_agent_types
from codewave.project.arguments import fill_in
from codewave.project.places import MAX_FILES
from codewave.project.prompt_commands import load_prompt_commands
from codewave.project.skills import load_skills
from codewave.tools.skill import SkillTool
from tests.support.definitions import however_saved, write

COMMAND = """\
---
description: Review: colour #12 👩‍💻
argument-hint: [number] [priority]
allowed-tools: Bash(git *)
---
Review $1
at $2.
"""
SKILL = "---\nname: pdf\ndescription: >\n  Fill in\n  forms\nmetadata:\n  a: b\n---\nRun fill.py.\n"


@pytest.fixture
def folders(project):
    return Folders.of(project)


@however_saved
def test_definitions_load_the_same_however_they_were_saved(folders, saved):
    write(folders.project_settings / "commands/Review.md", saved(COMMAND))
    write(folders.project_settings / "skills/forms/SKILL.md", saved(SKILL))
    agent = (
        "---\nname: 2024\ndescription: Use when: tests fail\ntools:\xa0Read, Grep\nmodel:\n---\nBe brief.\n"
    )
    write(folders.project_settings / "agents/a.md", saved(agent))
    commands, problems = load_prompt_commands(folders)
    review = commands["review"]
    assert (review.description, review.argument_hint) == ("Review: colour #12 👩‍💻", "[number] [priority]")
    assert (review.expand("7 high"), problems) == ("Review 7\nat high.", [])
    assert commands["pdf"].description == "Fill in forms"
    kind = load_agent_types(folders, trusted=False)[0]["2024"]
    assert (kind.description, kind.tools, kind.model) == ("Use when: tests fail", ("Read", "Grep"), None)


@pytest.mark.parametrize(
    ("template", "arguments", "expected"),
    [
        ("Fix $ARGUMENTS.", r"$1 \1 $ARGUMENTS", r"Fix $1 \1 $ARGUMENTS."),
        ("$2 then $1", '"a b" don\'t', "don't then a b"),
        ("Fix $1", "a b", "Fix a\n\nArguments: a b"),
        ("Tidy up", "src", "Tidy up\n\nArguments: src"),
        ("$1 costs $1.50 or $10: awk '{print $2}'", "it", "it costs $1.50 or $10: awk '{print $2}'"),
        ("`ls $1 | awk -F, '{print $2}'`", "a b", "`ls a | awk -F, '{print $2}'`\n\nArguments: a b"),
        ("awk -F ':' -v n=$2 '{print $1}' '$1'", "a b", "awk -F ':' -v n=b '{print $1}' 'a'"),
        ("!`touch m` $ARGUMENTS", "", "!`touch m` "),
    ],
)
def test_arguments_stay_text_and_none_is_dropped(template, arguments, expected):
    assert fill_in(template, arguments) == expected


def test_init_is_built_in_and_the_nearer_file_wins(folders, home):
    commands, problems = load_prompt_commands(folders)
    assert (list(commands), problems) == (["init"], [])
    assert "AGENTS.md" in commands["init"].expand("")
    write(home / "commands/a.md", "own")
    write(home / "commands/git/b.md", "# Title\nown")
    write(home / "commands/._a.md", b"\0\xff")
    write(folders.project / ".claude/commands/a.md", "borrowed")
    assert load_prompt_commands(folders)[0]["a"].expand("") == "borrowed"
    write(folders.project_settings / "commands/a.md", "project")
    commands, problems = load_prompt_commands(folders)
    assert (commands["a"].expand(""), commands["git-b"].description, problems) == ("project", "Title", [])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("\n---\nname: a\nmodel: b: c\n---\nx", "line 4"),
        ("---\ndescripton: a\n---\nx", "Did you mean description?"),
        ("---\ndescription: a\nx", "does not end"),
        ("---\njust words\n---\nx", "no fields"),
        ("---\ndescription: a\n---\n", "no text"),
        pytest.param("---\na: " + "[" * 600 + "\n---\nx", "not valid YAML", id="deep"),
        ("x".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_wrong_file_is_named_and_the_others_load(folders, home, content, words):
    path = write(home / "commands/bad.md", content)
    write(home / "commands/good.md", "Go.")
    commands, [problem] = load_prompt_commands(folders)
    assert list(commands) == ["init", "good"]
    assert str(path) in problem and words in problem


@pytest.mark.parametrize("link", ["", "commands", "commands/a.md", "skills/s", "agents/a.md"])
def test_no_link_leads_out_of_a_clone(folders, tmp_path, link):
    for name in ("commands/a.md", "skills/s/SKILL.md", "agents/a.md"):
        write(tmp_path / "private" / name, "---\ndescription: private\n---\nprivate")
    (folders.project_settings / link).parent.mkdir(parents=True, exist_ok=True)
    (folders.project_settings / link).symlink_to(tmp_path / "private" / link)
    loaded = load_prompt_commands(folders), load_skills(folders), load_agent_types(folders, trusted=True)
    assert "private" not in [item.description for found, _ in loaded for item in found.values()]
    assert any("out of the project" in problem for _, problems in loaded for problem in problems)


def test_the_persons_own_links_lead_anywhere(folders, home, tmp_path):
    (home / "skills").mkdir()
    (home / "skills/pdf").symlink_to(write(tmp_path / "dotfiles/pdf/SKILL.md", SKILL).parent)
    assert list(load_skills(folders)[0]) == ["pdf"]


def test_the_number_of_files_is_bounded(folders, home):
    for number in range(MAX_FILES + 1):
        write(home / f"commands/c{number}.md", "Go.")
    commands, [problem] = load_prompt_commands(folders)
    assert len(commands) == MAX_FILES + 1 and f"more than {MAX_FILES}" in problem


async def test_the_model_sees_descriptions_and_loads_a_body_on_request(folders):
    skills = folders.project / ".agents/skills"
    write(skills / "pdf/SKILL.md", SKILL)
    write(skills / "deploy/SKILL.md", "---\ndisable-model-invocation: true\n---\nShip it.")
    write(skills / "lore/SKILL.md", "---\nuser-invocable: false\n---\nOld facts.")
    assert sorted(load_prompt_commands(folders)[0]) == ["deploy", "init", "pdf"]
    tool = SkillTool(load_skills(folders)[0], Gate(Policy(folders, Settings()), None, print))
    assert tool.listing.endswith("\n- lore: Old facts.\n- pdf: Fill in forms")
    loaded = await tool.run({"skill": "/PDF", "args": "a.pdf"}, None)
    assert loaded.text.endswith(f"{skills / 'pdf'}\n\nRun fill.py.\n\nArguments: a.pdf")
    with pytest.raises(ToolError, match="There are: lore, pdf"):
        await tool.run({"skill": "deploy"}, None)


def test_the_numbers_in_a_skill_are_its_own(folders):
    body = "awk '{print $2}'; cp \"$1\" out. It costs $5."
    write(folders.project_settings / "skills/a/SKILL.md", body)
    write(folders.project_settings / "skills/b/SKILL.md", "Pay $1 for $ARGUMENTS")
    skills = load_skills(folders)[0]
    assert skills["a"].expand("a b c d e").endswith(f"\n{body}\n\nArguments: a b c d e")
    assert skills["b"].expand("tea").endswith("\nPay $1 for tea")
