"""Ports, CPU and memory of commands' process trees. It blocks, so call it in a thread."""

import contextlib
import os
import sys
import time
from collections.abc import Iterable

from codewave.records import BackgroundTask
from codewave.tasks.store import TaskRecord

Samples = dict[str, dict[str, object]]

_LISTENING = "0A"


class Sampler:
    """CPU is the share used since the sample before, or since the task's start."""

    def __init__(self) -> None:
        self._earlier: dict[str, tuple[float, float]] = {}

    def sample(self, records: Iterable[TaskRecord]) -> Samples:
        """The `BackgroundTask` fields of each running command, by its id."""
        live = [
            record for record in records if record.task.running and record.keeper_pid and not record.remote
        ]
        if not live:
            return {}
        import psutil

        children: dict[int, list[psutil.Process]] = {}
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                children.setdefault(process.ppid(), []).append(process)

        samples: Samples = {}
        for record in live:
            ports: set[int] = set()
            cpu, memory = 0.0, 0
            family = children.pop(record.keeper_pid or 0, [])
            for process in family:
                family.extend(children.pop(process.pid, ()))
                with contextlib.suppress(psutil.Error):
                    cpu += sum(process.cpu_times()[:4])
                    memory += process.memory_info().rss
                    if record.task.sandbox == "offline" and sys.platform == "linux":
                        ports.update(_private_ports(process.pid))
                        continue
                    sockets = process.net_connections("tcp")
                    ports.update(s.laddr[1] for s in sockets if s.laddr and s.status == psutil.CONN_LISTEN)
            share = self._cpu_percent(record.task, cpu)
            samples[record.task.id] = {
                "ports": tuple(sorted(ports)),
                "cpu_percent": share,
                "memory_bytes": memory,
            }
        return samples

    def sampled(self, records: list[TaskRecord]) -> list[BackgroundTask]:
        return with_samples((record.task for record in records), self.sample(records))

    def _cpu_percent(self, task: BackgroundTask, cpu: float) -> float:
        then, cpu_then = self._earlier.get(task.id, (task.start_time / 1000, 0.0))
        self._earlier[task.id] = (now := time.time(), cpu)
        return round(max(0.0, cpu - cpu_then) / max(now - then, 0.1) * 100, 1)


def _private_ports(pid: int) -> set[int]:
    """psutil sees only the sockets of its own network."""
    opened, ports = set(), set()
    with contextlib.suppress(OSError):
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):
                opened.add(os.readlink(f"/proc/{pid}/fd/{descriptor}"))
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/net/{table}") as rows:
            for row in map(str.split, rows):
                if row[3] == _LISTENING and f"socket:[{row[9]}]" in opened:
                    ports.add(int(row[1].rpartition(":")[2], 16))
    return ports


def with_samples(tasks: Iterable[BackgroundTask], samples: Samples) -> list[BackgroundTask]:
    return [task.model_copy(update=samples.get(task.id)) if task.running else task for task in tasks]
