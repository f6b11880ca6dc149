import asyncio
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from codewave import events
from codewave.protocol.requests import Background, RunOwnCommand
from codewave.records import Notice, ToolResult, UserCommand
from codewave.tasks.machines import link
from codewave.tasks.machines.task import StopPending
from tests.machines.talking import begin, codewave, end_of, ends_noticed, prints, relays_of, run, set_machines
from tests.support.agents import pid_of, waits_for
from tests.support.model_server import call
from tests.support.waiting import alive, until

TREE = "(setsid bash -c '{}' &); env -i bash -c '{}' & trap '' TERM; {}".format(*map(waits_for, "abc"))


@pytest.fixture
def work(far):
    return far.home / "work"


@pytest.fixture
async def talk(start, far):
    return await start(machines={"far": far.settings})


async def test_output_and_exit_codes_over_one_connection_that_leaves_nothing_behind(
    talk, model, far, work, home
):
    assert (await run(talk, model, "pwd; echo b >&2; echo c")).text == f"{work}\nb\nc"
    failed = await run(talk, model, "echo no; exit 3")
    assert (failed.status, failed.text) == ("error", "no\nExit code 3")
    assert "signal 9" in (await run(talk, model, "kill -9 $$")).text
    assert far.logins == 1 and not talk.tasks
    await talk.handle.dispose()
    await until(lambda: not relays_of(home) and not any((far.home / ".codewave/jobs").iterdir()))


async def test_commands_and_folders_stay_text_and_no_variable_is_sent(start, model, far, monkeypatch):
    monkeypatch.setenv("PRIVATE", "hunter2")
    (far.home / ".bashrc").write_text("echo Welcome; echo noise >&2")
    (folder := far.home / 'it\'s $(a) "b" `c` *é').mkdir()
    talk = await start(machines={"far": far.settings | {"folder": f"~/{folder.name}"}})
    odd = "'\"$(touch x)` \\n ! %s }; é\t"
    assert (await run(talk, model, f"cat <<'END'\n{odd}\nEND\npwd")).text == f"{odd}\n{folder}"
    variables = (await run(talk, model, "env")).text
    assert "SSH_CONNECTION" in variables and not re.search("hunter2|scripted-key|CODEWAVE_HOME", variables)
    assert "holds a key" in (await run(talk, model, "echo scripted-key-0123456789")).text


async def test_ctrl_b_a_live_log_a_watch_and_one_notice(talk, model, work):
    model.script(call("Bash", command=f"echo one; {waits_for('go', 'echo two; exit 4')}", machine="far"))
    turn = talk.agent.send("go")
    await until(lambda: any("one" in each.text for each in talk.seen(events.CallProgress)))
    assert talk.handle.background() and (await turn).status == "backgrounded"
    watched = await begin(talk, model, f"echo loss 0.1; {waits_for('never')}", notify_on=r"loss 0\.\d")
    await talk.noticed()
    (work / "go").touch()
    await talk.noticed(2)
    await talk.agent.when_idle()
    match, end = talk.records(Notice)
    assert (match.task.id, match.detail) == (watched.id, "loss 0.1")
    assert (end.task.machine, end.task.status, end.task.exit_code, end.detail) == (
        "far",
        "failed",
        4,
        "one\ntwo",
    )


async def test_esc_ends_the_whole_tree(talk, model, work):
    model.script(call("Bash", command=TREE, machine="far"))
    turn = talk.agent.send("go")
    pids = [await pid_of(work, name) for name in "abc"]
    talk.agent.cancel()
    assert (await turn).status == "cancelled"
    await until(lambda: not any(map(alive, pids)))
    await until(lambda: not any(task.running for task in talk.conversation.scope.own()))


async def test_what_a_command_leaves_running_is_a_task(talk, model, work):
    result = await run(talk, model, f"nohup bash -c 'echo late; {waits_for('left')}' & exit 0")
    (leftover,), pid = talk.tasks, await pid_of(work, "left")
    assert result.status == "ok" and leftover.id in result.text and leftover.leftover and leftover.running
    await talk.conversation.tasks.stop(leftover.id)
    assert talk.tasks[0].status == "killed" and not alive(pid)


