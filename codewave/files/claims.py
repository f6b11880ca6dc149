"""How the conversations and editors in one folder tell each other which changes are theirs."""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from codewave.base.locks import is_held, open_private

# A path, and its versions before and after.
Claim = tuple[str, str, str]


class Claims:
    """Every call blocks. A claim that cannot be stored is dropped: the change itself has been made."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._log, self._name = folder, folder / "claims.v1.jsonl", os.urandom(6).hex()
        self._read_up_to: int | None = None
        self._calling: IO[bytes] | None = None

    def publish(self, claims: Iterable[Claim], *, own: bool = True) -> None:
        lines = "".join(f"\n{json.dumps([self._name * own, *claim])}" for claim in claims)
        with contextlib.suppress(OSError), open(self._log, "ab", opener=open_private) as file:
            file.write(lines.encode())

    def news(self) -> dict[str, tuple[str, str]]:
        """The sum of the others' changes to each path since this was last asked."""
        found: dict[str, tuple[str, str]] = {}
        start, self._read_up_to = self._read_up_to, 0
        with contextlib.suppress(OSError), self._log.open("rb") as file:
            file.seek(start or 0, os.SEEK_END if start is None else os.SEEK_SET)
            for line in file:
                with contextlib.suppress(ValueError, TypeError):
                    name, path, before, after = json.loads(line)
                    if name != self._name:
                        found[path] = found.get(path, (before,))[0], after
            self._read_up_to = file.tell()
        return found

    def set_calling(self, is_calling: bool) -> None:
        lock = self._folder / f"{self._name}.lock"
        with contextlib.suppress(OSError):
            if is_calling and not self._calling:
                self._calling = open(lock, "wb", opener=open_private)  # noqa: SIM115
                fcntl.flock(self._calling, fcntl.LOCK_EX)
            elif self._calling and not is_calling:
                self._calling.close()
                self._calling = None
                lock.unlink()

    def is_another_calling(self) -> bool:
        locks = (lock for lock in self._folder.glob("*.lock") if lock.stem != self._name)
        return any(is_held(str(lock.with_suffix(""))) for lock in locks)
