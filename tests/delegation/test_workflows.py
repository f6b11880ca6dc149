from pathlib import Path

import pytest

from codewave import CodeWaveError, Workspace, events
from codewave.records import ToolResult
from tests.support.agents import notices_in, opened, pid_of, talk_in, waits_for
from tests.support.model_server import call, say
from tests.support.waiting import alive


async def run(talk, model, *steps, **options):
    model.script(call("Workflow", description="flow", steps=steps, **options))
    await talk.agent.send("go")


def statuses(task):
    return {step.id: step.status for step in task.steps}


async def test_ready_steps_run_in_parallel_and_a_failure_skips_only_what_needs_it(start, model, project):
    talk = await start(tasks={"timeout": 0.001})
    await run(
        talk,
        model,
        {"id": "last", "run": "touch never", "needs": ["next"]},
        {"id": "next", "run": "touch never", "needs": ["bad", "slow"]},
        {"id": "bad", "run": waits_for("bad", "echo oops; exit 2")},
        {"id": "slow", "run": waits_for("slow")},
        {"id": "after", "run": "echo fine", "needs": "slow"},
    )
    for name in ("slow", "bad"):
        await pid_of(project, name)
    for name in ("bad", "slow"):
        (project / name).touch()
    await talk.handle.when_finished()
    (task,), (notice,) = talk.tasks, notices_in(model.requests[-1].said("user"))
    expected = {
        "last": "skipped",
        "next": "skipped",
        "bad": "failed",
        "slow": "completed",
        "after": "completed",
    }
    assert (task.status, statuses(task), notice["task-type"]) == ("failed", expected, "workflow")
    assert all(f"{name}: {status}" in notice["summary"] for name, status in expected.items())
    assert "oops" in notice["summary"] and Path(task.steps[4].output_path).read_text() == "fine\n"
    assert not (project / "never").exists()


async def test_a_prompt_step_gets_what_it_needs_as_text_and_a_command_does_not(start, model, project):
    talk = await start()
    model.policy = lambda request: say("$(touch never)")
    await run(
        talk,
        model,
        {"id": "a", "run": "echo from a"},
        {"id": "b", "prompt": "judge", "needs": ["a"]},
        {"id": "c", "run": "echo {b} $b", "needs": ["b"]},
    )
    await talk.handle.when_finished()
    (judged,) = [request for request in model.requests if request.fresh.startswith("judge")]
    assert judged.fresh.endswith("from a") and [task.status for task in talk.tasks] == ["completed"]
    assert (
        Path(talk.tasks[0].steps[2].output_path).read_text() == "{b}\n" and not (project / "never").exists()
    )


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        (
            [{"id": "a", "run": "x", "needs": ["b"]}, {"id": "b", "run": "x", "needs": ["a"]}],
            "cycle: a -> b -> a",
        ),
        ([{"id": "a", "run": "x", "needs": ["a"]}], "cycle: a -> a"),
        ([{"id": "a", "run": "x", "needs": ["z"]}], "unknown step 'z'"),
        ([{"id": "a", "run": "x"}, {"id": "a", "run": "x"}], "'a' is repeated"),
        ([{"id": "a", "run": "x", "prompt": "y"}], "'a' has both"),
        ([{"id": "a", "run": " "}], "'a' has neither"),
        ([{"id": n, "run": "x"} for n in range(100)], "1 to 100 steps"),
    ],
)
async def test_a_faulty_workflow_is_refused_by_name_before_anything_starts(start, model, steps, words):
    talk = await start()
    await run(talk, model, {"id": "sound", "run": "true"}, *steps)
    assert words in talk.records(ToolResult)[0].text and talk.tasks == []


async def test_its_commands_pass_the_rules_of_bash_before_anything_starts(start, model):
    talk = await start(permission_mode="default", allow=["Bash(touch *)"])
    await run(talk, model, {"id": "a", "run": "touch a"}, {"id": "b", "run": "rm a", "needs": ["a"]})
    assert [denied.subject for denied in talk.seen(events.CallDenied)] == ["rm a"] and talk.tasks == []


async def test_a_stop_ends_every_step(start, model, project):
    talk = await start()
    await run(
        talk,
        model,
        {"id": "server", "run": "sleep 300 & echo $! > left.pid"},
        {"id": "a", "run": waits_for("a"), "needs": ["server"]},
        {"id": "b", "run": "true", "needs": ["a"]},
    )
    pids = [await pid_of(project, name) for name in ("left", "a")]
    await talk.conversation.tasks.stop(talk.tasks[0].id)
    assert statuses(talk.tasks[0]) == {"server": "completed", "a": "killed", "b": "skipped"}
    assert talk.tasks[0].status == "killed" and not any(map(alive, pids))


async def test_resume_reruns_only_what_did_not_complete_even_after_a_restart(model, project):
    async with opened(project) as talk:
        await run(
            talk,
            model,
            {"id": "a", "run": "echo ran >> count; echo from a"},
            {"id": "b", "run": "test -e fixed", "needs": ["a"]},
            {"id": "c", "prompt": "judge", "needs": ["b", "a"]},
        )
        await talk.handle.when_finished()
    (project / "fixed").touch()
    async with opened(project, **{"continue": True}) as talk:
        await run(talk, model, resume=talk.tasks[0].id)
        await talk.handle.when_finished()
    assert [task.status for task in talk.tasks] == ["failed", "completed"]
    assert (project / "count").read_text() == "ran\n"
    assert any(r.fresh.startswith("judge") and r.fresh.endswith("from a") for r in model.requests)


async def test_a_saved_workflow_of_commands_needs_no_model(project):
    folder = project / ".codewave" / "workflows"
    folder.mkdir(parents=True)
    (folder / "ci.toml").write_bytes(
        b'\xef\xbb\xbf[[steps]]\r\nid = "a"\r\nrun = """\r\ntouch made\r\n"""\r\n'
    )
    (folder / "typo.toml").write_text('[[steps]]\nid = "a"\nrun = "true"\nneed = ["b"]\n')
    async with Workspace.open(project, permission_mode="bypass") as workspace:
        talk = await talk_in(workspace)
        for name, words in (("typo", r"typo.toml.*Did you mean needs"), ("../ci", "There are: ci, typo")):
            with pytest.raises(CodeWaveError, match=words):
                await talk.submit(f"/workflow {name}")
        await talk.submit("/workflow ci")
        await talk.handle.when_finished()
        assert talk.tasks[0].status == "completed" and (project / "made").exists()
        assert talk.seen(events.TurnEnded) == []
