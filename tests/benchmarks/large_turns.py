"""Very many calls in one reply, and a very large edit."""

import time

from tests.benchmarks.desk import seated
from tests.benchmarks.figures import Figure, ratio
from tests.benchmarks.stage import NO_COMPACTION, log_of, staged
from tests.support.model_server import call, calls

_FEW, _MANY = 200, 2000
_LINES = 300_000
_PATIENCE = 120


def measure():
    few, many = _reading(_FEW), _reading(_MANY)
    yield Figure(f"{_MANY:,} `Read` calls in one reply", many, "s", 5)
    yield ratio(f"Time for each, against {_FEW} in one reply", few / _FEW, many / _MANY, 1.5)
    yield from _editing()


def _reading(count):
    with staged(NO_COMPACTION) as stage:
        for number in range(count):
            (stage.project / f"{number}.txt").write_text(f"{number}\n")
        reply = calls(*(("Read", {"file_path": f"{number}.txt"}) for number in range(count)))
        with seated(stage) as desk:
            return _turn(desk, reply, count)


def _editing():
    with staged(NO_COMPACTION) as stage, seated(stage) as desk:
        file, log = stage.project / "rows.txt", stage.sessions()[0] / "session.jsonl"
        file.write_text("".join(f"{n:06} is the old value of this long row\n" for n in range(_LINES)))
        before = log.stat().st_size
        edit = call("Edit", file_path=file.name, old_string="old", new_string="new", replace_all=True)
        seconds = _turn(desk, edit, 1)
        yield Figure(f"An edit to every line of {file.stat().st_size / 1e6:.0f} MB", seconds, "s")
        yield Figure("What it adds to the session's log", (log.stat().st_size - before) / 1e6, "MB", 0.3)


def _turn(desk, reply, count):
    began = time.perf_counter()
    desk.turn(reply, patience=_PATIENCE)
    seconds = time.perf_counter() - began
    results = [entry for entry in log_of(desk.stage.sessions()[0]) if entry["kind"] == "result"]
    assert [result["status"] for result in results] == ["ok"] * count
    return seconds
