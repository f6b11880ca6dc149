"""Commands on an SSH machine, and Slurm jobs."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from codewave.records import Notice
from tests.benchmarks.figures import Figure
from tests.machines.servers import Cluster, Sshd
from tests.machines.talking import run
from tests.support.agents import opened
from tests.support.model_server import ModelServer, calls

_ROOT = Path(__file__).parents[2]
_RUNS, _JOBS = 30, 200


def measure():
    """In a process of its own, which has the namespaces that the servers need."""
    words = [_ROOT / "tests/machines/apart.sh", sys.executable, "-m", __name__]
    printed = subprocess.run(words, cwd=_ROOT, stdout=subprocess.PIPE, check=True).stdout
    yield from (Figure(*fields) for fields in json.loads(printed))


async def _trivial(model, project, far):
    """Plain `ssh` has a warm connection too."""
    plain = [
        "ssh",
        "-F",
        far.config,
        "-S",
        project / "plain",
        "-oControlMaster=auto",
        "-oControlPersist=60",
        "far",
        "true",
    ]

    def time_plain():
        began = time.perf_counter()
        subprocess.run(
            plain, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True
        )
        return time.perf_counter() - began

    async with opened(project, machines={"far": far.settings}) as talk:
        pairs = [
            (await run(talk, model, "true"), await asyncio.to_thread(time_plain)) for _ in range(_RUNS + 1)
        ]
    assert {result.status for result, _ in pairs} == {"ok"}
    ours, theirs = (
        statistics.median(r.seconds for r, _ in pairs[1:]),
        statistics.median(t for _, t in pairs[1:]),
    )
    return Figure(
        "A trivial one, against plain `ssh`",
        ours / theirs,
        "x",
        3,
        basis=f"{ours * 1000:.0f} against {theirs * 1000:.0f} ms",
    )


async def _jobs(model, project, far, commands):
    """The tasks that were noticed, the status calls, and the seconds until the last notice."""
    (counted := far.home / "status calls").write_text("")
    for name in ("squeue", "sacct"):
        far.stand_in(name, f'echo >> "{counted}"; exec /usr/bin/{name} "$@"')
    model.script(
        calls(
            *(("Bash", {"command": each, "machine": "far", "run_in_background": True}) for each in commands)
        )
    )
    async with opened(project, machines={"far": far.settings | {"slurm": []}}) as talk:
        began = time.monotonic()
        await talk.agent.send("go")
        await talk.handle.when_finished()
        noticed = [notice.task for notice in talk.records(Notice)]
        assert len({task.id for task in noticed if task.status == "completed"}) == len(commands)
        return len(noticed), counted.read_text().count("\n"), time.monotonic() - began


async def _figures(folder):
    (project := folder / "project").mkdir()
    with ModelServer() as model, Cluster(folder) as cluster:
        os.environ.update(CODEWAVE_HOME=str(folder / "home"), HOME=str(folder), CODEWAVE_BASE_URL=model.url)
        os.environ.update(CODEWAVE_MODEL="openai:scripted", CODEWAVE_API_KEY="scripted-key-0123456789")
        (far := Sshd(folder / "far", cluster.conf)).start()
        trivial = await _trivial(model, project, far)
        notices, for_many, seconds = await _jobs(model, project, far, ["true"] * _JOBS)
        _, for_one, _ = await _jobs(model, project, far, [f"sleep {seconds:.1f}"])
        far.stop()
    return [
        trivial,
        Figure(f"Notices for {_JOBS} jobs", notices, "", _JOBS, "exactly"),
        Figure(
            "Their status calls, against one job's", for_many, "", for_one, basis=f"each in {seconds:.0f} s"
        ),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(asyncio.run(_figures(Path(scratch)))))
