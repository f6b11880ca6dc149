"""Holds one command from its start until its last process is gone.

The app that owns the task holds the other end of `channel`; when that closes, the app is dead.
"""

import contextlib
import functools
import json
import os
import signal
import socket
import time
from typing import Any

from codewave.base.confinement import Confinement
from codewave.tasks.keeper import tree
from codewave.tasks.keeper.files import MEND_SECONDS
from codewave.tasks.keeper.held import HeldTask
from codewave.tasks.keeper.loop import Loop, Outbox
from codewave.tasks.keeper.peer import Message, Peer
from codewave.tasks.keeper.shell import Shell, widen_if_full
from codewave.tasks.keeper.state import MAX_STATE_BYTES, changes

SECONDS_UNTIL_SIGKILL = 1.0

_SECONDS_UNTIL_GIVING_UP = 5.0
# A process substitution or a pipeline's last words may trail the shell by a moment.
_STRAGGLER_SECONDS = 0.1
_PROGRESS_SECONDS = 0.05
_READ_BYTES, _READS_TO_DRAIN = 1 << 18, 32
_SANDBOX_PROCESSES = 2  # bubblewrap and the init
_COULD_NOT_START = 127 << 8  # as a wait status


class Keeper:
    def __init__(self, channel: socket.socket) -> None:
        self._loop = Loop()
        self._owner: Peer | None = Peer(self._loop, channel, self._obey, self._drop)
        self._peers = [self._owner]
        self._state = bytearray()
        self._shell_status: int | None = None
        self._stopping_since: float | None = None
        self._stopped_by: str | None = None
        self._started = self._ended = False
        self._handed_over: HeldTask | None = None

    def run(self) -> None:
        tree.adopt_orphans()
        self._loop.run()
        for peer in self._peers:
            peer.say_last_words()

    def _start(self, order: Message) -> None:
        self._loop.on_signal(signal.SIGCHLD, self._child_ended)
        self._loop.on_signal(signal.SIGTERM, self._terminate)
        record = {**order["record"], "keeperPid": os.getpid(), "marker": order["record"]["task"]["id"]}
        task = record["task"]
        self._marker = task["id"]
        self._leftover: dict[str, Any] | None = order["leftover"]
        self._environment = {**order["environment"], tree.MARKER: self._marker}
        self._is_prepared = not order["script"].startswith("\0")
        self._shell = Shell(
            order["shell"],
            record["folder"],
            self._environment,
            task["interactive"],
            None if order["confinement"] is None else Confinement(*order["confinement"]),
            order["loopback"],
        )
        # The files are made while the shell loads, and before it learns the command.
        if self._shell.pid:
            record.update(shellPid=self._shell.pid, shellBirth=tree.birth(self._shell.pid))
        if record["socket"]:
            self._listen(record["socket"])
        self._secrets: list[str] = order["secrets"]
        self._held = HeldTask(
            self._loop, record, self._secrets, self._announce, is_fleeting=order["fleeting"]
        )
        # A stop that came with the order is obeyed first, and the command then never runs.
        self._loop.after(0, lambda: self._shell.begin("" if self._stopping_since else order["script"]))
        for descriptor in self._shell.outputs:
            self._loop.watch(descriptor, functools.partial(self._copy, descriptor, 1))
        if (terminal := self._shell.terminal) is not None:
            self._keyboard = Outbox(self._loop, terminal, functools.partial(self._copy, terminal, 1))
        self._started = True
        self._announce()
        if self._shell.pid is None:
            self._shell_status = _COULD_NOT_START
            self._end()

    def _listen(self, path: str) -> None:
        listener = socket.socket(socket.AF_UNIX)

        def accept() -> None:
            self._peers.append(peer := Peer(self._loop, listener.accept()[0], self._obey, self._drop))
            peer.send({"record": self._held.record})

        # Without the socket, only other processes lose their hold on the task.
        with contextlib.suppress(OSError):
            listener.bind(path)
            os.chmod(path, 0o600)
            listener.listen()
            self._loop.watch(listener.fileno(), accept)

    def _obey(self, peer: Peer, message: Message) -> None:
        if self._ended:
            return
        match message["do"]:
            case "start" if not self._started:
                self._start(message)
            case "own":
                self._owner = peer
            case "stop":
                self._stop(message["by"])
            case "background":
                self._held.record["background"] = True
                self._held.change()
            case "keep":
                self._held.change(keep=message["keep"] or self._owner is None)
            case "input" if self._shell.terminal in self._shell.outputs:
                self._held.note_input(message["text"])
                self._keyboard.put(self._shell.as_keys(message["text"]))
            case "tails":
                peer.send({"tails": self._held.tails})

    def _drop(self, peer: Peer) -> None:
        self._peers.remove(peer)
        if peer is self._owner:
            self._owner = None
            if not self._started:
                self._loop.running = False
            elif not self._held.task["keep"]:
                self._stop("app")

    def _announce(self) -> None:
        for peer in self._peers:
            peer.send({"record": self._held.record})

    def _copy(self, descriptor: int, reads: int) -> None:
        for _ in range(reads):
            try:
                data = os.read(descriptor, _READ_BYTES)
            except BlockingIOError:
                return
            except OSError:  # how Linux ends a pseudo-terminal
                data = b""
            if not data:
                self._loop.forget(descriptor)
                self._shell.outputs.pop(descriptor, None)
                return
            if (stream := self._shell.outputs[descriptor]) == "state":
                self._state += data[: MAX_STATE_BYTES - len(self._state)]
                continue
            widen_if_full(descriptor, len(data))
            self._held.take(stream, data)
            if not self._held.record["background"]:
                self._loop.within(_PROGRESS_SECONDS, self._send_progress)

    def _send_progress(self) -> None:
        if self._owner and not self._owner.behind:
            self._owner.send({"progress": self._held.tails["output"]})

    def _terminate(self) -> None:
        if self._ended:
            self._leave()
        else:
            self._stop(None)

    def _stop(self, by: str | None) -> None:
        if self._ended or self._stopping_since is not None:
            return
        self._reap()
        self._stopping_since = time.monotonic()
        # A command that had already ended keeps its own outcome.
        if self._shell_status is None or self._leftover is None:
            self._stopped_by = by
        # Bubblewrap is spared, so that it lives to tell how a trap ended.
        wrapper = self._shell.pid if self._shell.is_wrapped and self._shell_status is None else None
        if wrapper and tree.size() <= _SANDBOX_PROCESSES:  # The command has not begun, and must not.
            self._kill()
            return
        tree.send((signal.SIGTERM, signal.SIGCONT), self._marker, but=wrapper)
        self._loop.after(SECONDS_UNTIL_SIGKILL, self._kill)
        self._review()

    def _kill(self) -> None:
        """Repeats, because a process may fork between the look and the signal."""
        assert self._stopping_since is not None
        if self._ended:
            return
        tree.send((signal.SIGKILL,), self._marker)
        if time.monotonic() - self._stopping_since > _SECONDS_UNTIL_GIVING_UP:
            self._end(reason="Some of its processes could not be stopped; they may belong to another user.")
        else:
            self._loop.after(0.05, self._kill)

    def _reap(self) -> bool:
        """Whether any process of the command is left."""
        return self._collect()[1] or (not tree.HAS_SUBREAPER and bool(tree.marked(self._marker)))

    def _collect(self) -> tuple[bool, bool]:
        """Whether a child had ended, and whether any is left."""
        statuses, children_left = tree.reap()
        self._shell_status = statuses.get(self._shell.pid or 0, self._shell_status)
        return bool(statuses), children_left

    def _child_ended(self) -> None:
        # The `ps` of a sweep signals too, and must not set off another.
        if self._collect()[0]:
            self._review()

    def _review(self) -> None:
        if not self._reap():
            self._end()
        elif self._shell_status is not None:
            if self._leftover and self._stopping_since is None:
                self._loop.within(_STRAGGLER_SECONDS, self._hand_over_leftovers)
            elif not tree.HAS_SUBREAPER:  # no signal tells of an orphan's end
                self._loop.within(1 if self._stopping_since is None else 0.05, self._review)

    def _hand_over_leftovers(self) -> None:
        """Ends the command's task, and holds the processes that it left as a task of their own."""
        if self._ended or self._stopping_since is not None or self._leftover is None:
            return
        if self._shell.is_wrapped and tree.size() <= 1:  # only the init, which is on its way out
            return
        record = json.loads(json.dumps(self._held.record))
        record.update(background=True, notifyOn=None, news=[])
        record["task"].update(self._leftover, startTime=time.time_ns() // 1_000_000, leftover=True)
        self._held.record["leftoverId"] = self._leftover["id"]
        successor = HeldTask(self._loop, record, self._secrets, self._announce)
        self._report_end(successor=record)
        self._handed_over, self._held, self._leftover = self._held, successor, None
        self._review()

    def _end(self, reason: str | None = None) -> None:
        if not self._ended:
            self._ended = True
            if reason is None:
                self._shell.vacate()
            self._report_end(reason=reason)
            self._leave_once_stored()

    def _leave_once_stored(self) -> None:
        """While the disk is full, only this process knows the outcome."""
        if all(held.stored for held in (self._handed_over, self._held) if held):
            self._leave()
        else:
            self._loop.after(MEND_SECONDS, self._leave_once_stored)

    def _leave(self) -> None:
        self._close_socket()
        self._loop.running = False

    def _close_socket(self) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self._held.record["socket"])

    def _report_end(self, reason: str | None = None, successor: dict[str, Any] | None = None) -> None:
        for descriptor in list(self._shell.outputs):
            self._copy(descriptor, _READS_TO_DRAIN)
        code, changed = None, changes(bytes(self._state), self._environment, self._is_prepared)
        if self._shell_status is not None and self._leftover is not None:
            code = os.waitstatus_to_exitcode(self._shell_status)
            # Bubblewrap gives a signal as 128 + its number. A shell that exits by itself leaves its state.
            if self._shell.is_wrapped and 128 < code < 128 + signal.NSIG and not changed:
                code = 128 - code
            if code < 0 and not self._stopped_by:
                reason = reason or f"It was ended by signal {-code} ({signal.strsignal(-code)})."
            code = code if code >= 0 else 128 - code
        status = "killed" if self._stopped_by else "failed" if code else "completed"
        self._held.end(status=status, exitCode=code, stoppedBy=self._stopped_by, reason=reason)
        if self._ended and self._held.stored:
            self._close_socket()
        for peer in self._peers:
            shell = changed if peer is self._owner else None
            peer.send({"record": self._held.record, "shell": shell, "successor": successor})
