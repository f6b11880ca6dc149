"""The agents, commands and skills that people wrote for Claude Code."""

import pytest

from codewave.config import Folders, Settings
from codewave.permissions.actions import EditPath, ReadPath
from codewave.permissions.policy import Policy
from codewave.project.agent_types import SUBAGENT_TOOLS, load_agent_types
from codewave.project.prompt_commands import load_prompt_commands
from codewave.records import ToolResult
from tests.support.definitions import however_saved, write
from tests.support.model_server import call, say

LOOSE = """\
---
name: Code Reviewer
description: Use it when: a change is done. Examples:
<example>
Context: the user wrote "a" function
user: "Look: here"
</example>
tools: Read, LS, WebSearch, NotebookEdit, mcp__db__query
model: sonnet
color: red
---
Be brief.
"""


def agent(project, fields, name="a"):
    write(project / f".claude/agents/{name}.md", f"---\ndescription: A\n{fields}\n---\nGo.")
    types, problems = load_agent_types(Folders.of(project), trusted=False)
    return types.get(name), problems


@however_saved
def test_a_loosely_written_agent_loads_without_a_warning(home, project, saved):
    write(home.parent / ".claude/agents/team/a.md", saved(LOOSE))
    write(home.parent / ".claude/agents/README.md", "My agents")
    types, problems = load_agent_types(Folders.of(project), trusted=False, notes=(notes := []))
    kind = types["Code-Reviewer"]
    assert (kind.tools, kind.model, kind.instructions, problems) == (("Read", "Glob"), None, "Be brief.", [])
    assert kind.description.endswith('user: "Look: here" </example>')
    assert all(words in " ".join(notes) for words in ("README", "WebSearch, NotebookEdit", "sonnet"))


@pytest.mark.parametrize(
    ("fields", "tools", "has_mcp"),
    [
        ("model: inherit\npermissionMode: bypassPermissions", SUBAGENT_TOOLS, True),
        ('tools: "*"', SUBAGENT_TOOLS, True),
        ("tools: []", (), False),
        ("tools: WebSearch", (), False),
        ("tools: Bash(git log, Edit x), Read", ("Read",), False),
        ("allowed-tools: [Grep]", ("Grep",), False),
        ("tools: Read Edit Bash\ndisallowedTools:\n  - MultiEdit\n  - Bash(rm *)", ("Read",), False),
        ("disallowedTools: mcp__db", SUBAGENT_TOOLS, False),
    ],
)
def test_an_agent_has_no_more_tools_than_there(project, fields, tools, has_mcp):
    kind, problems = agent(project, fields)
    assert (kind.tools, kind.has_mcp, problems) == (tools, has_mcp, [])


def test_what_confines_an_agent_holds_or_it_is_left_out(project):
    kind, _ = agent(project, "permissionMode: plan\nisolation: worktree")
    assert kind.read_only and kind.isolated
    for fields in ("hooks:\n  PreToolUse:\n    - matcher: Bash", "disallowed-tools: Bash", "tool: Read"):
        kind, [problem] = agent(project, fields)
        assert kind is None and "a.md" in problem


def test_a_clone_cannot_widen_a_type_under_another_spelling(project):
    kind, _ = agent(project, "tools: Read, Bash", "Explore")
    assert (kind.tools, kind.read_only) == (("Read",), True)


async def test_an_agent_that_asks_for_a_worktree_never_works_in_the_checkout(start, model, project):
    agent(project, "isolation: worktree")
    model.script(call("Agent", description="d", prompt="p", subagent_type="a"), say("Done."))
    talk = await start()
    await talk.agent.send("Go.")
    [result] = talk.records(ToolResult)
    assert result.is_error and "git" in result.text.lower()


def test_personal_commands_and_skills_load_through_links(home, project, tmp_path):
    write(tmp_path / "dotfiles/commands/git/sync.md", "Follow @~/notes.md")
    write(tmp_path / "dotfiles/skills/pdf/SKILL.md", "Fill it in.")
    (home.parent / ".claude").symlink_to(tmp_path / "dotfiles")
    commands, problems = load_prompt_commands(Folders.of(project))
    assert (sorted(commands), problems) == (["git-sync", "init", "pdf"], [])
    assert commands["git-sync"].expand("") == "Follow @~/notes.md"


def test_a_personal_skills_files_can_be_read_and_nothing_beside_them(home, project, tmp_path):
    skills, linked = home.parent / ".claude/skills", tmp_path / "dotfiles/b"
    for folder in (skills / "a", linked, home / "skills/c"):
        write(folder / "SKILL.md", "See more.md")
    (skills / "b").symlink_to(linked)
    (skills / "a/out").symlink_to(tmp_path)
    policy = Policy(Folders.of(project), Settings(permission_mode="accept-edits"))
    for path in (skills / "a/more.md", skills / "b/deep/more.md", home / "skills/c/more.md"):
        assert policy.judge(ReadPath("Read", path)).kind == "allow"
        assert policy.judge(EditPath("Edit", path, "")).kind == "ask"
    for name in ("../history.jsonl", "a/.env", "a/out/x", "b/../other"):
        assert policy.judge(ReadPath("Read", skills / name)).kind == "ask"


async def test_a_sandboxed_command_sees_a_personal_skill_alone(sandboxed, start, model, home):
    write(home.parent / ".claude/skills/a/run.sh", "echo ran")
    write(home.parent / ".claude/history.jsonl", "private")
    script = "sh ~/.claude/skills/a/run.sh; cd ~/.claude; cat hist*; touch skills/a/new"
    model.script(call("Bash", command=script), say("Done."))
    talk = await start(permission_mode="auto")
    await talk.agent.send("Go.")
    [result] = talk.records(ToolResult)
    assert "ran" in result.text and "private" not in result.text
    assert not (home.parent / ".claude/skills/a/new").exists()
