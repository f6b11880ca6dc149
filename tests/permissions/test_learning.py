import asyncio
import sys
import time

import pytest

from codewave import Workspace
from codewave.errors import Denied, UsageError
from codewave.events import Approval
from codewave.permissions.actions import EditPath, RunCommand
from codewave.permissions.gate import Gate
from codewave.protocol import requests as r
from codewave.records import ToolResult
from tests.permissions.stories import fix_a_bug
from tests.support.definitions import write
from tests.support.model_server import call, say
from tests.support.waiting import until


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("pytest -q tests/a.py -k $NAME", "pytest *"),
        (".venv/bin/pytest", ".venv/bin/pytest *"),
        ("python3 -m pytest -x 2>&1 | tail", "python3 -m pytest *"),
        ("PYTHONPATH=src uv run pytest a", "PYTHONPATH=src uv run pytest *"),
        ("git commit -m 'A b'", "git commit *"),
        ("npm run lint -- --fix", "npm run lint *"),
        ("python a.py", "python a.py"),
        ("python -c pytest", "python -c pytest"),
        ("python -m pip install a", "python -m pip install a"),
        ("uv run python a.py", "uv run python a.py"),
        ("node a.js", "node a.js"),
        ("bash a.sh", "bash a.sh"),
        ("rm -r a", "rm -r a"),
        ("git push origin", "git push origin"),
        ("unknown a", "unknown a"),
    ],
)
def test_the_proposed_rule_allows_the_command(policy, project, command, rule):
    action = RunCommand("Bash", command, project)
    assert policy().judge(action).rules == (f"Bash({rule})",)
    assert policy(allow=[f"Bash({rule})"]).judge(action).kind == "allow"


def test_sudo_gets_no_wildcard(policy, project):
    assert "Bash(sudo pytest a)" in policy().judge(RunCommand("Bash", "sudo pytest a", project)).rules


async def test_a_bug_fix_takes_two_questions_when_answered_always(start, model, project):
    asked = await fix_a_bug(start, model, project, "default", "always")
    assert [question.always_rules for question in asked] == [
        ("Edit",),
        (f"Bash({sys.executable} -m pytest *)",),
    ]


@pytest.mark.parametrize(("choice", "later"), [("session", "ask"), ("always", "allow")])
async def test_an_edited_rule_holds_for_as_long_as_was_chosen(policy, project, choice, later):
    async def approve(_request):
        return Approval(choice, rules=("Bash(./build *)",))

    await Gate(rules := policy(), approve, print).check(RunCommand("Bash", "./build a", project))
    other = RunCommand("Bash", "./build b", project)
    assert (rules.judge(other).kind, policy().judge(other).kind) == ("allow", later)


async def test_a_new_rule_or_mode_settles_the_questions_that_wait(policy, project):
    rules, waiting, asked = policy(), set(), []

    async def never(request):
        waiting.add(request.subject)
        asked.append(request.subject)
        try:
            await asyncio.Future()
        finally:
            waiting.remove(request.subject)

    actions = [EditPath("Edit", project / "f", "d"), *(RunCommand("Bash", c, project) for c in "abc")]
    edit, a, b, c = (asyncio.create_task(Gate(rules, never, print, "sub").check(each)) for each in actions)
    await until(lambda: len(waiting) == 4)
    await rules.add_rules("allow", ["Bash(a)"], save=False)
    await a
    await rules.add_rules("deny", ["Bash(b)"], save=False)
    with pytest.raises(Denied, match="denies"):
        await b
    rules.mode = "accept-edits"
    await edit
    assert (waiting, len(asked)) == ({"c"}, 4)
    c.cancel()
    await asyncio.wait([c])
    assert not waiting


async def test_a_bad_edited_rule_leaves_the_question_open_and_waiting_is_no_duration(model, project):
    model.script(call("Write", file_path="a", content="a"), say("Done."))
    async with Workspace.open(project) as workspace:
        client = await workspace.connect(lambda _event: None)
        await client.request(r.Submit("Go."))
        [question] = await until(lambda: client.snapshot.activity.approvals)
        for bad in [("Bash(a; b)",), ("Edit", "Nothing"), ()]:
            with pytest.raises(UsageError, match="is no rule"):
                await client.request(r.AnswerApproval(question, Approval("always", rules=bad)))
        with pytest.MonkeyPatch.context() as patch:
            clock = type("Clock", (), {"monotonic": staticmethod(lambda: time.monotonic() + 1000)})
            patch.setattr("codewave.agent.turn.time", clock)
            assert await client.request(r.AnswerApproval(question, Approval("once")))
            await client.request(r.WhenFinished())
        [result] = [record for record in client.snapshot.records if isinstance(record, ToolResult)]
        assert result.status == "ok" and result.seconds < 1000
        assert await client.request(r.ListRules()) == ()


async def test_rules_are_listed_with_their_sources_and_added_and_removed(model, project, home):
    write(project / ".codewave/config.toml", 'deny = ["Read(a)"]')
    write(project / ".claude/settings.json", '{"permissions": {"ask": ["Bash(b)"]}}')
    async with Workspace.open(project, allow=["Bash(c)"]) as workspace:
        client = await workspace.connect(lambda _event: None)
        await client.request(r.AddRule("allow", "Bash(d)", for_session=True))
        await client.request(r.Submit("/permissions deny Bash(e *)"))
        await client.request(r.Submit("/permissions allow Bash(f)"))
        assert [(x.kind, x.text, x.source, x.removable) for x in await client.request(r.ListRules())] == [
            ("deny", "Read(a)", ".codewave/config.toml", False),
            ("deny", "Bash(e *)", "saved for this project", True),
            ("ask", "Bash(b)", str(project / ".claude/settings.json"), False),
            ("allow", "Bash(c)", "--allow", False),
            ("allow", "Bash(d)", "this session", True),
            ("allow", "Bash(f)", "saved for this project", True),
        ]
        await client.request(r.Submit("/permissions remove Bash(f)"))
        for line, cause in [
            ("remove Read(a)", "comes from"),
            ("remove x", "no rule"),
            ("deny (", "no rule"),
            ("x", "not take"),
        ]:
            with pytest.raises(UsageError, match=cause):
                await client.request(r.Submit(f"/permissions {line}"))
        later = await workspace.connect(lambda _event: None)
        listing = (await later.request(r.Submit("/permissions"))).text
        assert "deny   Bash(e *)" in listing and "Bash(d)" not in listing and "Bash(f)" not in listing
