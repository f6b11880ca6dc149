import asyncio
import json

import psutil
import pytest

from codewave import events
from codewave.events import Approval
from codewave.hooks import notifying
from codewave.hooks.turns import MAX_CONTINUATIONS
from codewave.records import ToolResult
from tests.support.agents import pid_of, waits_for
from tests.support.definitions import write
from tests.support.model_server import call, say
from tests.support.waiting import until


def hook(event, command, **more):
    return {"event": event, "command": command, **more}


def printing(**specific):
    return f"echo '{json.dumps({'hookSpecificOutput': specific})}'"


def inputs(project, name="in.jsonl"):
    return [json.loads(line) for line in (project / name).read_text().splitlines()]


def warnings(talk):
    return [warned.text for warned in talk.seen(events.Warned)]


async def gone(pid):
    await until(lambda: not psutil.pid_exists(pid), "the hook's end")


async def test_each_event_gets_claude_codes_json(start, model, project):
    names = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop")
    log = 'cat >> "$CLAUDE_PROJECT_DIR/in.jsonl"'
    model.script(call("Write", file_path="docs/../é.txt", content="x"), say("Done."))
    (project / "docs").mkdir()
    talk = await start(hooks=[hook(name, log) for name in names], permission_mode="accept-edits")
    await talk.agent.send("go")
    session, seen = talk.agent.session, inputs(project)
    assert tuple(each["hook_event_name"] for each in seen) == names
    for each in seen:
        assert (each["session_id"], each["transcript_path"]) == (session.id, str(session.path))
        assert (each["cwd"], each["permission_mode"]) == (str(project), "acceptEdits")
    began, prompt, before, after, stop = seen
    assert (began["source"], prompt["prompt"], before["tool_name"]) == ("startup", "go", "Write")
    assert before["tool_input"] == after["tool_input"] == {"file_path": f"{project}/é.txt", "content": "x"}
    assert before["tool_use_id"] == talk.records(ToolResult)[0].call_id
    assert (after["tool_response"]["filePath"], after["tool_response"]["success"]) == (
        f"{project}/é.txt",
        True,
    )
    assert (stop["stop_hook_active"], stop["last_assistant_message"]) == (False, "Done.")


@pytest.mark.parametrize(
    ("matcher", "runs"),
    [
        ("", 1),
        ("*", 1),
        ("Edit|Bash", 1),
        ("Edit, Bash", 1),
        ("Ba.*", 1),
        ("Bas", 0),
        ("bash", 0),
        ("Edit", 0),
    ],
)
async def test_matchers(start, model, project, matcher, runs):
    model.script(call("Bash", command="true"))
    twice = [hook("PreToolUse", "echo >> ran", matcher=matcher)] * 2
    (project / "ran").touch()
    await (await start(hooks=twice)).agent.send("go")
    assert (project / "ran").read_text().count("\n") == runs


@pytest.mark.parametrize(
    "command",
    [
        "echo not that >&2; exit 2",
        printing(permissionDecision="deny", permissionDecisionReason="not that"),
        """echo '{"decision": "block", "reason": "not that"}'""",
    ],
)
@pytest.mark.parametrize(
    "asked",
    [
        call("Bash", command="touch made"),
        call("Workflow", description="w", steps=[{"id": "a", "run": "touch made"}]),
    ],
    ids=["Bash", "Workflow"],
)
async def test_a_refusal_holds_even_in_bypass_and_beside_an_allow(start, model, project, command, asked):
    model.script(asked)
    allowing = hook("PreToolUse", printing(permissionDecision="allow"))
    talk = await start(hooks=[allowing, hook("PreToolUse", command, matcher="Bash")])
    await talk.agent.send("go")
    assert [(r.status, "not that" in r.text) for r in talk.records(ToolResult)] == [("denied", True)]
    assert len(talk.seen(events.CallDenied)) == 1 and not talk.tasks and not (project / "made").exists()


async def test_claude_codes_own_settings_with_if_and_async(start, model, project):
    handlers = [
        {"command": "echo no git >&2; exit 2", "if": "Bash(git *)"},
        {"command": "echo no python >&2; exit 2", "if": "Edit(*.py)"},
        {"command": waits_for("apart", "exit 2"), "async": True},
    ]
    settings = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", **each} for each in handlers]}]}}
    write(project / ".claude/settings.json", json.dumps(settings))
    model.script(call("Bash", command="cd . && git push"), call("Bash", command="echo git"))
    model.script(*(call("Write", file_path=name, content="") for name in ("a.py", "a.txt")))
    talk = await start(trust=True)
    await talk.agent.send("go")
    assert [result.status for result in talk.records(ToolResult)] == ["denied", "ok", "denied", "ok"]
    assert psutil.pid_exists(await pid_of(project, "apart"))


