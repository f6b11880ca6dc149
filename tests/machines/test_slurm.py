import asyncio
import re
import sys

import pytest

from codewave import events
from tests.machines.talking import begin, codewave, end_of, ends_noticed, prints, run, set_machines
from tests.support.agents import pid_of, waits_for
from tests.support.definitions import write
from tests.support.model_server import call, say
from tests.support.waiting import alive, until

# The real one, as it answers once it has forgotten the jobs that have ended.
FORGETFUL = 'exec /usr/bin/squeue "${@/--states=all/--states=PD,R,CG}"'


def queue(far, *options):
    return far.settings | {"slurm": list(options)}


def job_of(task):
    return re.search(r"Slurm job (\d+)", task.state.machine_note)[1]


async def running(talk, model, command, machine="far"):
    task = await begin(talk, model, f"echo begun; {command}", machine)
    await prints(task, "begun")
    await until(lambda: task.state.machine_state is None and task.state.machine_note)
    return task


async def test_exit_codes_through_ssh(start, model, far, cluster):
    talk = await start(machines={"far": queue(far, "--partition=main")})
    assert (await run(talk, model, "echo $SLURM_JOB_PARTITION; pwd >&2")).text == f"main\n{far.home}/work"
    assert (await run(talk, model, "#SBATCH --partition=none\necho no; exit 3")).text == "no\nExit code 3"


async def test_slurm_on_this_machine_gets_no_variable(start, model, cluster, project, monkeypatch, far):
    monkeypatch.setenv("SLURM_CONF", str(cluster.conf))
    monkeypatch.setenv("PRIVATE", "hunter2")
    talk = await start(machines={"here": {"slurm": []}})
    folder, *variables = (await run(talk, model, "pwd; env", "here")).text.split("\n")
    assert folder == str(project) and "SLURM_JOB_ID" in str(variables)
    assert not re.search("hunter2|scripted-key", str(variables)) and far.logins == 0


async def test_a_pending_task_shows_the_reason_and_a_stop_ends_it_or_a_running_one(
    start, model, far, cluster
):
    talk = await start(machines={"far": queue(far, "--exclusive")})
    first = await running(talk, model, waits_for("a"))
    second = await begin(talk, model, "touch ran")
    await until(lambda: "waits: Resources" in (second.state.machine_note or ""))
    assert second.state.machine_state == "pending"
    pid = await pid_of(far.home / "work", "a")
    for task in (second, first):
        task.stop("user")
        assert ((await end_of(task)).status, task.state.stopped_by, task.state.reason) == (
            "killed",
            "user",
            None,
        )
    await until(lambda: not alive(pid) and not cluster.jobs("PD,R"))
    assert not (far.home / "work/ran").exists()


async def test_each_ending_has_its_true_cause_with_the_queue_the_accounts_or_neither(
    start, model, far, cluster
):
    """Each machine's shells take their source from the file as they start."""
    sources = ("queue", "accounts", "neither")
    far.stand_in("squeue", f'[ "$SOURCE" = queue ] && exec /usr/bin/squeue "$@"; {FORGETFUL}')
    far.stand_in(
        "sacct", f'[ "$SOURCE" = neither ] && SLURM_CONF={cluster.conf_without_accounts}; /usr/bin/sacct "$@"'
    )
    far.stand_in("bash", '[ -n "$SOURCE" ] || export SOURCE=$(cat ~/source); exec /bin/bash "$@"')
    talk = await start(machines={name: queue(far, "--time=5", "--mem=100") for name in sources})
    late, cancelled, greedy = {}, {}, {}
    for name in sources:
        write(far.home / "source", name)
        late[name] = await running(talk, model, "trap 'exit 0' TERM; sleep 600 & wait", name)
        cluster.run("scontrol", "update", f"JobId={job_of(late[name])}", "EndTime=now+1")
        cancelled[name] = await running(talk, model, "sleep 600", name)
        cluster.run("scancel", job_of(cancelled[name]))
        hog = f"{sys.executable} -c 'import time; a = b\"x\" * 400_000_000; time.sleep(600)'"
        greedy[name] = await begin(talk, model, hog, name)
    for tasks, status, cause in (
        (cancelled, "killed", "outside"),
        (greedy, "failed", "memory"),
        (late, "failed", "time"),
    ):
        ends = {name: await end_of(task) for name, task in tasks.items()}
        assert {
            name: (end.status, cause in (end.reason or "")) for name, end in ends.items()
        } == dict.fromkeys(sources, (status, True)), ends
    assert sorted(ends_noticed(talk)) == sorted(task.id for task in talk.tasks)


