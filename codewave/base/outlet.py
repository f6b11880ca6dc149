"""Writes to stdout or stderr without letting a slow reader hold up the event loop."""

import asyncio
import contextlib
import os
import queue
import select
import threading
from collections.abc import Callable


class Outlet:
    def __init__(self, descriptor: int, on_closed: Callable[[], None] = lambda: None) -> None:
        self.is_terminal = os.isatty(descriptor)
        self.broken = False
        self._descriptor, self._on_closed = descriptor, on_closed
        self._lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._loop = asyncio.get_running_loop()
        self._drained = asyncio.Event()
        # A daemon, so that a reader who never reads cannot keep a signalled process alive.
        threading.Thread(target=self._write_all, name="outlet", daemon=True).start()

    def line(self, text: str) -> None:
        self._lines.put(f"{text}\n".encode(errors="replace"))

    async def close(self) -> None:
        self._lines.put(None)
        await self._drained.wait()

    def _write_all(self) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has ended
            try:
                while (data := self._lines.get()) is not None:
                    self._write(memoryview(data))
            except OSError:
                self.broken = True
                self._loop.call_soon_threadsafe(self._on_closed)
            self._loop.call_soon_threadsafe(self._drained.set)

    def _write(self, data: memoryview) -> None:
        while data:
            try:
                data = data[os.write(self._descriptor, data) :]
            except BlockingIOError:  # Node and some CI runners hand down non-blocking pipes
                select.select([], [self._descriptor], [])