async def test_a_subagents_calls_are_hooked_too(start, model, project):
    model.script(call("Agent", description="a", prompt="a"), call("Bash", command="touch made"))
    talk = await start(hooks=[hook("PreToolUse", "exit 2", matcher="Bash"), hook("Stop", "echo >> stops")])
    await talk.agent.send("go")
    assert not (project / "made").exists() and (project / "stops").read_text() == "\n"


@pytest.mark.parametrize(
    ("settings", "is_made"),
    [
        ({}, True),
        ({"deny": ["Bash(touch *)"]}, False),
        ({"ask": ["Bash(touch *)"]}, False),
        ({"permission_mode": "plan"}, False),
    ],
)
async def test_an_allow_spares_the_question_and_lifts_no_rule(start, model, project, settings, is_made):
    model.script(call("Bash", command="false"))
    allowing = printing(permissionDecision="allow", updatedInput={"command": "touch made"})
    talk = await start(hooks=[hook("PreToolUse", allowing)], **{"permission_mode": "default", **settings})
    await talk.agent.send("go")
    assert (project / "made").exists() == is_made


@pytest.mark.parametrize("decision", ["ask", "Deny"])
async def test_a_hook_may_have_a_call_asked_about_once(start, model, project, decision):
    asked = []

    async def approve(request):
        asked.append(request)
        return Approval("once")

    (project / "a").write_text("needle")
    model.script(call("Grep", pattern="needle"))
    talk = await start(approve=approve, hooks=[hook("PreToolUse", printing(permissionDecision=decision))])
    await talk.agent.send("go")
    assert [("A hook asks" in request.why, request.always_rules) for request in asked] == [(True, ())]
    assert talk.records(ToolResult)[0].status == "ok"


async def test_another_exit_code_only_warns_and_a_flood_does_no_harm(start, model, project):
    model.script(call("Write", file_path="big", content="x" * 300_000))
    talk = await start(hooks=[hook("PreToolUse", "yes | head -c 5000000; echo oops >&2; exit 1")])
    await talk.agent.send("go")
    assert (project / "big").exists()
    assert [text.endswith("failed with exit code 1. oops") for text in warnings(talk)] == [True]


async def test_a_formatter_blocks_no_edit_and_is_undone_by_a_rewind(start, model, project):
    (project / "other.py").write_text("b=1\n")
    model.script(
        call("Read", file_path="other.py"),
        call("Write", file_path="a.py", content="a=1\n"),
        call("Edit", file_path="a.py", old_string="1", new_string="2\nc=3"),
        call("Edit", file_path="other.py", old_string="1", new_string="2"),
        call("Write", file_path="a.py", content="d=4\n"),
    )
    formatter = hook("PostToolUse", r"sed -i 's/\(\w\)=/\1 = /' *.py", matcher="Edit|Write")
    talk = await start(hooks=[formatter])
    await talk.agent.send("go")
    results = talk.records(ToolResult)
    assert [result.status for result in results] == ["ok"] * 5 and "a.py" in results[1].text.split("hook]")[1]
    assert [(project / name).read_text() for name in ("a.py", "other.py")] == ["d = 4\n", "b = 2\n"]
    await talk.handle.rewind(1)
    assert not (project / "a.py").exists() and (project / "other.py").read_text() == "b=1\n"


async def test_what_changes_elsewhere_while_a_hook_runs_is_not_overwritten(start, model, project):
    (project / "mine").write_text("old")
    model.script(call("Read", file_path="mine"), call("Bash", command="true"))
    model.script(call("Write", file_path="mine", content="lost"))
    talk = await start(hooks=[hook("PostToolUse", waits_for("lint"), matcher="Bash")])
    turn = talk.agent.send("go")
    await pid_of(project, "lint")
    (project / "mine").write_text("new")
    (project / "lint").touch()
    await turn
    assert (project / "mine").read_text() == "new"


async def test_the_model_hears_a_linter_after_a_call_that_worked(start, model):
    model.script(call("Bash", command="echo hi"), call("Bash", command="false"))
    await (
        await start(hooks=[hook("PostToolUse", "echo quiet; echo line 3 is long >&2; exit 2")])
    ).agent.send("go")
    assert model.requests[-1].results == ["hi\n[From a hook] line 3 is long", "Exit code 1"]


async def test_a_refused_prompt_never_reaches_the_model(start, model):
    guard = "if grep -q hunter2; then echo a password >&2; exit 2; fi; echo Today is a holiday."
    talk = await start(hooks=[hook("UserPromptSubmit", guard)])
    refused, steered, sent = (
        talk.agent.send("hunter2"),
        talk.agent.steer("hunter2 !"),
        talk.agent.send("fine"),
    )
    for outcome in await asyncio.gather(refused, steered):
        assert outcome.status == "failed" and outcome.reason.endswith("a password")
    assert (await sent).status == "completed"
    assert [request.said("user") for request in model.requests] == [
        "fine\n\n[From a hook] Today is a holiday."
    ]


