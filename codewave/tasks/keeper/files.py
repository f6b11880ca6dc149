"""A task's record, log and tails, for whoever holds the task."""

import codecs
import errno
import os
from collections.abc import Collection
from typing import Any

from codewave.base.locks import RecordFile
from codewave.base.text import decode, last_frames
from codewave.tasks.keeper.capped_log import CappedLog

TAIL_BYTES = 16_384
MEND_SECONDS = 2.0

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class TaskFiles:
    """Call `mend` every MEND_SECONDS while the task runs, and then `finish` until it succeeds."""

    def __init__(
        self, log_path: str, log_limit: int, secrets: Collection[str], is_resumed: bool = False
    ) -> None:
        self._record = RecordFile(os.path.splitext(log_path)[0])
        self.log = CappedLog(log_path, log_limit, is_resumed)
        self._secrets = secrets
        self._tails = {"output": b"", "stdout": b"", "stderr": b""}
        self._cut = self._garbled = False
        self._decoders = {stream: codecs.getincrementaldecoder("utf-8")() for stream in ("stdout", "stderr")}
        if is_resumed:
            self._tails["output"] = self._tails["stdout"] = self.log.last(TAIL_BYTES)
            self._cut = self.log.written > TAIL_BYTES

    @property
    def tails(self) -> dict[str, Any]:
        texts = {name: decode(tail) for name, tail in self._tails.items()}
        return {**texts, "cut": self._cut, "unlogged": self.log.unlogged, "garbled": self._garbled}

    def write(self, data: bytes, *streams: str) -> None:
        self.log.write(data)
        self._check(data, streams, final=False)
        data = last_frames(data)
        for name in ("output", *streams):
            tail = last_frames(self._tails[name] + data[-TAIL_BYTES - 1 :])
            self._cut |= max(len(tail), len(data)) > TAIL_BYTES
            self._tails[name] = tail[-TAIL_BYTES:]

    def save(self, record: dict[str, Any]) -> None:
        self._record.write(record, self._secrets)

    def mend(self) -> None:
        self._record.mend()
        self.log.mend()

    def finish(self, record: dict[str, Any], patient: bool, is_fleeting: bool = False) -> bool:
        """Stores the ended record with its tails, and lets go. If `patient`, a full disk gives False."""
        self._record.is_fleeting = is_fleeting
        self._check(b"", self._decoders, final=True)
        if not self.log.unlogged:  # otherwise, what little room there is goes to the outcome first
            self.log.mend()
        self.save({**record, "tails": self.tails})
        if patient and self._record.fault and self._record.fault.errno in _NO_ROOM:
            return False
        if self.log.unlogged:
            self.log.mend()
            self.save({**record, "tails": self.tails})
        self.log.close()
        self._record.close()
        return True

    def _check(self, data: bytes, streams: Collection[str], final: bool) -> None:
        try:
            for stream in () if self._garbled else streams:
                # ASCII can only be wrong at its start, after half a character.
                self._decoders[stream].decode(data[:1] if data.isascii() else data, final)
        except UnicodeDecodeError:
            self._garbled = True
