"""Finds and signals every process that a command started, however it tried to get away."""

import contextlib
import os
import signal
import sys
from collections.abc import Collection

MARKER = "CODEWAVE_TASK"
HAS_SUBREAPER = sys.platform == "linux"
LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")

_PR_SET_CHILD_SUBREAPER = 36
_NOT_READING = (b"nanosleep", b"do_wait", b"pipe_read")


def adopt_orphans() -> None:
    """Makes daemonised descendants children of this process instead of init."""
    if HAS_SUBREAPER:
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def reap() -> tuple[dict[int, int], bool]:
    """The wait statuses of children that have exited, and whether any child is left."""
    statuses: dict[int, int] = {}
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return statuses, False
        if pid == 0:
            return statuses, True
        statuses[pid] = status


def send(
    signals: Collection[int], marker: str, sparing: Collection[int] = (), but: int | None = None
) -> None:
    """Signals all descendants of this process, except `but` and those in the subtrees of `sparing`."""
    if not HAS_SUBREAPER:
        for pid in marked(marker):
            with contextlib.suppress(OSError):
                for number in signals:
                    os.kill(pid, number)
        return
    for pid, seen in _descendants(sparing).items():
        if pid != but:
            with contextlib.suppress(OSError):
                _send_unless_reused(pid, seen, signals)


def size() -> int:
    """How many descendants this process has. Only for Linux."""
    return len(_descendants(()))


def birth(pid: int) -> str | None:
    """Tells a process from any other that has or had its id. None where the system does not say."""
    with contextlib.suppress(OSError):
        if seen := _parent_and_birth(pid):
            return f"{_read('/proc/sys/kernel/random/boot_id').decode().strip()}:{seen[1]}"
    return None


def has_died(pid: int) -> bool:
    """False also where the system does not say."""
    try:
        return _read(f"/proc/{pid}/stat").rpartition(b")")[2].startswith((b" Z", b" X"))
    except OSError:
        return os.path.exists("/proc/self/stat")


def may_be_reading(but: int | None) -> bool:
    """False only where the kernel shows that each descendant sleeps or waits for another."""
    try:
        waits = [_read(f"/proc/{pid}/wchan") for pid in _descendants(()) if pid != but]
    except OSError:
        return True
    return not waits or not all(any(word in wait for word in _NOT_READING) for wait in waits)


def _descendants(sparing: Collection[int]) -> dict[int, tuple[int, int] | None]:
    found = {pid: _parent_and_birth(pid) for pid in _candidates()}
    parents = {pid: seen[0] for pid, seen in found.items() if seen and pid not in sparing}
    return {pid: found[pid] for pid in _below([os.getpid()], parents)}


def _candidates() -> list[int]:
    """Not every kernel lists children, but a look at each process of a busy machine would delay a stop."""
    if not LISTS_CHILDREN:
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    family = [os.getpid()]
    for pid in family:
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task"):
                with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{thread}/children", "rb") as file:
                    family += map(int, file.read().split())
    return family[1:]


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read(2048)


def marked(marker: str) -> list[int]:
    """Without a subreaper: this process's descendants, and whatever carries the marker in its environment."""
    import subprocess  # At the top, it would be a third of a tether's start.

    argv = ["/bin/ps", "axeww", "-o", "pid=,ppid=,stat=,command="]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, env={}) as listing:
        rows = [line.split() for line in listing.communicate()[0].split(b"\n")]
    rows = [row for row in rows if row[3:] and row[0].isdigit() and not row[2].startswith(b"Z")]
    parents = {int(row[0]): int(row[1]) for row in rows if int(row[0]) != listing.pid}
    carriers = [int(row[0]) for row in rows if f"{MARKER}={marker}".encode() in row]
    return list({*carriers, *_below([os.getpid(), *carriers], parents)})


def _below(roots: list[int], parents: dict[int, int]) -> list[int]:
    """Parents come first, so that a shell is stopped before it can go on to its next command."""
    children: dict[int, list[int]] = {}
    for pid, parent in parents.items():
        children.setdefault(parent, []).append(pid)
    order = list(roots)
    for pid in order:
        order.extend(children.pop(pid, ()))
    return order[len(roots) :]


def _parent_and_birth(pid: int | str) -> tuple[int, int] | None:
    try:
        fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
        return int(fields[1]), int(fields[19])
    except (OSError, IndexError):
        return None


def _send_unless_reused(pid: int, seen: tuple[int, int] | None, signals: Collection[int]) -> None:
    # An open /proc folder names one process for good, even once its id is given to another.
    process = os.open(f"/proc/{pid}", os.O_RDONLY)
    try:
        now = _parent_and_birth(pid)
        if seen and now and now[1] == seen[1]:
            for number in signals:
                try:
                    signal.pidfd_send_signal(process, number)
                except ProcessLookupError:
                    return
                except (OSError, AttributeError):  # old kernels, sandboxes and some Python builds lack it
                    os.kill(pid, number)
    finally:
        os.close(process)
