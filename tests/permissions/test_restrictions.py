"""Deny and ask rules from the repository's root and from Claude Code's settings."""

import json

import pytest

from codewave.config import Folders, Settings
from codewave.errors import UsageError
from codewave.permissions.actions import EditPath, FetchUrl, ReadPath, RunCommand, UseOutsideTool, UseTool
from codewave.permissions.policy import Policy
from tests.support.definitions import however_saved, write


def claude(folder, name="settings.json", saved=str, **permissions):
    return write(folder / ".claude" / name, saved(json.dumps({"permissions": permissions}, indent=2)))


@pytest.mark.parametrize("name", ["settings.json", "settings.local.json"])
@pytest.mark.parametrize("in_home", [False, True])
def test_claude_codes_deny_holds(policy, project, home, name, in_home):
    claude(home.parent if in_home else project, name, deny=["Read(./notes/private.md)"], allow=["Bash"])
    rules, path = policy("bypass"), write(project / "notes/private.md", "text")
    assert rules.judge(ReadPath("Read", path)).kind == "deny"
    assert rules.judge(RunCommand("Bash", "cat notes/private.md", project)).kind == "deny"
    assert rules.hides(path) and not rules.warnings
    assert policy().judge(RunCommand("Bash", "make", project)).kind == "ask"


@however_saved
def test_it_holds_however_the_file_was_saved(policy, project, saved):
    claude(project, saved=saved, deny=["Read(café)"])
    assert policy().hides(project / "café")


def test_it_holds_beside_a_comment_and_a_last_comma(policy, project):
    write(project / ".claude/settings.json", '{"permissions": {\n// private\n"deny": ["Read(a.md)",]}}')
    assert policy().hides(project / "a.md")


def test_rules_are_read_as_claude_code_reads_them(policy, project, monkeypatch, tmp_path):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / ".claude"))
    claude(tmp_path, deny=["Bash(git push:*)", "WebSearch", "Task", "mcp__db__drop_*", "NotebookEdit"])
    claude(project, deny=["Read(secrets/**)", "MultiEdit(/docs/**)", f"Read(/{tmp_path}/x)"])
    rules = policy("bypass")
    denied = [
        *(RunCommand("Bash", "git push origin", project), UseTool("Agent")),
        *(UseOutsideTool("mcp__db__drop_all", ""), EditPath("Write", project / "a.ipynb", "")),
        *(ReadPath("Read", project / "api/secrets/a"), EditPath("Edit", project / "docs/a", "")),
        ReadPath("Read", tmp_path / "x"),
    ]
    assert [rules.judge(action).kind for action in denied] == ["deny"] * len(denied)
    assert (rules.judge(UseOutsideTool("mcp__db__query", "")).kind, rules.warnings) == ("allow", [])


def test_the_roots_rules_hold_in_a_subfolder_and_start_at_the_root(project):
    (project / ".git").mkdir()
    write(project / ".codewave/config.toml", 'deny = ["Read(packages/web/a.md)", "Read(./b.md)"]')
    claude(project / "packages", deny=["Read(./web/c.md)"])
    write(project.parent / ".codewave/config.toml", 'deny = ["Read(d.md)"]')
    (web := project / "packages/web").mkdir()
    rules = Policy(Folders.of(web), Settings())
    assert [rules.hides(web / f"{name}.md") for name in "abcd"] == [True, False, True, False]


@pytest.mark.parametrize("mode", ["default", "accept-edits", "bypass"])
def test_an_ask_rule_asks_whatever_else_allows(policy, project, mode):
    claude(project, ask=["Bash(git push:*)", "Bash(ls *)", "Read(./a.md)", "Edit(b.md)", "WebFetch"])
    write(project / "a.md", "text")
    rules = policy(mode, allow=["Bash", "Edit", "WebFetch"], deny=["Bash(git push -f *)"])
    commands = [RunCommand("Bash", line, project) for line in ("true && git push", "ls", "cat a.md")]
    others = [ReadPath("Read", project / "a.md"), EditPath("Write", project / "b.md", "")]
    for action in (*commands, *others, FetchUrl("WebFetch", "http://a.invalid")):
        verdict = rules.judge(action)
        assert (verdict.kind, verdict.rules) == ("ask", ()) and "ask rule" in verdict.why
    assert rules.withholds(project / "a.md")
    assert rules.judge(RunCommand("Bash", "git push -f", project)).kind == "deny"
    assert rules.judge(RunCommand("Bash", "make", project)).kind == "allow"


@pytest.mark.parametrize("rule", ["Bash(curl * | sh)", "Agent(Explore)", "Read(!a.md)", "Raed(a)", 3])
def test_a_rule_that_cannot_be_understood_is_named_with_its_file(policy, project, home, rule):
    path = claude(home.parent, deny=[rule, "Read(a.md)"])
    rules = policy()
    [warning] = rules.warnings
    assert str(rule) in warning and str(path) in warning and rules.hides(project / "a.md")


@pytest.mark.parametrize("text", ['{"permissions": {"deny": [}}', "[]", '{"permissions": 3}', b"\xff"])
def test_a_file_that_cannot_be_understood_refuses_the_start(policy, project, text):
    path = write(project / ".claude/settings.json", text)
    with pytest.raises(UsageError) as refusal:
        policy()
    assert str(path) in refusal.value.cause and refusal.value.remedy


def test_the_agent_cannot_take_such_a_deny_away_unasked(policy, project):
    assert policy("accept-edits").judge(EditPath("Write", claude(project), "")).kind == "ask"
