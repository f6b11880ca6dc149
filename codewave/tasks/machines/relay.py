"""The process that stands here for one conversation's tasks on one machine, as a keeper does for a command.

It outlives the host, and anyone can start another if it dies: all that it knows is in the tasks' records
and on that machine. It speaks a keeper's protocol, with a connection for each task.
"""

import asyncio
import contextlib
import fcntl
import json
import os
import resource
import signal
import socket
import time
from typing import Any

from codewave.base.locks import is_held, open_private
from codewave.tasks.machines import sync
from codewave.tasks.machines.following import Following
from codewave.tasks.machines.held_job import HeldJob, tell
from codewave.tasks.machines.link import Link
from codewave.tasks.machines.machine import Machine

_MAX_ORDER_BYTES = 1 << 28
_SECONDS_FOR_A_FIRST_CLIENT = 5
# With nobody listening and no stop to deliver, it gives up on a machine that is away.
_SECONDS_UNTIL_GIVING_UP = 3600
_OPEN_FILES = 65_536


def main(path: str, described: str) -> None:
    """The first process exits once the socket takes connections, or if another relay has it."""
    try:
        fcntl.flock(open_private(f"{path}.lock", os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    listener.listen(socket.SOMAXCONN)
    if os.fork():
        os._exit(0)
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with contextlib.suppress(ValueError, OSError):  # A task takes three.
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (_OPEN_FILES if hard < 0 else min(hard, _OPEN_FILES), hard)
        )
    with contextlib.suppress(asyncio.CancelledError):
        asyncio.run(_Relay(path, Machine.of(json.loads(described))).run(listener))


class _Relay:
    def __init__(self, path: str, machine: Machine) -> None:
        self._path, self._link = path, Link(machine, os.environ)
        self._clients: set[asyncio.StreamWriter] = set()
        self._changed = asyncio.Event()

    async def run(self, listener: socket.socket) -> None:
        """A signal, as at a shutdown, ends the relay and none of its jobs."""
        this = asyncio.current_task()
        assert this
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, this.cancel)
        try:
            async with asyncio.TaskGroup() as group:
                self._group, self._following = group, Following(self._link, group, self._changed.set)
                server = await asyncio.start_unix_server(
                    self._accept, sock=listener, limit=_MAX_ORDER_BYTES, backlog=socket.SOMAXCONN
                )
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), _SECONDS_FOR_A_FIRST_CLIENT)
                while self._is_needed():
                    self._changed.clear()
                    await self._changed.wait()
                server.close()
                this.cancel()
        finally:
            with contextlib.suppress(OSError):
                os.unlink(self._path)
            await self._link.close()

    def _is_needed(self) -> bool:
        jobs, away = self._following.jobs.values(), self._following.unreachable_since
        has_given_up = away and time.monotonic() - away > _SECONDS_UNTIL_GIVING_UP
        return bool(self._clients or any(not has_given_up or (job.running and job.stop_by) for job in jobs))

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients.add(writer)
        self._group.create_task(self._serve(reader, writer))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """A connection that names no task only keeps the machine's connection open."""
        job: HeldJob | None = None
        try:
            with contextlib.suppress(OSError, asyncio.IncompleteReadError):
                if job := self._job_for(json.loads(await reader.readuntil()), writer):
                    job.peers.add(writer)
                    tell(writer, record=job.record)
                    while True:
                        self._obey(job, json.loads(await reader.readuntil()), writer)
            if job and job.owner is writer:
                job.owner = None
                job.orphan()
        finally:
            if job:
                job.peers.discard(writer)
            writer.close()
            self._clients.discard(writer)
            self._changed.set()

    def _job_for(self, first: dict[str, Any], peer: asyncio.StreamWriter) -> HeldJob | None:
        """None if it has ended, which its record tells."""
        record, secrets = first["record"], first["secrets"]
        job = self._following.jobs.get(record["task"]["id"])
        if job is None and first["do"] == "start":
            job = HeldJob(record | self._ours(), secrets, is_resumed=False)
            self._following.start(job, first["sync"] and sync.Order(**first["sync"], secrets=secrets))
        elif job is None and (stored := _unheld(record["task"]["outputPath"])):
            job = HeldJob(stored | self._ours(), secrets, is_resumed=True)
            self._following.resume(job)
            if first["do"] == "visit":
                job.orphan()
        if job:
            job.redact_too(secrets)
        if job and first["do"] != "visit":
            job.owner = peer
            if (record["background"] and not job.record["background"]) or record["owner"] != job.record[
                "owner"
            ]:
                job.orphan()
        return job

    def _ours(self) -> dict[str, object]:
        return {"keeperPid": os.getpid(), "socket": self._path}

    def _obey(self, job: HeldJob, message: dict[str, Any], peer: asyncio.StreamWriter) -> None:
        match message["do"]:
            case "tails":
                tell(peer, tails=job.held.tails)
            case "stop":
                self._following.stop(job, message["by"])
            case "background" if job.running:
                job.record["background"] = True
                job.held.change()
            case "keep" if job.running:
                job.held.change(keep=message["keep"])


def _unheld(log: str) -> dict[str, Any] | None:
    """The record of a running task that no other relay holds."""
    stem = os.path.splitext(log)[0]
    with contextlib.suppress(OSError, ValueError), open(f"{stem}.json", "rb") as file:
        record: dict[str, Any] = json.load(file)
        record["task"]["outputPath"] = log
        if record["task"]["status"] == "running" and not is_held(stem):
            return record
    return None
