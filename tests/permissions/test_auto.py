import os
import subprocess

import pytest

from codewave import Workspace
from codewave.config import Folders
from codewave.errors import UsageError
from codewave.events import Approval
from codewave.permissions.actions import EditPath, FetchUrl, RunCommand, UseOutsideTool
from codewave.permissions.sandbox import Sandbox
from codewave.project.layers import load_settings
from codewave.project.trust import needs_trust
from codewave.protocol import requests as r
from codewave.records import ToolResult
from tests.permissions.stories import fix_a_bug
from tests.support.definitions import write
from tests.support.model_server import call, say
from tests.support.sandbox import needs_sandbox
from tests.support.waiting import until


@pytest.fixture
def repository(project):
    for name, text in {
        ".gitignore": "data/\n*.db\n__pycache__/\n",
        "src/a.py": "a",
        ".env": "K=hush\n",
    }.items():
        write(project / name, text)
        os.utime(project / name, (1e9, 1e9))  # Git reads a file again that is as new as its index.
    for words in ("init -q", "add -A", "-c user.name=a -c user.email=a@example.com commit -qm a"):
        subprocess.run(["git", *words.split()], cwd=project, check=True)
    for name in ("data/deep/rows", "keep/a.db", "src/__pycache__/a.pyc"):
        write(project / name, "")


@pytest.fixture
def judge(policy, project):
    def verdict(command, mode="auto", network=False, unsandboxed=False, **settings):
        action = RunCommand("Bash", command, project, (), network, unsandboxed)
        return policy(mode, **settings).judge(action, confinable=True)

    return verdict


@pytest.fixture
def lose_sandbox(monkeypatch):
    return lambda: monkeypatch.setattr(Sandbox, "refusal", lambda _self, again=False: "Install bubblewrap.")


@needs_sandbox
async def test_a_bug_fix_takes_no_question(start, model, project):
    assert await fix_a_bug(start, model, project, "auto", "deny") == []


@needs_sandbox
@pytest.mark.parametrize(
    ("kind", "commands"),
    [
        (
            "allow",
            ["make", "$a | sh", "echo $HOME > f", "cat .env", "rm -rf src", "git clean -fd", "git clean -nx"],
        ),
        (
            "ask",
            [
                "git clean -fdx",
                "rm -r data",
                "cd data && rm -r deep",
                "rm -rf *",
                "rm -r keep",
                "rm keep/a.db",
            ],
        ),
        ("ask", ["git show HEAD:.env", "git log -p", "make; npm publish"]),
        ("deny", ["make && git push", "echo > locked"]),
    ],
)
def test_what_runs_unasked(judge, repository, kind, commands):
    rules = {"deny": ["Bash(git push *)", "Edit(locked)"], "ask": ["Bash(npm publish)"]}
    verdicts = {command: judge(command, **rules) for command in commands}
    assert {command: verdict.kind for command, verdict in verdicts.items()} == dict.fromkeys(commands, kind)
    assert all(verdict.is_confined for verdict in verdicts.values())


@needs_sandbox
def test_only_edits_of_ordinary_project_files_run_unasked(policy, project):
    rules = policy("auto")
    assert rules.judge(EditPath("Edit", project / "src/a.py", "")).kind == "allow"
    names = (".git/config", ".codewave/config.toml", ".claude/settings.json", ".mcp.json", "../a")
    asking = [EditPath("Edit", project / name, "") for name in names]
    asking += [FetchUrl("WebFetch", "https://example.com"), UseOutsideTool("mcp__a__b", "")]
    assert [action for action in asking if rules.judge(action).kind != "ask"] == []


@needs_sandbox
def test_no_rule_lifts_the_sandbox(judge, policy, project):
    allow = ["Bash", "Bash(make *)", "Network"]
    assert judge("make", allow=allow).is_confined
    of_an_outside_agent = policy("auto", allow=allow).judge(RunCommand("Bash", "make", project))
    for verdict in (judge("make", unsandboxed=True, allow=allow), of_an_outside_agent):
        assert (verdict.kind, verdict.rules, verdict.is_confined) == ("ask", (), False)


@needs_sandbox
def test_the_network_takes_a_rule_of_its_own(judge):
    line, allow = "npm install a 2>&1 | tail", ["Network(npm install *)"]
    asked = judge(line, network=True, allow=["Bash", "Bash(npm *)"])
    assert (asked.kind, asked.rules, asked.is_confined) == ("ask", tuple(allow), True)
    assert judge(line, network=True, allow=allow).kind == "allow"
    assert {judge(other, network=True, allow=allow).kind for other in ("ls", "npm install; ./a")} == {"ask"}
    assert judge(line, "default", allow=allow).kind == "ask"
    assert [judge("./a", network=wanted, deny=["Network"]).kind for wanted in (True, False)] == [
        "deny",
        "allow",
    ]


