"""Print mode, as a script runs it."""

import collections
import json
import os
import resource
import signal
import subprocess
import sys
import threading

import pytest

from tests.support.agents import field, notices_in, waits_for
from tests.support.model_server import call, calls, fail, raw, say
from tests.support.terminal import PROGRAM, Terminal
from tests.support.waiting import PATIENCE, alive, number_in, wait_until

BYPASS = ("--permission-mode", "bypass")


@pytest.fixture
def launch(project):
    started = []

    def launch(*arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE):
        argv = [PROGRAM, *arguments]
        started.append(
            subprocess.Popen(argv, cwd=project, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE)
        )
        return started[-1]

    yield launch
    for process in started:
        process.kill()
        process.wait()


def finish(process, piped=None):
    stdout, stderr = process.communicate(piped, PATIENCE * 2)
    assert b"Traceback" not in stderr
    return process.returncode, (stdout or b"").decode(), stderr.decode()


def pid_of(project, name):
    return wait_until(lambda: number_in(project / f"{name}.pid"), name)


def test_it_waits_for_a_slow_answer_to_the_last_notice_but_not_for_servers(launch, model, project):
    gate = threading.Event()
    job = ("Bash", {"command": waits_for("job"), "run_in_background": True})
    service = ("Bash", {"command": waits_for("service"), "service": True})
    leftover = ("Bash", {"command": "sleep 300 & echo $! > leftover.pid"})
    model.script(calls(job, service, leftover), say("Started."), say(["It ", "passed."]).held(gate, after=1))
    process = launch("-p", "Summarise", *BYPASS, stdin=subprocess.PIPE)
    process.stdin.write("\ufeffpiped é\r\n".encode())
    process.stdin.close()
    process.stdin = None
    wait_until(lambda: len(model.requests) == 2)
    pids = [pid_of(project, name) for name in ("service", "leftover")]
    (project / "job").touch()
    wait_until(lambda: len(model.requests) == 3)
    assert process.poll() is None
    gate.set()
    assert finish(process) == (0, "It passed.\n", "")
    assert model.requests[0].fresh == "Summarise\n\npiped é\n" and not any(map(alive, pids))


@pytest.mark.parametrize(("count", "wire"), [(3, "anthropic"), (50, "openai")])
def test_each_background_subagent_gives_the_main_agent_one_notice(launch, model, home, count, wire):
    (home / "config.toml").write_text("max_subagents = 50")
    together = threading.Event()
    starts = [
        ("Agent", {"description": "d", "prompt": f"sub {n}", "run_in_background": True}) for n in range(count)
    ]
    model.script(calls(*starts))
    model.policy = lambda r: say("Seen.") if "Agent" in r.tools else say(f"answer {r.fresh}").held(together)
    process = launch("-p", "main", "--model", f"{wire}:scripted", "--output-format", "json")
    wait_until(lambda: len(model.requests) == count + 2)
    together.set()
    code, stdout, _ = finish(process)
    result, last = json.loads(stdout), model.requests[-1]
    ids = [field(text, "task_id") for text in last.results]
    assert (code, result["answer"], result["error"], result["denials"]) == (0, "Seen.", None, [])
    assert [(task["id"], task["status"]) for task in result["tasks"]] == [(id, "completed") for id in ids]
    assert collections.Counter(
        notice["task-id"] for notice in notices_in(last.said("user"))
    ) == dict.fromkeys(ids, 1)
    subagents = sorted(request.said("user") for request in model.requests if "Agent" not in request.tools)
    assert subagents == sorted(f"sub {n}" for n in range(count))
    assert result["usage"]["outputTokens"] == 5 * len(model.requests)


def test_a_call_that_would_ask_is_denied_and_every_event_is_a_line(launch, model, project):
    model.script(
        calls(("Bash", {"command": "touch x"}), ("Bash", {"command": "true", "run_in_background": True}))
    )
    code, stdout, stderr = finish(launch("-p", "go", "--output-format", "stream-json"))
    lines = [json.loads(line) for line in stdout.splitlines()]
    assert (code, lines[0]["type"], lines[-1]["type"]) == (3, "session", "result")
    assert {"prompt", "text", "reply", "tool_result", "denial", "task", "notice"} <= {
        line["type"] for line in lines
    }
    assert [denial["subject"] for denial in lines[-1]["denials"]] == ["touch x"] and "--allow" in stderr
    assert "nobody" in model.requests[1].results[0] and not (project / "x").exists()


