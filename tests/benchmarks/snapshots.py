"""Snapshots of 5,000 and 50,000 files."""

import asyncio
import gc
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from codewave.files.snapshot_store import SnapshotStore
from codewave.files.snapshots import Snapshots
from tests.benchmarks.figures import Figure


def measure():
    gc.freeze()  # As a host does. Otherwise a pause is the collector's visit to all the other benchmarks.
    for count, limit in ((5_000, 50), (50_000, 600)):
        with tempfile.TemporaryDirectory() as scratch:
            root, store = Path(scratch, "project").resolve(), SnapshotStore(Path(scratch, "store"))
            files = _write_tree(root, count)
            snapshots = Snapshots(root, store)
            first, stall = asyncio.run(_beside_a_loop(snapshots.take))
            yield Figure(f"The first of {count:,} files", first, "ms")
            yield Figure("Longest pause of the event loop meanwhile", stall, "ms", 50)
            times = []
            for number in range(9):
                files[number].write_text("changed\n")
                (root / f"new{number}.py").write_text(f"{number}\n")
                times.append(_timed(snapshots.take))
            yield Figure("A later one, with a changed and a new file", statistics.median(times), "ms", limit)
            store.close()
            yield Figure("The next session's first", _timed(Snapshots(root, store).take), "ms")
            store.close()


def _write_tree(root, count):
    files = [root / f"package{n // 500}" / f"part{n // 20}" / f"module{n}.py" for n in range(count)]
    for number, file in enumerate(files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"value = {number}\n" * 100)
    (root / ".gitignore").write_text("*.pyc\nbuild/\n")
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    return files


def _timed(work):
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


async def _beside_a_loop(work):
    """The loop is what serves requests and keys."""
    working, longest = asyncio.ensure_future(asyncio.to_thread(_timed, work)), 0
    while not working.done():
        began = time.perf_counter()
        await asyncio.sleep(0.001)
        longest = max(longest, time.perf_counter() - began)
    return working.result(), longest * 1000
