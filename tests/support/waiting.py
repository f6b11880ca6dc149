"""Waits for conditions, so that no test sleeps and hopes."""

import asyncio
import time

import psutil

PATIENCE = 30


def wait_until(condition, what=None):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"never happened: {what or condition}"
        time.sleep(0.005)
    return value


async def until(condition, what=None):
    """`wait_until` for tests that run an event loop."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"never happened: {what or condition}"
        await asyncio.sleep(0.005)
    return value


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def number_in(path):
    """The number that a command wrote to this file, once its line is whole."""
    text = path.read_text() if path.exists() else ""
    return int(text) if text.endswith("\n") else None