@pytest.mark.parametrize(
    ("flags", "second", "sent", "code"),
    [
        ((), raw({"error": {"message": "broke mid-stream"}}), None, 1),
        (("--max-turns", "1"), None, None, 124),
        (("--max-cost", "0.1", "--model", "openai:gpt-4o"), None, None, 124),
        ((), say("Waiting."), signal.SIGINT, 130),
        ((), say("Half").held(threading.Event(), after=1), signal.SIGTERM, 143),
    ],
    ids=["model", "turns", "cost", "SIGINT", "SIGTERM"],
)
def test_an_early_end_stops_the_tasks_and_can_be_continued(
    launch, model, project, home, flags, second, sent, code
):
    (home / "config.toml").write_text("[retry]\nlimit = 0")
    job = ("Bash", {"command": waits_for("job"), "run_in_background": True})
    began = ("Bash", {"command": "until [ -s job.pid ]; do sleep 0.01; done"})
    model.script(calls(job, began, usage=(50_000, 1)), *filter(None, [second]))
    process = launch("-p", "first", *BYPASS, "--output-format", "json", *flags)
    pid = pid_of(project, "job")
    if sent:
        wait_until(lambda: len(model.requests) == 2)
        process.send_signal(sent)
    ended, stdout, stderr = finish(process)
    result = json.loads(stdout)
    assert (ended, result["exitCode"], result["tasks"][0]["status"]) == (code, code, "killed")
    assert result["error"] in stderr and not alive(pid)
    assert finish(launch("-p", "again", "--resume", result["sessionId"]))[:2] == (0, "Noted.\n")
    assert len(notices_in(model.requests[-1].said("user"))) == 1


def test_the_time_limit_ends_a_run_that_would_never_end(launch, model):
    model.policy = lambda _request: say("never").held(threading.Event())
    code, stdout, stderr = finish(launch("-p", "go", "--max-time", "0.5"))
    assert (code, stdout, "time limit" in stderr) == (124, "", True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-p"], "no prompt"),
        (["-p", "/nonsense"], "no command /nonsense"),
        (["-p", "/theme"], "only in the terminal app"),
        (["-p", "x", "--max-turns", "0"], "max_turns"),
        (["-p", "x", "--model", "gpt"], "provider:name"),
        (["-p", "x", "--resume", "nope"], "not found"),
        (["-p", "x", "missing-folder"], "not a folder"),
        (["--output-format", "json"], "print mode"),
        (["--nonsense"], "unrecognized"),
    ],
)
def test_wrong_usage_is_named(launch, model, arguments, words):
    code, stdout, stderr = finish(launch(*arguments))
    assert (code, stdout, words in stderr, model.requests) == (2, "", True, [])


@pytest.mark.parametrize("encoding", ["utf-16", "gbk"])
def test_piped_text_may_be_in_another_encoding(launch, model, encoding):
    text = "请始终使用中文回答，并且在提交之前运行所有的测试。" * 3
    code, _, stderr = finish(launch("-p", "go", stdin=subprocess.PIPE), text.encode(encoding))
    assert (code, model.requests[0].fresh, "not UTF-8" in stderr) == (0, f"go\n\n{text}", encoding == "gbk")


def test_a_silent_stdin_and_a_closed_stdout_are_no_trouble(launch, model):
    (silent, never_written), (closed, unread) = os.pipe(), os.pipe()
    os.close(closed)
    code, _, stderr = finish(launch("-p", "go", stdin=silent, stdout=unread))
    for descriptor in (silent, never_written, unread):
        os.close(descriptor)
    assert (code, "Nothing came on stdin" in stderr, len(model.requests)) == (1, True, 1)