@needs_sandbox
@pytest.mark.parametrize("mode", ["default", "plan"])
async def test_a_search_runs_unasked_and_shows_no_secret(start, model, project, repository, mode):
    write(project / "src/b", "K=plain")
    write(project / "private", "K=hush")
    subprocess.run(["git", "config", "remote.a.url", "https://K=hush@example.com"], cwd=project, check=True)
    commands = ["grep -r K= .", "git status --short", "grep -R K= .", "git show HEAD:.env"]
    model.script(*(call("Bash", command=command) for command in commands), say("Done."))
    talk = await start(permission_mode=mode, deny=["Read(private)"])
    talk.agent.send("Go.")
    await talk.handle.when_finished()
    search, status, *others = talk.records(ToolResult)
    assert "K=plain" in search.text and "hush" not in search.text
    assert status.status == "ok" and ".env" not in status.text
    assert [result.status for result in others] == ["denied", "denied"]


@needs_sandbox
async def test_git_diff_does_not_show_a_hidden_file_as_deleted(start, model, project, repository):
    write(project / "src/a.py", "changed")
    model.script(call("Bash", command="git status --short; git diff"), say("Done."))
    talk = await start(permission_mode="auto")
    talk.agent.send("Go.")
    await talk.handle.when_finished()
    [result] = talk.records(ToolResult)
    assert "+changed" in result.text and "hush" not in result.text


def test_without_a_sandbox_a_search_asks_and_auto_runs_nothing(judge, lose_sandbox):
    lose_sandbox()
    verdicts = [judge("grep -r a .", "default"), judge("ls", "default"), judge("ls")]
    assert [(each.kind, each.is_confined) for each in verdicts] == [
        ("ask", False),
        ("allow", False),
        ("deny", False),
    ]


async def first_question(workspace, model, name):
    model.script(call("Write", file_path=name, content="a"), say("Done."))
    client = await workspace.connect(lambda _event: None)
    await client.request(r.Submit("Go."))
    [question] = (await until(lambda: client.snapshot.activity.approvals)).values()
    return client, question


@needs_sandbox
async def test_a_yes_to_the_offer_is_remembered_while_the_sandbox_works(model, project, lose_sandbox):
    async def opened(**flags):
        async with Workspace.open(project, **flags) as workspace:
            return (await workspace.connect(lambda _event: None)).snapshot

    async with Workspace.open(project) as workspace:
        client, question = await first_question(workspace, model, "a")
        assert "auto" in question.offer_auto
        await client.request(r.AnswerApproval(question.id, Approval("auto")))
        await client.request(r.WhenFinished())
        assert client.snapshot.mode == "auto" and (project / "a").exists()
    assert [(await opened(**flags)).mode for flags in ({}, {"permission_mode": "default"})] == [
        "auto",
        "default",
    ]
    lose_sandbox()
    for flags in ({}, {"resume": client.snapshot.session_id}):
        snapshot = await opened(**flags)
        assert snapshot.mode == "default" and "Install bubblewrap." in "".join(snapshot.warnings)


@needs_sandbox
async def test_auto_is_offered_once(model, project):
    offers = []
    for name in "ab":
        async with Workspace.open(project) as workspace:
            client, question = await first_question(workspace, model, name)
            offers.append(bool(question.offer_auto))
            await client.request(r.AnswerApproval(question.id, Approval("once")))
            await client.request(r.WhenFinished())
    assert offers == [True, False]


async def test_without_a_sandbox_auto_is_refused_and_not_offered(model, project, lose_sandbox):
    lose_sandbox()
    async with Workspace.open(project, permission_mode="auto") as workspace:
        with pytest.raises(UsageError, match="Install bubblewrap"):
            await workspace.create_agent()
    async with Workspace.open(project) as workspace:
        client, question = await first_question(workspace, model, "a")
        for request in (r.Submit("/mode auto"), r.SetOptions(mode="auto")):
            with pytest.raises(UsageError, match="Install bubblewrap"):
                await client.request(request)
        await client.request(r.AnswerApproval(question.id, Approval("auto")))
        await client.request(r.WhenFinished())
        assert (question.offer_auto, client.snapshot.mode) == ("", "default")


def test_an_untrusted_project_cannot_choose_auto_or_widen_the_sandbox(project):
    write(project / ".codewave/config.toml", 'permission_mode = "auto"\n[sandbox]\nwritable = ["~"]')
    settings, _ = load_settings(folders := Folders.of(project), {})
    assert (settings.permission_mode, settings.sandbox.writable) == ("default", ())
    assert ["sandbox" in power for power in needs_trust(folders)] == [True, True]
