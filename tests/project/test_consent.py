"""Claude Code's hooks and allow rules, which need a yes."""

import json
import subprocess

import pytest

from codewave.config import Folders, HookSettings
from codewave.permissions.actions import EditPath, RunCommand
from codewave.permissions.policy import Policy
from codewave.project.consent import consents, remember_answer
from codewave.project.settings import agreed_settings
from codewave.project.trust import is_trusted, needs_trust, remember_trust
from tests.support.definitions import write
from tests.support.model_server import call, say


def hooks(event="Stop", matcher="", **handler):
    return {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": "lint", **handler}]}]}


def claude(folder, name="settings.json", allow=(), **more):
    return write(folder / ".claude" / name, json.dumps({"permissions": {"allow": allow}, **more}))


def answer(project, agrees):
    for consent in consents(folders := Folders.of(project)):
        remember_answer(folders, consent, agrees)


def load(project, **flags):
    return agreed_settings(Folders.of(project), flags)


@pytest.mark.parametrize("name", ["settings.json", "settings.local.json"])
@pytest.mark.parametrize("is_own", [False, True])
def test_nothing_holds_before_a_yes_and_trust_is_that_only_for_the_project(home, project, is_own, name):
    claude(home.parent if is_own else project, name, ["Bash(make:*)"], hooks=hooks("PostToolUse", "Edit"))
    remember_trust(Folders.of(project))
    settings, [warning] = load(project)
    assert (settings.hooks, settings.allow, settings.trust) == ((), (), True)
    assert "1 hook and 1 allow rule" in warning and ("--trust" in warning) != is_own
    assert bool(load(project, trust=True)[0].hooks) != is_own
    answer(project, True)
    settings, warnings = load(project)
    hook = HookSettings(event="PostToolUse", matcher="Edit", command="lint", timeout=600)
    assert (settings.hooks, warnings) == ((hook,), [])
    assert Policy(Folders.of(project), settings).judge(RunCommand("Bash", "make a", project)).kind == "allow"


def test_trust_in_the_home_folder_is_no_yes_for_the_persons_own(home):
    claude(home.parent, hooks=hooks())
    assert load(home.parent, trust=True)[0].hooks == ()


def test_a_no_is_kept_in_silence_and_only_a_change_asks_again(project, home):
    claude(project, allow=["Bash(a)"], hooks=hooks())
    answer(project, True)
    claude(project, allow=["Bash(a)", "Bash(b)"], hooks=hooks(command="other\x1b[2K"))
    shown = consents(Folders.of(project))[1]
    assert shown.question() == [r"Run at Stop: other\x1b[2K", "Allow without asking: Bash(b)"]
    answer(project, False)
    settings, warnings = load(project)
    assert (settings.allow, settings.hooks, warnings) == (("Bash(a)",), (), [])
    record = home / "approvals/claude-code.json"
    assert json.loads(record.read_text())["version"] == 1 and not record.stat().st_mode & 0o077


def test_a_yes_covers_only_what_was_shown(project):
    claude(project, allow=["Bash(a)"])
    shown = consents(Folders.of(project))[1]
    claude(project, allow=["Bash(a)", "Bash"])
    remember_answer(Folders.of(project), shown, True)
    assert load(project)[0].allow == ("Bash(a)",)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (hooks("SessionEnd"), "no such event"),
        (hooks(type="prompt"), "type is prompt"),
        (hooks(**{"if": "Bash(git *)"}), '"if"'),
        (hooks(asyncRewake=True), '"asyncRewake"'),
        (hooks(matcher="("), "regular expression"),
        (hooks(command=None), "command"),
        (hooks(timeout="soon"), "timeout"),
        ({"Stop": "lint"}, "write it as"),
        ([3], "write it as"),
    ],
)
def test_a_hook_that_cannot_run_as_meant_is_named(project, table, words):
    claude(project, hooks=table)
    assert load(project, trust=True)[0].hooks == ()
    [line] = consents(Folders.of(project))[1].question()
    assert line.startswith("Not used") and words in line


def test_hooks_keep_their_time_limits_and_arguments(project):
    table = hooks("UserPromptSubmit", command="echo", args=["${CLAUDE_PROJECT_DIR}/a  b", "$HOME"])
    claude(project, hooks=table | hooks(timeout=5))
    claude(project, "settings.local.json", hooks=hooks(timeout=5))
    first, second = load(project, trust=True)[0].hooks
    assert (first.timeout, second.timeout) == (30, 5)
    said = subprocess.check_output(["/bin/sh", "-c", first.command], env={"CLAUDE_PROJECT_DIR": "/p  q"})
    assert said == b"/p  q/a  b $HOME\n"


def test_disabling_holds_but_a_clone_cannot_turn_off_the_persons_guard_unasked(home, project):
    claude(home.parent, hooks=hooks("PreToolUse"))
    answer(project, True)
    claude(project, hooks=hooks(), disableAllHooks=True)
    assert [hook.event for hook in load(project)[0].hooks] == ["PreToolUse"]
    assert load(project, trust=True)[0].hooks == ()
    claude(project, hooks=hooks())
    claude(home.parent, hooks=hooks("PreToolUse"), disableAllHooks=True)
    assert load(project, trust=True)[0].hooks == ()


def test_a_rules_path_starts_where_it_does_there(home, project):
    write(project / ".git", "")
    (package := project / "web").mkdir()
    claude(home.parent, allow=["Edit(/etc/**)", "Edit(own/**)", "Bash(a && b)", "Skill(x)", "WebSearch"])
    claude(project, allow=["Edit(/src/**)", "Edit(docs/**)", "Edit(*.txt)"])
    answer(package, True)
    policy = Policy(Folders.of(package), load(package)[0])
    names = ["src/a", "docs/a", "x/a.txt", "web/own/a", "web/src/a", "web/docs/a", "/etc/a"]
    kinds = [policy.judge(EditPath("Edit", project / name, "")).kind for name in names]
    assert kinds == ["allow"] * 4 + ["ask"] * 3
    assert policy.warnings == [] and len(policy.book.notes) == 2
    assert all(entry.source.endswith(".claude/settings.json") for entry in policy.book.listed())


def test_a_projects_own_hooks_need_trust(project):
    write(project / ".codewave/config.toml", '[[hooks]]\nevent = "PreToolUse"\nmatcher = "A"\ncommand = "go"')
    folders = Folders.of(project)
    assert needs_trust(folders) == ["Run at PreToolUse (A): go"] and load(project)[0].hooks == ()
    remember_trust(folders)
    assert is_trusted(folders) and len(load(project)[0].hooks) == 1


@pytest.mark.parametrize("mode", ["accept-edits", "auto"])
async def test_the_agent_cannot_write_settings_unasked_under_any_name(start, model, project, mode, request):
    names = [".claude/settings.local.json", ".codewave/config.toml", "shared/claude.json"]
    linked = write(project / names[2], "{}")
    (project / ".claude").mkdir()
    (project / ".claude/settings.json").symlink_to(linked)
    steps = [call("Read", file_path=names[2]), *(call("Write", file_path=n, content="#") for n in names)]
    if mode == "auto":
        request.getfixturevalue("sandboxed")
        steps.append(call("Bash", command="""for n in shared/*; do sh -c "echo x >$n"; done"""))
    model.script(*steps, say("Done."))
    await (await start(permission_mode=mode, trust=True, allow=["Edit"])).agent.send("Go.")
    assert linked.read_text() == "{}" and not any((project / name).exists() for name in names[:2])
