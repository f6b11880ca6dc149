"""Starts, follows and stops the jobs on one machine, through lost connections."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from typing import Protocol

from codewave.errors import CodeWaveError
from codewave.tasks.machines import sync
from codewave.tasks.machines.direct import Direct
from codewave.tasks.machines.held_job import HeldJob
from codewave.tasks.machines.link import Answer, Link
from codewave.tasks.machines.sighting import Sighting, look
from codewave.tasks.machines.slurm import Slurm
from codewave.tasks.machines.ssh import Unreachable

_FIRST_PAUSE, _GROWTH = 0.002, 1.3
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.5, 30
# How long a shared file system may take to show a log's end, and a claimed job its first sign.
_SECONDS_FOR_FILES, _SECONDS_TO_BEGIN = 60, 240
_SECONDS_BETWEEN_STOPS = 10


class Scheduler(Protocol):
    longest_pause: float

    async def start(self, job: HeldJob) -> Answer:
        """It may be repeated. An exit code other than 0 is a refusal."""

    async def stop(self, jobs: Sequence[HeldJob]) -> None:
        """Sets `is_stop_sent` where the stop was delivered."""

    async def watch(self) -> None:
        """Runs beside the rest, for as long as it has something to do."""

    async def judge(self, job: HeldJob, seen: Sighting) -> HeldJob | None:
        """Ends the job or shows its state. Gives the job of what it left running."""

    async def forget(self, job: HeldJob) -> None: ...


class Following:
    """A job's phase is `new` until it may have reached the machine, then `sent`, and `held` once it has."""

    def __init__(self, link: Link, group: asyncio.TaskGroup, on_change: Callable[[], None]) -> None:
        self.jobs: dict[str, HeldJob] = {}
        self.unreachable_since: float | None = None
        self._link, self._group, self._on_change = link, group, on_change
        self._scheduler: Scheduler = Direct(link) if link.machine.slurm is None else Slurm(link)
        self._preparing: dict[HeldJob, asyncio.Task[None]] = {}
        self._waiting_since: dict[HeldJob, float] = {}
        self._stop_tried: dict[HeldJob, float] = {}
        self._woken = asyncio.Event()
        group.create_task(self._scheduler.watch())
        group.create_task(self._follow())

    def start(self, job: HeldJob, files: sync.Order | None) -> None:
        self.jobs[job.task["id"]] = job
        if self._link.ssh:
            self._link.ssh.try_again_at_once()
        self._preparing[job] = self._group.create_task(self._prepare(job, files))

    def resume(self, job: HeldJob) -> None:
        self.jobs[job.task["id"]] = job
        job.show("connecting", "CodeWave is looking for it again.")
        self._woken.set()

    def stop(self, job: HeldJob, by: str) -> None:
        if not job.running or job.stop_by:
            return
        job.remote["stopBy"] = by
        if job in self._preparing and job.remote["phase"] == "new":
            self._preparing.pop(job).cancel()
            job.end("killed", by=by)
            self._drop(job)
        elif self.unreachable_since:
            job.show_unreachable(f"The connection to {self._link.machine.name} was lost.")
        else:
            job.show("stopping", "The stop is on its way.")
        self._woken.set()

    async def _prepare(self, job: HeldJob, files: sync.Order | None) -> None:
        try:
            await self._reach()
            if files:
                job.show("syncing", "The project's files are being copied.")
                await sync.sync(self._link, files, job.task["outputPath"])
            job.store(phase="sent")
            with contextlib.suppress(Unreachable):  # It is sent again, which starts nothing twice.
                await self._send(job)
                job.remote["wasAnswered"] = True
        except (CodeWaveError, OSError) as error:
            job.end("failed", reason=str(error))
        self._preparing.pop(job, None)
        if not job.running:
            self._drop(job)
        self._woken.set()

    async def _reach(self) -> None:
        """A connection that has lain idle may be dead, and then a job would wait for ever."""
        try:
            await self._link.ask("jobs", "true")
        except Unreachable as error:
            if error.remedy:
                raise
            await self._link.ask("jobs", "true")

    async def _send(self, job: HeldJob) -> None:
        answer = await self._scheduler.start(job)
        if answer.code:
            job.end("failed", reason=f"It could not be started on {self._link.machine.name}. {answer.words}")
        else:
            job.store(phase="held")

    async def _follow(self) -> None:
        pause, retry = _FIRST_PAUSE, _FIRST_RETRY_SECONDS
        while True:
            self._woken.clear()
            wait: float | None = None
            if jobs := [job for job in self.jobs.values() if job not in self._preparing]:
                try:
                    backlog = await self._round(jobs)
                    self.unreachable_since, retry = None, _FIRST_RETRY_SECONDS
                    pause = min(
                        pause * _GROWTH, self._scheduler.longest_pause / (1 if backlog is None else 8)
                    )
                    wait = 0 if backlog else pause
                except CodeWaveError as error:
                    self.unreachable_since = self.unreachable_since or time.monotonic()
                    for job in jobs:
                        job.show_unreachable(error)
                    wait, retry = retry, min(retry * 2, _LONGEST_RETRY_SECONDS)
                self._on_change()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), wait)
                pause = _FIRST_PAUSE

    async def _round(self, jobs: list[HeldJob]) -> int | None:
        """Gives how many bytes are still to be fetched, or None if no log grew."""
        for job in jobs:
            if job.running and job.remote["phase"] != "held":
                await self._settle_start(job)
        running, backlog = [job for job in jobs if job.running], None
        sightings = await look(self._link, (job.key for job in running)) if running else {}
        for job in running:
            if (seen := sightings.get(job.key)) is None:
                continue
            if seen.size > job.offset:
                count = job.next_piece(seen.size)
                data = (await self._link.ask("jobs", "fetch", job.key, "log", job.offset, count)).data
                job.take(data, len(data))
                backlog = (backlog or 0) + (seen.size - job.offset if data else 0)
            await self._judge(job, seen)
        await self._deliver_stops([job for job in running if job.running and job.stop_by])
        await self._tidy([job for job in jobs if not job.running])
        return backlog

    async def _settle_start(self, job: HeldJob) -> None:
        if job.remote["phase"] == "sent" and not job.stop_by:
            await self._send(job)
        elif (await self._link.ask("jobs", "withdraw", job.key)).code:
            job.store(phase="held")
        elif job.stop_by:
            job.end("killed", by=job.stop_by)
        else:
            job.end("failed", reason="CodeWave ended before it had sent the command. Nothing ran.")

    async def _judge(self, job: HeldJob, seen: Sighting) -> None:
        name = self._link.machine.name
        # What it left running may print for ever, so the command's own end does not wait for that.
        wanted = (
            seen.final_size
            if seen.remark == "left" and seen.phase != "gone"
            else max(seen.size, seen.final_size)
        )
        if seen.phase == "missing":
            cause = f"Its files in ~/.codewave/jobs on {name} were removed, so it cannot be followed."
            job.end("failed", reason=f"{cause} It may still run there.")
        elif seen.phase == "starting":
            if self._has_waited(job, _SECONDS_TO_BEGIN):
                job.end("failed", reason=f"It never began: what was starting it on {name} was killed.")
        elif job.offset < min(wanted, seen.size):
            if job.task["machineState"] in ("connecting", "unreachable", "pending"):
                job.show(None)
        elif job.offset >= wanted or self._has_waited(job, _SECONDS_FOR_FILES):
            self._waiting_since.pop(job, None)
            if successor := await self._scheduler.judge(job, seen):
                self.jobs[successor.task["id"]] = successor

    def _has_waited(self, job: HeldJob, seconds: float) -> bool:
        return time.monotonic() - self._waiting_since.setdefault(job, time.monotonic()) > seconds

    async def _deliver_stops(self, jobs: list[HeldJob]) -> None:
        now = time.monotonic()
        if due := [job for job in jobs if not job.is_stop_sent and now >= self._stop_tried.get(job, 0)]:
            await self._scheduler.stop(due)
            self._stop_tried |= dict.fromkeys(due, now + _SECONDS_BETWEEN_STOPS)
            self._woken.set()

    async def _tidy(self, ended: list[HeldJob]) -> None:
        """A job's files there stay until its end is stored here."""
        stored = [job for job in ended if job.held.stored]
        keys = [
            job.key + "/" * (not job.remote["wasAnswered"]) for job in stored if not job.record["leftoverId"]
        ]
        if keys:
            await self._link.ask("jobs", "forget", *keys)
        for job in stored:
            await self._scheduler.forget(job)
            self._drop(job)

    def _drop(self, job: HeldJob) -> None:
        self._waiting_since.pop(job, None)
        self._stop_tried.pop(job, None)
        self.jobs.pop(job.task["id"], None)
        self._on_change()