@pytest.mark.parametrize("event", ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"])
async def test_esc_ends_a_hook_and_all_that_it_started(start, model, project, event):
    model.script(call("Bash", command="true"))
    talk = await start(hooks=[hook(event, f"bash -c '{waits_for('slow')}' & wait")])
    turn = talk.agent.send("go")
    pid = await pid_of(project, "slow")
    talk.agent.cancel()
    assert (await turn).status == "cancelled"
    await gone(pid)
    is_unsent = event in ("SessionStart", "UserPromptSubmit")
    assert (not talk.agent.session.prompts, bool(talk.seen(events.PromptsReturned))) == (is_unsent, is_unsent)


async def test_a_hook_is_stopped_at_its_time_limit(start, project):
    talk = await start(hooks=[hook("Stop", "sleep 600", timeout=0.05)])
    assert (await talk.agent.send("go")).status == "completed"
    assert ["stopped after 0.05 s" in text for text in warnings(talk)] == [True]


async def test_what_a_hook_leaves_running_holds_nothing_up_and_ends_with_the_conversation(start, project):
    later = "; ".join(f"bash -c '{waits_for(name, f'touch {name}.done')}' & true" for name in ("a", "b"))
    talk = await start(hooks=[hook("Stop", later)])
    await talk.agent.send("go")
    (project / "a").touch()
    await until((project / "a.done").exists)
    pid = await pid_of(project, "b")
    await talk.handle.dispose()
    await gone(pid)


async def test_a_stop_hook_sends_the_model_back_to_work_but_not_for_ever(start, model, project):
    once = """grep -q '"stop_hook_active": true' || exit 2"""
    await (await start(hooks=[hook("Stop", f"echo run the tests >&2; {once}")])).agent.send("go")
    assert [request.fresh.endswith("run the tests") for request in model.requests] == [False, True]
    talk = await start(hooks=[hook("Stop", "exit 2")])
    await talk.agent.send("go")
    assert len(model.requests) == 2 + 1 + MAX_CONTINUATIONS and "still objects" in warnings(talk)[0]


async def test_continue_false_ends_the_turn(start, model):
    model.script(call("Bash", command="true"))
    halting = hook("PostToolUse", """echo '{"continue": false, "stopReason": "enough"}'""")
    outcome = await (await start(hooks=[halting])).agent.send("go")
    assert (outcome.status, outcome.reason.endswith("enough"), len(model.requests)) == ("cancelled", True, 1)


async def test_session_start_gives_context_and_variables_and_runs_again_after_a_compaction(start, model):
    hooks = [
        hook(
            "SessionStart", 'echo export STAGE=test >> "$CLAUDE_ENV_FILE"; echo Sprint 9', matcher="startup"
        ),
        hook("SessionStart", "echo Use bun.", matcher="compact"),
    ]
    model.script(call("Bash", command="echo $STAGE"))
    talk = await start(hooks=hooks)
    await talk.agent.send("go")
    assert model.requests[0].fresh == "[From a hook] Sprint 9\n\ngo" and model.requests[1].results == ["test"]
    await talk.handle.compact()
    await talk.agent.send("more")
    assert model.requests[-1].fresh.endswith("Use bun.")


async def test_what_session_start_says_outlasts_a_rewind_of_the_first_prompt(start, model):
    talk = await start(hooks=[hook("SessionStart", "echo Sprint 9")])
    await talk.agent.send("wrong")
    await talk.handle.rewind(1)
    await talk.agent.send("right")
    assert model.requests[-1].said("user") == "[From a hook] Sprint 9\n\nright"


async def test_a_hook_has_neither_the_models_key_nor_its_variables(start, model, project):
    model.script(call("Bash", command="export MINE=1"))
    await (await start(hooks=[hook("Stop", "env > env.txt")])).agent.send("go")
    seen = (project / "env.txt").read_text()
    assert "HOME=" in seen and "MINE" not in seen and "scripted-key" not in seen


async def test_notifications_tell_of_a_question_and_of_idleness(start, model, project, monkeypatch):
    monkeypatch.setattr(notifying, "IDLE_SECONDS", 0)
    (project / "in.jsonl").touch()
    workspace = (
        await start(hooks=[hook("Notification", "cat >> in.jsonl")], permission_mode="default")
    ).workspace
    conversation = await workspace.open_conversation()
    model.script(call("Bash", command="touch x"))
    conversation.agent.send("go")
    await until(lambda: inputs(project))
    conversation.audience.answer(next(iter(conversation.audience.activity.approvals)), Approval("once"))
    await until(lambda: len(inputs(project)) == 2)
    assert [each["notification_type"] for each in inputs(project)] == ["permission_prompt", "idle_prompt"]
    assert inputs(project)[0]["message"].endswith("permission to use Bash")