async def test_a_lost_connection_is_no_failure_and_the_log_goes_on_from_the_same_byte(talk, model, far, work):
    task = await begin(
        talk, model, f"seq 50000; printf '\\303'; {waits_for('go')}; printf '\\251\\n'; seq 9; exit 5"
    )
    await until(lambda: Path(task.state.output_path).read_bytes().endswith(b"\303"))
    far.stop()
    await until(lambda: task.state.machine_state == "unreachable")
    (work / "go").touch()
    pid = await pid_of(work, "go")
    await until(lambda: not alive(pid))
    assert task.running
    far.start()
    assert (await end_of(task)).exit_code == 5 and ends_noticed(talk) == [task.id]
    lines = [*map(str, range(1, 50001)), "é", *"123456789"]
    assert Path(task.state.output_path).read_text().split() == lines


async def test_a_stop_that_cannot_be_delivered_stays_pending_and_says_so(talk, model, far, work, home):
    task = await begin(talk, model, waits_for("a"))
    model.script(call("Bash", command=waits_for("b"), machine="far"))
    turn = talk.agent.send("go")
    pids = [await pid_of(work, name) for name in "ab"]
    far.stop()
    with pytest.raises(StopPending, match="stop is pending"):
        await talk.conversation.tasks.stop(task.id)
    talk.agent.cancel()
    await turn
    await talk.agent.when_idle()
    assert "told to stop" in talk.records(ToolResult)[-1].text and all(map(alive, pids))
    for relay in relays_of(home):
        relay.kill()
    far.start()
    await talk.noticed(2)
    assert [(each.status, each.stopped_by) for each in talk.tasks] == [("killed", "user")] * 2
    assert not any(map(alive, pids))


async def test_a_flood_keeps_its_start_and_its_end_within_the_limit(start, model, far, work):
    talk = await start(machines={"far": far.settings}, tasks={"log_limit_mb": 0.1})
    task = await begin(talk, model, f"echo first; yes | head -c 30000000; echo last; {waits_for('go')}")
    await prints(task, "last")
    (there,) = far.home.glob(".codewave/jobs/*/log")
    await until(lambda: there.stat().st_blocks * 512 < 1e6, "the log there to be trimmed")
    log = Path(task.state.output_path).read_bytes()
    assert len(log) <= 100_000 and log.startswith(b"first\n") and b"CodeWave" in log and b"\0" not in log


async def test_a_services_port_is_forwarded_again_after_a_lost_connection(talk, model, far, work):
    def fetched():
        ports = task.state.ports if task.state.machine_state is None else ()
        return ports and urllib.request.urlopen(f"http://127.0.0.1:{ports[0]}/a", timeout=10).read()

    (work / "a").write_text("served")
    task = await begin(talk, model, f"{sys.executable} -m http.server --bind 127.0.0.1 0", service=True)
    assert await until(fetched) == b"served"
    ports = task.state.ports
    assert f"localhost:{ports[0]} here" in task.state.machine_note
    far.stop()
    await until(lambda: task.state.machine_state == "unreachable")
    far.start()
    assert await until(fetched) == b"served" and task.state.ports == ports
    await talk.conversation.tasks.stop(task.id)
    await until(lambda: socket.socket().connect_ex(("127.0.0.1", ports[0])), "the forward's end")


async def test_the_persons_command_and_ctrl_b(talk, work):
    await talk.request(RunOwnCommand("@far pwd"))
    waiting = asyncio.create_task(talk.request(RunOwnCommand(f"@far {waits_for('go')}")))
    await pid_of(work, "go")
    assert await talk.request(Background())
    await waiting
    (work / "go").touch()
    await talk.noticed()
    first, second = talk.records(UserCommand)
    assert (first.task.machine, first.output.strip()) == ("far", str(work))
    assert ends_noticed(talk) == [second.task.id]


