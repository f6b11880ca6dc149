"""Prints a folder's tasks as a line of JSON at each change, for as long as someone reads."""

import asyncio
import contextlib
import json
import select
import sys

from codewave.config import Folders
from codewave.host.alarm import Alarm, call_after
from codewave.host.registry import enclosing_project
from codewave.host.source import FolderTasks

_ALWAYS_CHANGING = {"cpu_percent", "memory_bytes"}


async def print_lists() -> None:
    """Ends by raising `BrokenPipeError`, as a write would if anything changed."""
    poller, reader_gone = select.poll(), asyncio.Event()
    poller.register(sys.stdout, select.POLLHUP | select.POLLERR)
    call_after(poller.poll, reader_gone.set)
    while not reader_gone.is_set():
        folders = await asyncio.to_thread(enclosing_project)
        jobs = [asyncio.create_task(job) for job in (_print(folders), _outdone(folders), reader_gone.wait())]
        try:
            for done in (await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED))[0]:
                done.result()
        finally:
            for job in jobs:
                job.cancel()
            await asyncio.gather(*jobs, return_exceptions=True)
    raise BrokenPipeError


async def _print(folders: Folders) -> None:
    shown = None
    async with contextlib.aclosing(FolderTasks(folders).watch(slowing=True)) as lists:
        async for tasks in lists:
            if shown != (facts := [task.model_dump(exclude=_ALWAYS_CHANGING) for task in tasks]):
                shown = facts
                print(json.dumps([task.model_dump() for task in tasks]), flush=True)


async def _outdone(folders: Folders) -> None:
    """Returns once "this folder" means another, as when a new project gets its first session."""
    projects = folders.sessions.parent
    async with Alarm(projects) as alarm:
        while True:
            alarm.watch_folder(projects)
            if await asyncio.to_thread(enclosing_project) != folders:
                return
            await alarm.wait()
