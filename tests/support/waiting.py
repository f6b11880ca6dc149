"""Waits for conditions, so that no test sleeps and hopes."""

import asyncio
import time

import psutil

PATIENCE = 30


def wait_until(condition, what=None):
    """Returns the condition's first true value."""
    pauses = _pauses(what or condition)
    while not (value := condition()):
        time.sleep(next(pauses))
    return value


async def until(condition, what=None):
    """`wait_until` for tests that run an event loop."""
    pauses = _pauses(what or condition)
    while not (value := condition()):
        await asyncio.sleep(next(pauses))
    return value


def _pauses(what):
    """They grow, since looking at a screen costs about as much as drawing it."""
    began = time.monotonic()
    while True:
        waited = time.monotonic() - began
        assert waited < PATIENCE, f"never happened: {what}"
        yield min(0.005 + waited / 10, 0.03)


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def number_in(path):
    """The number that a command wrote to this file, once its line is whole."""
    text = path.read_text() if path.exists() else ""
    return int(text) if text.endswith("\n") else None