@pytest.mark.parametrize("fault", ["unknown host key", "changed host key", "password"])
async def test_it_never_hangs_on_a_login_and_says_how_to_log_in_once(talk, model, far, work, fault):
    config, known = far.config.read_text(), far.known_hosts.read_text()
    if fault == "password":
        far.config.write_text(f"{config}PubkeyAuthentication no\nBatchMode no\n")
    else:
        other = f"[127.0.0.1]:{far.port} {far.config.with_name('user.pub').read_text()}"
        far.known_hosts.write_text(other * (fault == "changed host key"))
    result = await run(talk, model, "touch ran")
    assert result.status == "error" and not (work / "ran").exists() and far.logins == 0
    assert ("Permission denied" if fault == "password" else "Host key verification failed") in result.text
    broken = far.config.read_text()
    far.config.write_text(config)
    far.known_hosts.write_text(known)
    login = shlex.split(result.text.partition("log in once with: ")[2])
    await asyncio.to_thread(
        subprocess.run, login, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    far.config.write_text(f"{broken}PubkeyAuthentication no\n")
    assert (await run(talk, model, "echo in")).text == "in" and far.logins == 1


async def test_a_jump_host_works(start, model, far):
    far.config.write_text(
        f"Host inner\nProxyJump far\n{far.config.read_text().replace('Host far', 'Host far inner')}"
    )
    talk = await start(machines={"far": far.settings | {"ssh": "inner"}})
    assert (await run(talk, model, "echo in")).text == "in" and far.logins == 2


async def test_a_missing_folder_is_named_by_the_call_and_by_doctor(start, model, far, home, project):
    machines = {"far": far.settings, "bare": far.settings | {"folder": "nowhere"}}
    talk = await start(machines=machines)
    result = await run(talk, model, "true", "bare", run_in_background=True)
    assert result.status == "error" and f"{far.home}/nowhere does not exist" in result.text
    set_machines(home, **machines)
    report = (await codewave(project, "doctor")).stdout
    assert re.search(r"ok +@far +far answers", report) and re.search(
        r"FAIL +@bare .*nowhere does not exist", report
    )


async def test_output_to_dev_stderr_and_dev_stdout_loses_nothing(talk, model):
    command = "echo one; echo two >/dev/stderr; echo three | tee /dev/stdout; seq 100000 | tail -1"
    assert (await run(talk, model, command)).text.split() == ["one", "two", "three", "three", "100000"]


async def test_an_error_of_the_shell_there_is_no_part_of_the_log(talk, model, far):
    far.stand_in("head", 'mkdir ~/once 2>&- && echo "fork: retry" >&2; exec /usr/bin/head "$@"')
    assert (await run(talk, model, "echo whole")).text == "whole"


async def test_a_machine_on_which_nothing_could_be_stopped_runs_nothing(talk, model, far, work):
    shutil.copytree("/usr/bin", far.bin / "slim", symlinks=True, copy_function=os.symlink)
    (far.bin / "slim/ps").unlink()
    far.stand_in("bash", f'PATH={far.bin}/slim exec /bin/bash "$@"')
    assert "lacks ps" in (await run(talk, model, "touch ran")).text and not (work / "ran").exists()


async def test_a_stop_whose_answer_was_lost_still_counts_as_one(talk, model, far, work):
    task = await begin(talk, model, waits_for("a"))
    pid = await pid_of(work, "a")
    far.stop()
    with pytest.raises(StopPending):
        await talk.conversation.tasks.stop(task.id)
    delivery = f". {Path(link.__file__).with_name('remote.bash')}; end_tree {task.record.remote.key}"
    await asyncio.to_thread(subprocess.run, ["bash", "-c", delivery], env={**os.environ, "HOME": far.home})
    assert not alive(pid)
    far.start()
    assert ((await end_of(task)).status, task.state.stopped_by) == ("killed", "user")


async def test_a_stop_stays_pending_while_the_login_leads_to_another_host(talk, model, far, work):
    task = await begin(talk, model, waits_for("a"))
    pid = await pid_of(work, "a")
    (holder,) = far.home.glob(".codewave/jobs/*/holder")

    def move_to(text):
        holder.with_name("next").write_text(text)
        holder.with_name("next").replace(holder)

    at_home = holder.read_text()
    move_to(" ".join([*at_home.split()[:2], "another-boot", "login2\n"]))
    await until(lambda: "login2" in (task.state.machine_note or ""))
    task.stop("user")
    await until(lambda: "stop is pending" in (task.state.machine_note or ""))
    assert (await run(talk, model, "sleep 1; ls ~/.codewave/jobs/*/stop* 2>&-")).status == "error"
    assert task.running and alive(pid)
    move_to(at_home)
    assert (await end_of(task)).status == "killed" and not alive(pid)


async def test_the_id_of_a_group_that_has_emptied_is_no_longer_the_jobs(talk, model, far, work):
    await run(talk, model, f"setsid bash -c '{waits_for('left')}' &")
    pid, (group,) = await pid_of(work, "left"), far.home.glob(".codewave/jobs/*/group")
    await until(lambda: group.read_text() == "none\n")
    await talk.conversation.tasks.stop(talk.tasks[0].id)
    assert not alive(pid)