def test_a_terminal_sees_progress_and_no_escape_sequence_of_the_model(model, project):
    model.script(call("Bash", command="echo hi"), fail(500, "busy"), say("Done\x1b]0;owned\x07."))
    with Terminal("-p", "go", cwd=project) as terminal:
        assert terminal.exit_code() == 0
        terminal.sees("● Bash echo hi", "Retry 1 of", "Done.")
    assert b"\x1b" not in terminal.raw


def test_after_kill_9_no_command_lives_on_and_the_session_tells_the_truth(launch, model, project):
    job = (
        "Bash",
        {"command": f"(setsid sh -c '{waits_for('job')}' &); sleep 300", "run_in_background": True},
    )
    model.script(calls(job, ("Bash", {"command": waits_for("attached")})))
    process = launch("-p", "first", *BYPASS)
    pids = [pid_of(project, name) for name in ("job", "attached")]
    process.kill()
    wait_until(lambda: not any(map(alive, pids)))
    for _ in range(2):
        assert finish(launch("-p", "again", "--continue"))[0] == 0
    assert model.requests[-1].results[1].startswith("Interrupted")
    assert [notice["status"] for notice in notices_in(model.requests[-1].said("user"))] == ["killed"]


def test_on_a_disk_with_no_room_it_says_so_and_keeps_working(model, project):
    model.script(call("Bash", command="echo still here"))
    argv = ["sh", "-c", 'trap "" XFSZ; ulimit -f 0; TMPDIR=/dev/null exec "$0" -p go', PROGRAM]
    done = subprocess.run(argv, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, done.stdout, model.requests[-1].results) == (0, "Noted.\n", ["still here"])
    assert done.stderr.count("Cannot save this conversation") == 1
    assert "are not saved" in done.stderr.splitlines()[-1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_reply_that_came_on_a_full_disk_is_saved_once_there_is_room(launch, model, project, home):
    gate = threading.Event()
    model.script(call("Bash", command=waits_for("job"), run_in_background=True), say("Precious.").held(gate))
    process = launch("-p", "first", *BYPASS)
    wait_until(lambda: len(model.requests) == 2)
    (log,) = home.glob("projects/*/*/session.jsonl")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (log.stat().st_size + 10, limits[1]))
    gate.set()
    assert any(b"Cannot save this conversation" in line for line in process.stderr)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limits)
    wait_until(lambda: b"Precious." in log.read_bytes())
    process.kill()
    process.wait()
    assert finish(launch("-p", "again", "--continue"))[0] == 0
    assert "Precious." in model.requests[-1].said("assistant")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_slow_command_in_a_pipeline_is_waited_for(model, project):
    # It speaks well after the wait for a silent stdin would have ended.
    argv = ["sh", "-c", '(sleep 5; echo 3 failed) | "$0" -p Explain', PROGRAM]
    done = subprocess.run(argv, cwd=project, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.stderr, model.requests[0].said("user").split()) == ("", ["Explain", "3", "failed"])


def test_an_answer_that_the_output_limit_cut_says_so(launch, model):
    model.script(say("Half", truncated=True))
    code, stdout, stderr = finish(launch("-p", "Go"))
    assert (code, stdout) == (0, "Half\n") and "cut off" in stderr


@pytest.mark.parametrize("line", ["!touch made", " /cost", "/etc/hosts is long"])
def test_what_only_looks_like_a_command_is_text(launch, model, line):
    assert (finish(launch("-p", line)), model.requests[0].fresh) == ((0, "Noted.\n", ""), line)


@pytest.mark.parametrize("output_format", ["text", "json", "stream-json"])
def test_what_a_command_says_is_the_answer(launch, model, output_format):
    code, stdout, stderr = finish(launch("-p", "/mode", "--output-format", output_format))
    answer = stdout[:-1] if output_format == "text" else json.loads(stdout.splitlines()[-1])["answer"]
    assert (code, answer, stderr, model.requests) == (0, "The mode is default.", "", [])


def test_piped_text_is_no_command(launch, model):
    assert finish(launch("-p", stdin=subprocess.PIPE), b"/cost")[:2] == (0, "Noted.\n")
    assert model.requests[0].fresh == "/cost"
