"""What is decided here, before anything is sent. `make test-machines` has the rest."""

import json

import pytest

from codewave import Workspace
from codewave.config import Folders, Settings
from codewave.errors import UsageError
from codewave.events import Approval
from codewave.permissions.actions import RunCommand
from codewave.permissions.policy import Policy
from codewave.project.trust import needs_trust
from tests.support.definitions import write
from tests.support.model_server import call

# No connection can come of these, since `ssh` runs `false` in its place.
NOWHERE = {"ssh": "gpu", "ssh_options": ["-F", "/dev/null", "-oProxyCommand=false"]}
MACHINES = {"gpu": NOWHERE, "queue": NOWHERE | {"slurm": []}}


def judged(project, command, machine="gpu", **settings):
    policy = Policy(Folders.of(project), Settings(**settings))
    return policy.judge(RunCommand("Bash", command, project, machine=machine), True)


@pytest.mark.parametrize(
    ("command", "settings", "kind"),
    [
        ("ls", {}, "ask"),
        ("ls", {"permission_mode": "accept-edits"}, "ask"),
        ("ls", {"permission_mode": "plan", "allow": ["Bash@gpu"]}, "deny"),
        ("make", {"permission_mode": "bypass"}, "allow"),
        ("make", {"allow": ["Bash", "Bash(make *)", "Bash@cpu", "Network"]}, "ask"),
        ("make all 2>&1", {"allow": ["Bash@gpu(make *)"]}, "allow"),
        ("anything > at all", {"allow": ["Bash@gpu"]}, "allow"),
        ("make; ls", {"allow": ["Bash@gpu(make *)"]}, "ask"),
        ("make $(rm -r x)", {"allow": ["Bash@gpu(make *)"]}, "ask"),
        ("make > .bashrc", {"allow": ["Bash@gpu(make *)"]}, "ask"),
        ("LD_PRELOAD=x make", {"allow": ["Bash@gpu(make *)"]}, "ask"),
        ("env rm x", {"permission_mode": "bypass", "allow": ["Bash@gpu"], "deny": ["Bash(rm *)"]}, "deny"),
        ("cat .env", {"permission_mode": "bypass", "deny": ["Read(.env)"]}, "deny"),
        ("ls", {"permission_mode": "bypass", "deny": ["Bash@gpu"]}, "deny"),
        ("rm x", {"permission_mode": "bypass", "deny": ["Bash@gpu(rm *)"]}, "deny"),
        ("rm x", {"permission_mode": "bypass", "ask": ["Bash(rm *)"]}, "ask"),
    ],
)
def test_verdicts(project, command, settings, kind):
    assert judged(project, command, **settings).kind == kind


@pytest.mark.usefixtures("sandboxed")
def test_auto_mode_asks_too(project):
    verdict = judged(project, "ls", permission_mode="auto")
    assert (verdict.kind, verdict.is_confined) == ("ask", False)


def test_a_machines_rule_does_nothing_here(project):
    assert judged(project, "make", "", allow=["Bash@gpu", "Bash@gpu(make *)"]).kind == "ask"
    assert judged(project, "make", "", permission_mode="bypass", deny=["Bash@gpu"]).kind == "allow"


async def test_the_question_names_the_machine_and_always_saves_a_rule_for_it(start, model):
    asked = []

    async def approve(request):
        asked.append(request)
        return Approval("always")

    allowing = json.dumps({"hookSpecificOutput": {"permissionDecision": "allow"}})
    hooks = [{"event": "PreToolUse", "command": f"echo '{allowing}'"}]
    for machine in ("gpu", "gpu", "queue"):
        model.script(call("Bash", command="pytest -x", machine=machine))
        talk = await start(approve=approve, permission_mode="default", machines=MACHINES, hooks=hooks)
        await talk.agent.send("go")
    assert [(each.tool, each.always_rules) for each in asked] == [
        ("Bash@gpu", ("Bash@gpu(pytest *)",)),
        ("Bash@queue", ("Bash@queue(pytest *)",)),
    ]
    assert "machine gpu" in asked[0].why and "ssh" in model.requests[-1].results[0]


async def test_the_model_hears_of_machines_only_if_some_are_set(start, model):
    for machines in ({}, MACHINES):
        await (await start(machines=machines)).agent.send("go")
    without, with_some = model.requests
    assert "machine" not in json.dumps(without.body)
    assert (
        json.dumps(with_some.body["tools"]).count('"machine"') == 2
        and "- queue: a Slurm job" in with_some.system
    )


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        (call("Bash", command="ls", machine="tpu"), "no machine 'tpu'. There are: gpu, queue"),
        (call("Bash", command="ls", machine="gpu", interactive=True), "cannot be interactive"),
        (call("Bash", command="ls", machine="queue", service=True), "queue cannot run a service"),
        (call("Workflow", description="w", steps=[{"id": "a", "run": "ls", "machine": "tpu"}]), "no machine"),
        (
            call("Workflow", description="w", steps=[{"id": "a", "prompt": "p", "machine": "gpu"}]),
            "runs here",
        ),
    ],
)
async def test_what_cannot_work_there_is_refused_by_name(start, model, asked, words):
    model.script(asked)
    talk = await start(machines=MACHINES)
    await talk.agent.send("go")
    assert words in model.requests[-1].results[0] and not talk.tasks


def test_a_projects_machines_need_trust(project):
    write(project / ".codewave/config.toml", '[machines.gpu]\nssh = "login.example.org"\n')
    assert Workspace.open(project).settings.machines == {}
    assert ["login.example.org" in reason for reason in needs_trust(Folders.of(project))] == [True]
    assert list(Workspace.open(project, trust=True).settings.machines) == ["gpu"]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({}, "needs ssh, slurm or both"),
        ({"ssh": "-oProxyCommand=x"}, "ssh is wrong"),
        ({"ssh": "a", "sync": True}, "sync needs a folder"),
        ({"slurm": ["--array=1-9"]}, "cannot have --array"),
    ],
)
def test_settings_that_cannot_work_are_named(project, table, words):
    with pytest.raises(UsageError, match=words):
        Workspace.open(project, machines={"gpu": table})
