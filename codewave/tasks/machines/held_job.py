"""One task as the relay holds it: its record and its log here, and those who listen to it."""

import asyncio
import copy
import json
import time
from collections.abc import Callable
from typing import Any

from codewave.tasks.keeper.capped_log import head_size
from codewave.tasks.keeper.held import HeldTask

_FETCH_BYTES = 1 << 20
_LEFT_OUT = b"\n[CodeWave left out %d bytes of output here, which came faster than it could fetch them]\n"
_MAX_UNSENT_BYTES = 1 << 16


class _Timers:
    """A keeper's timers, on asyncio."""

    def __init__(self) -> None:
        self._set: dict[Callable[[], None], asyncio.TimerHandle] = {}

    def after(self, seconds: float, callback: Callable[[], None]) -> None:
        if earlier := self._set.pop(callback, None):
            earlier.cancel()
        self._set[callback] = asyncio.get_running_loop().call_later(seconds, self._ring, callback)

    def within(self, seconds: float, callback: Callable[[], None]) -> None:
        if callback not in self._set:
            self.after(seconds, callback)

    def _ring(self, callback: Callable[[], None]) -> None:
        del self._set[callback]
        callback()


class HeldJob:
    """`offset` is how far the log there has been read. It outlasts the relay as a distance from ours."""

    def __init__(self, record: dict[str, Any], secrets: list[str], *, is_resumed: bool) -> None:
        self.record, self.task, self.remote = record, record["task"], record["remote"]
        self.peers: set[asyncio.StreamWriter] = set()
        self.owner: asyncio.StreamWriter | None = None
        self.key: str = self.remote["key"]
        self.held = HeldTask(_Timers(), record, secrets, self._announce, is_resumed=is_resumed)
        self.offset: int = self.held.taken + self.remote["logShift"]
        self.is_stop_sent = False
        self._secrets = secrets

    @property
    def running(self) -> bool:
        return bool(self.task["status"] == "running")

    @property
    def stop_by(self) -> str | None:
        by: str | None = self.remote["stopBy"]
        return by

    def redact_too(self, secrets: list[str]) -> None:
        """Whoever started this relay may not have known the keys of whoever joins it."""
        self._secrets = list({*self._secrets, *secrets})
        self.held.redact(self._secrets)

    def store(self, **remote: object) -> None:
        self.remote.update(remote)
        self.held.change()

    def show(self, state: str | None, note: str | None = None, **more: object) -> None:
        fields = {"machineState": state, "machineNote": note, **more}
        if self.running and any(self.task[name] != value for name, value in fields.items()):
            self.held.change(**fields)

    def show_unreachable(self, cause: object) -> None:
        then = (
            "The stop is pending, and is delivered" if self.stop_by else "The task goes on, and is followed"
        )
        self.show("unreachable", f"{then} once the machine answers. {cause}")

    def orphan(self) -> None:
        """Whoever waited for it is gone, so its end becomes a notice."""
        if self.running:
            self.record.update(background=True, owner="main")
            self.held.change()

    def next_piece(self, size: int) -> int:
        """How much to fetch from `offset` of a log that has `size` there. It skips what may be trimmed."""
        limit: int = self.record["logLimit"]
        if size - self.offset > limit:
            if (of_head := head_size(limit) - self.offset) > 0:
                return min(of_head, _FETCH_BYTES)
            skipped = size - limit // 2 - self.offset
            self.take(_LEFT_OUT % skipped, skipped)
        return min(size - self.offset, _FETCH_BYTES)

    def take(self, data: bytes, count: int) -> None:
        self.held.take("stdout", data)
        self.offset += count
        if (shift := self.offset - self.held.taken) != self.remote["logShift"]:
            self.store(logShift=shift)
        owner = self.owner
        if (
            owner
            and not self.record["background"]
            and owner.transport.get_write_buffer_size() < _MAX_UNSENT_BYTES
        ):
            tell(owner, progress=self.held.tails["output"])

    def end(
        self, status: str, code: int | None = None, reason: str | None = None, by: str | None = None
    ) -> None:
        self.held.end(
            status=status,
            exitCode=code,
            reason=reason,
            stoppedBy=by,
            machineState=None,
            machineNote=None,
            ports=[],
        )
        self._announce()

    def successor(self) -> "HeldJob":
        """The task of what the command left running. Call it before `end`."""
        record = copy.deepcopy(self.record)
        record.update(background=True, notifyOn=None, news=[])
        record["task"].update(self.remote["leftover"], startTime=time.time_ns() // 1_000_000, leftover=True)
        record["remote"].update(logShift=self.offset)
        self.record["leftoverId"] = record["task"]["id"]
        return HeldJob(record, self._secrets, is_resumed=False)

    def _announce(self) -> None:
        for peer in self.peers:
            tell(peer, record=self.record)


def tell(peer: asyncio.StreamWriter, **message: object) -> None:
    if not peer.is_closing():
        peer.write(json.dumps(message).encode() + b"\n")
