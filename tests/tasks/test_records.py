"""Logs and records on disk: their cap, their truth after a crash, and their pruning."""

import itertools
import json
import os
import time
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from codewave.agent.catalog import reported_tasks
from codewave.base.redaction import StreamRedactor
from codewave.config import TaskSettings
from codewave.tasks.keeper.capped_log import CappedLog
from codewave.tasks.keeper.watch import Lines
from codewave.tasks.log import LogReader
from codewave.tasks.pruning import prune
from codewave.tasks.store import read_record
from tests.support.agents import opened
from tests.support.model_server import call
from tests.support.tasks import supervised


def in_pieces(data, cuts):
    places = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return [data[start:end] for start, end in itertools.pairwise(places)]


async def test_a_capped_log_keeps_its_beginning_and_its_latest_output(home, project):
    async with supervised(home / "s", project, log_limit=100_000) as tasks:
        task = await tasks.start("seq 1000000")
        await task.ended()
    log = Path(task.state.output_path).read_text()
    assert task.state.status == "completed" and len(log) <= 100_000
    assert log.startswith("1\n2\n") and log.endswith("\n999999\n1000000\n") and log.count("dropped") == 1


def test_a_reader_that_keeps_up_misses_nothing_and_one_behind_is_told(tmp_path):
    log, reader, read = CappedLog(str(tmp_path / "log"), 2000), LogReader(tmp_path / "log", 2000), b""
    lines = [b"line %d\n" % number for number in range(2000)]
    for line in lines:
        log.write(line)
        read += reader.read()
    log.close()
    assert read == b"".join(lines)
    assert b"".join(iter(LogReader(tmp_path / "log", 2000).read, b"")) == (tmp_path / "log").read_bytes()


@given(st.lists(st.integers(0, 100)))
def test_lines_are_the_same_however_they_are_cut(cuts):
    lines = Lines()
    found = [
        line for piece in in_pieces("a\x1b[1mé\r\n1%\r2%\nrest".encode(), cuts) for line in lines.feed(piece)
    ]
    assert (found, lines.unfinished()) == (["aé", "1%", "2%"], ["rest"])


@given(st.lists(st.integers(0, 100)))
def test_a_key_is_redacted_however_it_is_cut(cuts):
    redactor = StreamRedactor(["sk-sk-0123456789"])
    passed = b"".join(map(redactor.feed, in_pieces(b"a sk-sk-sk-0123456789 b sk-", cuts))) + redactor.flush()
    assert passed == b"a sk-[redacted key] b sk-"


async def test_a_record_that_nobody_holds_is_lost_and_its_process_ids_are_not_used(home, project):
    async with supervised(home / "s", project) as tasks:
        task = await tasks.start("sleep 300")
        path = Path(f"{task.record.stem}.json")
        as_at_a_power_cut = {**json.loads(path.read_text()), "keeperPid": os.getpid()}
    path.write_text(json.dumps(as_at_a_power_cut))
    path.with_suffix(".lock").touch()
    (path.parent / "damaged.json").write_text("{")
    async with supervised(home / "s", project) as tasks:
        await tasks.source.stop(task.id)
        (lost,) = tasks.source.current()
    assert lost.status == "failed" and "lost" in lost.reason
    assert read_record(path).task == lost


async def test_a_kept_task_is_stoppable_again_and_can_be_unkept(home, project):
    async with supervised(home / "s", project) as tasks:
        first, second = [await tasks.start("sleep 300") for _ in range(2)]
        await tasks.source.keep_all()
    async with supervised(home / "s", project) as tasks:
        await tasks.source.stop(first.id)
        await tasks.source.set_keep(second.id, False)
    assert [task.stopped_by for task in tasks.source.current()] == ["user", "app"]


async def test_pruning_spares_what_runs_or_was_not_reported(model, project):
    async with opened(project) as talk:
        for options in ({"command": "seq 100000"}, {"command": "true"}, {"command": "sleep 300"}):
            model.script(call("Bash", run_in_background=True, **options))
            await talk.agent.send("go")
            if options["command"] != "sleep 300":
                await talk.handle.when_finished()
        model.script(call("Bash", command="sleep 300", keep=True))
        await talk.agent.send("go")
        logs, sessions = [Path(task.output_path) for task in talk.tasks], talk.workspace.folders.sessions

        def left_after_pruning(**settings):
            prune(sessions, TaskSettings(**settings), reported_tasks, lambda: False)
            return [log.exists() for log in logs]

        assert left_after_pruning(prune_after_days=0) == [True] * 4
    try:
        assert left_after_pruning() == [True] * 4
        assert left_after_pruning(prune_above_mb=0.1) == [False, True, True, True]
        for path in logs[0].parent.iterdir():
            os.utime(path, (0, time.time() - 15 * 86_400))
        assert left_after_pruning() == [False, False, True, True]
    finally:
        async with opened(project, **{"continue": True}) as talk:
            await talk.conversation.tasks.stop(logs[3].stem)
