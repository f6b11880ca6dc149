"""A tiny event loop. Importing asyncio would triple a keeper's memory."""

import contextlib
import os
import selectors
import signal
import time
from collections.abc import Callable
from typing import Protocol

Callback = Callable[[], None]


class Timers(Protocol):
    def after(self, seconds: float, callback: Callback) -> None: ...

    def within(self, seconds: float, callback: Callback) -> None: ...


class Loop:
    def __init__(self) -> None:
        # Unlike poll() and kqueue, select() works on a pseudo-terminal on macOS too.
        self._selector = selectors.SelectSelector()
        self._timers: dict[Callback, float] = {}
        self._on_signal: dict[int, Callback] = {}
        self._signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        self.watch(self._signals, self._take_signals)
        self.running = True

    def watch(self, descriptor: int, readable: Callback, writable: Callback | None = None) -> None:
        self.forget(descriptor)
        events = selectors.EVENT_READ | (selectors.EVENT_WRITE if writable else 0)
        self._selector.register(descriptor, events, (readable, writable))

    def forget(self, descriptor: int) -> None:
        with contextlib.suppress(KeyError):
            self._selector.unregister(descriptor)

    def on_signal(self, number: int, callback: Callback) -> None:
        self._on_signal[number] = callback
        signal.signal(number, lambda *_: None)

    def after(self, seconds: float, callback: Callback) -> None:
        """Sets the callback's one timer, replacing an earlier one."""
        self._timers[callback] = time.monotonic() + seconds

    def within(self, seconds: float, callback: Callback) -> None:
        """Sets the callback's one timer, unless it is already set."""
        self._timers.setdefault(callback, time.monotonic() + seconds)

    def run(self) -> None:
        while self.running:
            timeout = min(self._timers.values()) - time.monotonic() if self._timers else None
            # When both have output, stdout goes before stderr, whose descriptor is the higher.
            for key, events in sorted(self._selector.select(timeout), key=lambda ready: ready[0].fd):
                for event, callback in zip(
                    (selectors.EVENT_READ, selectors.EVENT_WRITE), key.data, strict=True
                ):
                    if events & event and self.running and key.fd in self._selector.get_map():
                        callback()
            for callback in list(self._timers):
                if self.running and self._timers[callback] <= time.monotonic():
                    del self._timers[callback]
                    callback()

    def _take_signals(self) -> None:
        for number in set(os.read(self._signals, 256)):
            if self.running and number in self._on_signal:
                self._on_signal[number]()


class Outbox:
    """Writes to a descriptor that is also being read, without ever waiting for its other end."""

    def __init__(self, loop: Loop, descriptor: int, readable: Callback) -> None:
        self._loop, self._descriptor, self._readable = loop, descriptor, readable
        self.waiting = bytearray()

    def put(self, data: bytes) -> None:
        self.waiting += data
        self._flush()

    def _flush(self) -> None:
        try:
            del self.waiting[: os.write(self._descriptor, self.waiting)]
        except BlockingIOError:
            pass
        except OSError:
            self.waiting.clear()
        self._loop.watch(self._descriptor, self._readable, self._flush if self.waiting else None)
