"""What must be true after the soak. Each check yields its faults."""

import collections
import contextlib
import os
import re
from pathlib import Path
from typing import NamedTuple

import psutil

from codewave import Workspace
from codewave.agent.notes import Notes
from codewave.errors import CodeWaveError
from codewave.records import ENDED
from tests.benchmarks.stage import log_of, task_records
from tests.soak.model import ENDLESS, RAN
from tests.support.agents import notices_in
from tests.support.model_server import say
from tests.support.waiting import wait_until

# The pool of idle connections to the model varies, and so does what the allocator keeps.
SPARE_DESCRIPTORS = 12
SPARE_BYTES = 25_000_000
BYTES_PER_STORED_BYTE = 4


class Rest(NamedTuple):
    """The app and its host while nothing runs. `stored` counts the open sessions' logs and task records."""

    memory: int
    descriptors: int
    stored: int

    @classmethod
    def of(cls, *processes):
        paths = (file.path for process in processes for file in process.open_files())
        logs = [Path(path) for path in paths if path.endswith("session.jsonl")]
        files = [*logs, *(record for log in logs for record in log.parent.glob("tasks/*.json"))]
        memory = sum(process.memory_info().rss for process in processes)
        return cls(memory, sum(process.num_fds() for process in processes), sum(map(_size, files)))


def _size(path):
    """An attached command's record is removed just after its end."""
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_size
    return 0


def creep(first, last):
    if last.descriptors > first.descriptors + SPARE_DESCRIPTORS:
        yield f"file descriptors crept from {first.descriptors} to {last.descriptors}"
    allowed = SPARE_BYTES + BYTES_PER_STORED_BYTE * (last.stored - first.stored)
    if (grown := last.memory - first.memory) > allowed:
        yield f"memory crept by {grown / 1e6:.0f} MB, where {allowed / 1e6:.0f} MB are allowed"


def our_processes(stage):
    """Orphans fall to this process on Linux. Elsewhere their environment gives them away."""
    marked = (
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get("CODEWAVE_HOME") == str(stage.home)
    )
    return [p for p in {*psutil.Process().children(recursive=True), *marked} if p.pid != os.getpid()]


def command_line(process):
    """Empty once the process has ended."""
    with contextlib.suppress(psutil.Error):
        if process.is_running():
            return process.cmdline()
    return []


def strays(find):
    """Waits for the processes that `find` gives to end, and ends those that do not."""
    with contextlib.suppress(AssertionError):
        wait_until(lambda: not any(map(command_line, find())))
    for process in filter(command_line, find()):
        yield f"stray process {process.pid}: {' '.join(command_line(process))[:100]}"
        with contextlib.suppress(psutil.Error):
            process.kill()


async def sessions_and_notices(stage):
    """Resumes each session, and compares what its next request tells the model with what happened."""
    stage.model.policy = lambda _request: say("Closed.")
    for session in stage.sessions():
        stage.model.requests.clear()
        try:
            async with Workspace.open(stage.project) as workspace:
                handle = await workspace.create_agent(resume=session.name)
                handle.agent.send("Close.")
                outcome = await handle.when_finished()
        except CodeWaveError as error:
            yield f"session {session.name} does not open: {error}"
            continue
        if outcome.status != "completed":
            yield f"session {session.name} cannot go on: {outcome.reason}"
            continue
        for fault in _notice_faults(session, stage.model.requests[-1]):
            yield f"session {session.name}: {fault}"


def logged_prompts(*sessions):
    texts = (entry["text"] for s in sessions for entry in log_of(s) if entry["kind"] == "user")
    return _numbers(texts)


def unsent_prompts(session):
    sent = (entry["text"] for entry in log_of(session) if entry["kind"] == "user")
    return _numbers(Notes.read(session).still_unsent(enumerate(sent, 1)))


def _numbers(texts):
    return collections.Counter(int(n) for text in texts for n in re.findall(r"please \w+ (\d+)", text))


def lost_prompts(stage, asked):
    """What reached the model was sent, so no kill may lose it. No other prompt may be there twice either."""
    logged = logged_prompts(*stage.sessions())
    for number in sorted({*asked, *logged}):
        if logged[number] != 1:
            yield f"prompt {number} is in the logs {logged[number]} times"


def offered_again(session):
    """For a session whose host was killed."""
    for number in unsent_prompts(session) & logged_prompts(session):
        yield f"prompt {number} was sent, and is offered again"


def runs(project, number):
    return len(list(project.glob(f"{RAN}{number}.*")))


def approvals(project, allowed):
    """`allowed` says for each question's number whether anybody allowed it."""
    for number, is_allowed in allowed.items():
        if (times := runs(project, number)) != is_allowed:
            answer = "allowed" if is_allowed else "never allowed"
            yield f"the call of prompt {number} was {answer}, and ran {times} times"


def host_errors(home):
    if (log := home / "host-errors.log").exists() and (text := log.read_text(errors="replace")):
        yield f"a host reported an error:\n{text[:4000]}"


def endless_commands(processes):
    return [process for process in processes if command_line(process) == ENDLESS]


def _notice_faults(session, request):
    log = log_of(session)
    results = [entry for entry in log if entry["kind"] == "result"]
    due = {
        (record["task"]["id"], event)
        for record in task_records(session)
        if record["owner"] == "main" and record["background"] and not record["task"]["leftover"]
        for event in (ENDED, *(news["event"] for news in record["news"]))
    }
    # A task that the model was promised news of is due even if its record is gone.
    promises = (result["text"] for result in results if result["status"] == "background")
    due |= {(task_id, ENDED) for text in promises for task_id in re.findall(r"(?m)^task_id: (\w+)", text)}
    logged = collections.Counter((e["task"]["id"], e["event"]) for e in log if e["kind"] == "notice")
    in_results = {tuple(key) for result in results for key in result["heard"]}
    told = collections.Counter(
        (notice["task-id"], notice["status"] != "running") for notice in notices_in(request.said("user"))
    )
    for key in sorted(due | set(logged)):
        task_id, event = key
        times = told[task_id, event == ENDED]
        if key not in due:
            yield f"the notice {key} is of no background task"
        elif logged[key] > 1 or times > 1:
            yield f"doubled notice {key}: logged {logged[key]} times, told {times} times"
        elif not logged[key] or not (times or key in in_results):
            yield f"lost notice {key}: logged {logged[key]} times, told {times} times"