async def test_pre_emption_and_a_failed_node(start, model, far, cluster):
    talk = await start(machines={"far": queue(far, "--exclusive")})
    task = await running(talk, model, "sleep 600")
    cluster.run("sbatch", "--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=true")
    assert ((await end_of(task)).status, "pre-empted" in task.state.reason) == ("failed", True)
    task = await running(talk, model, "sleep 600")
    cluster.run("scontrol", "update", "NodeName=localhost", "State=DOWN", "Reason=trial")
    try:
        assert ((await end_of(task)).status, task.state.reason) == ("failed", "Its node failed.")
    finally:
        cluster.run("scontrol", "update", "NodeName=localhost", "State=RESUME")


@pytest.mark.parametrize("loss", ["the connection", "the controller's answer"])
async def test_a_submission_whose_answer_was_lost_is_not_made_twice(start, model, far, cluster, loss):
    work = far.home / "work"
    if loss == "the connection":
        far.stand_in("sbatch", f'/usr/bin/sbatch "$@"; cd {work}; {waits_for("answer")}')
    else:
        far.stand_in(
            "sbatch", '/usr/bin/sbatch "$@" >/dev/null; echo Socket timed out on send/recv >&2; exit 1'
        )
    talk, before = await start(machines={"far": queue(far)}), len(cluster.jobs())
    ran = asyncio.create_task(run(talk, model, "echo >> ran; exit 7"))
    if loss == "the connection":
        await pid_of(work, "answer")
        far.stop()
        far.start()
        (work / "answer").touch()
    assert (await ran).text == "Exit code 7"
    assert len(cluster.jobs()) == before + 1 and (work / "ran").read_text() == "\n"


async def test_a_refusal_is_told_by_the_call_and_by_doctor(start, model, far, cluster, home, project):
    machines = {"far": queue(far, "--partition=none"), "good": queue(far)}
    result = await run(await start(machines=machines), model, "true", run_in_background=True)
    assert result.status == "error" and "invalid partition" in result.text.lower()
    set_machines(home, **machines)
    before, report = cluster.jobs(), (await codewave(project, "doctor")).stdout
    assert re.search(r"FAIL +@far .*partition", report) and re.search(r"ok +@good", report)
    assert set(cluster.jobs()) <= set(before)


async def test_a_workflow_trains_there_and_reviews_here(start, model, far, cluster, project):
    write(project / "train.sh", "echo accuracy 0.93 in job $SLURM_JOB_ID")
    steps = [
        {"id": "train", "run": "bash train.sh", "machine": "far"},
        {"id": "review", "prompt": "Review it.", "needs": ["train"]},
    ]
    model.script(call("Workflow", description="Train", steps=steps))
    model.policy = lambda request: say(
        "Noted." if "Agent" in request.tools else f"Good: {request.fresh[-30:]}"
    )
    talk = await start(machines={"far": queue(far) | {"sync": True}})
    await talk.agent.send("go")
    await talk.handle.when_finished()
    (workflow,) = talk.tasks
    assert [(step.status, step.machine) for step in workflow.steps] == [
        ("completed", "far"),
        ("completed", None),
    ]
    assert re.search(r"(?s)Good: .*accuracy 0.93 in job \d+", model.requests[-1].fresh)


async def test_output_to_dev_stderr_loses_nothing(start, model, far, cluster):
    talk = await start(machines={"far": queue(far)})
    assert (await run(talk, model, "echo one; echo two >/dev/stderr; echo 3")).text == "one\ntwo\n3"


async def test_whoever_waits_sees_the_reason_whatever_the_persons_defaults_for_squeue(
    start, model, far, cluster
):
    far.stand_in("bash", 'SQUEUE_PARTITION=urgent SCANCEL_PARTITION=urgent exec /bin/bash "$@"')
    talk = await start(machines={"far": queue(far, "--hold")})
    model.script(call("Bash", command="true", machine="far"))
    turn = talk.agent.send("go")
    await until(lambda: any("waits: JobHeld" in each.text for each in talk.seen(events.CallProgress)))
    talk.agent.cancel()
    await turn
    await until(lambda: not cluster.jobs("PD"))


async def test_a_job_that_is_requeued_after_exit_code_0_has_not_ended(start, model, far, cluster):
    talk = await start(machines={"far": queue(far, "--requeue")})
    task = await running(talk, model, waits_for("go"))
    job = job_of(task)
    far.stop()
    (far.home / "work/go").touch()
    await until(lambda: job in cluster.jobs("CD"))
    cluster.run("scontrol", "requeuehold", job)
    far.start()
    await until(lambda: task.state.machine_state == "pending" or not task.running)
    assert task.running
    task.stop("user")
    assert (await end_of(task)).status == "killed"
