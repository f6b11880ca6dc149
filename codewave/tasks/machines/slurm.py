"""Jobs that Slurm schedules."""

import re
from collections.abc import Sequence

from codewave.base.patterns import lazy_pattern
from codewave.tasks.machines.held_job import HeldJob
from codewave.tasks.machines.link import Answer, Link
from codewave.tasks.machines.sighting import Sighting
from codewave.tasks.machines.slurm_status import SlurmStatus, Watched

_CAUSES = {
    "TIMEOUT": "Slurm ended it at its time limit. Raise --time in the machine's slurm options.",
    "OUT_OF_MEMORY": "It ran out of memory. Raise --mem in the machine's slurm options.",
    "NODE_FAIL": "Its node failed.",
    "BOOT_FAIL": "Its node did not start.",
    "PREEMPTED": "Slurm pre-empted it for another job.",
    "DEADLINE": "Slurm ended it at its deadline.",
    "CANCELLED": "It was cancelled outside CodeWave, as with scancel.",
}
# What Slurm writes into a job's output, for when the queue has forgotten it and there are no accounts.
_TRACES = {
    r"CANCELLED AT \S+ DUE TO TIME LIMIT": "TIMEOUT",
    r"CANCELLED AT \S+ DUE TO PREEMPTION": "PREEMPTED",
    r"CANCELLED AT \S+ DUE TO NODE FAILURE": "NODE_FAIL",
    r"Detected \d+ oom.kill event|[Ee]xceeded (?:job |step )?memory limit": "OUT_OF_MEMORY",
    r"\*\*\* JOB \d+ ON \S+ CANCELLED AT": "CANCELLED",
}
# With these, the controller may have taken the job all the same.
_UNCLEAR = lazy_pattern(
    r"timed out|Zero Bytes|receive failure|Connection reset|Unexpected message", re.IGNORECASE
)
_MISSES_UNTIL_GONE, _MISSES_UNTIL_NEVER_TAKEN = 2, 6
_LOOKS_FOR_EXIT_FILE = 15


class Slurm:
    # Shared file systems are slow to ask.
    longest_pause = 2.0

    def __init__(self, link: Link) -> None:
        self._link, self._status = link, SlurmStatus(link)
        self._refusals: dict[str, str] = {}

    async def start(self, job: HeldJob) -> Answer:
        machine = self._link.machine
        words = (job.key, machine.folder, job.task["command"], job.record["logLimit"], *(machine.slurm or ()))
        return await self._link.ask("slurm", "submit", *words)

    async def stop(self, jobs: Sequence[HeldJob]) -> None:
        """One whose id is not known yet is stopped once it is."""
        if not (known := [job for job in jobs if self._status.of(job.key).id]):
            return
        ids = [self._status.of(job.key).id for job in known]
        answer = await self._link.ask("slurm", "unfiltered", "scancel", *ids)
        has_failed = answer.code and not re.search("already complet|Invalid job id", answer.words)
        for job in known:
            job.is_stop_sent = not has_failed
            self._status.expect_end(job.key)
        if has_failed:
            self._status.problem = f"scancel failed: {answer.words}"

    async def watch(self) -> None:
        await self._status.keep_asking()

    async def judge(self, job: HeldJob, seen: Sighting) -> HeldJob | None:
        if seen.phase == "refused" and not await self._may_be_taken(job):
            job.end("failed", reason=f"Slurm did not take it. {self._refusals[job.key]}")
            return None
        watched = self._status.of(job.key)
        watched.id = watched.id or seen.slurm_id or (watched.status.id if watched.status else "")
        state = watched.status.state if watched.status else ""
        # Without cgroups, Slurm calls that a plain failure. Its other traces may be of the job's own `srun`.
        if state == "FAILED" and _traced(job) == "OUT_OF_MEMORY":
            state = "OUT_OF_MEMORY"
        # Nothing that Slurm could add to a success is worth a call, unless it may have been requeued.
        if seen.code == 0 and not seen.remark and "--requeue" not in (self._link.machine.slurm or ()):
            job.end("completed", 0)
        elif job.is_stop_sent and (seen.remark or (seen.phase == "queued" and seen.code is None)):
            job.end("killed", seen.code, by=job.stop_by)
        elif state in _CAUSES or (state in ("COMPLETED", "FAILED") and seen.code is not None):
            self._end(job, seen, state)
        elif state in ("COMPLETED", "FAILED"):
            self._await_exit_file(job, watched, state)
        elif not watched.id and watched.misses >= _MISSES_UNTIL_NEVER_TAKEN:
            job.end("failed", reason=f"Slurm did not take it. {self._refusals.get(job.key, '')}".strip())
        elif watched.id and watched.misses >= _MISSES_UNTIL_GONE:
            self._end(job, seen, "")
        else:
            self._show(job, seen, watched, state)
        return None

    async def forget(self, job: HeldJob) -> None:
        self._status.forget(job.key)
        self._refusals.pop(job.key, None)

    async def _may_be_taken(self, job: HeldJob) -> bool:
        if job.key not in self._refusals:
            self._refusals[job.key] = (await self._link.ask("jobs", "fetch", job.key, "said", 0, 4000)).words
        return bool(_UNCLEAR.search(self._refusals[job.key]))

    def _await_exit_file(self, job: HeldJob, watched: Watched, state: str) -> None:
        """A shared file system shows it late. Without it, the job's own shell never came to its end."""
        watched.looks_without_exit += 1
        if watched.looks_without_exit < _LOOKS_FOR_EXIT_FILE:
            return
        if state == "COMPLETED":
            job.end("completed", 0)
        else:
            why = watched.status.reason if watched.status else ""
            remedy = "The nodes need bash, and must share the home folder."
            job.end("failed", reason=f"Slurm says that it failed ({why or 'no reason'}). {remedy}")

    def _end(self, job: HeldJob, seen: Sighting, state: str) -> None:
        state = state or _traced(job)
        if state == "CANCELLED" or (job.is_stop_sent and not state):
            job.end("killed", seen.code, None if job.stop_by else _CAUSES[state], job.stop_by)
        elif state in _CAUSES:
            job.end("failed", seen.code or None, _CAUSES[state])
        elif seen.code is None:
            how = "while it ran" if seen.phase == "running" else "before it began"
            job.end("failed", reason=f"It left Slurm's queue {how}, and Slurm has kept no record of why.")
        else:
            job.end("failed" if seen.code else "completed", seen.code)

    def _show(self, job: HeldJob, seen: Sighting, watched: Watched, state: str) -> None:
        if seen.code is not None or not watched.id:
            self._status.expect_end(job.key)
        name = f"Slurm job {watched.id}" if watched.id else "Its submission is not confirmed"
        problem = f" {self._status.problem}".rstrip()
        if job.stop_by:
            job.show(
                "stopping",
                f"The stop {'was delivered' if job.is_stop_sent else 'is pending'}. {name}.{problem}",
            )
        elif seen.phase == "running" or (seen.code is not None and state != "PENDING"):
            job.show(None, f"{name}{', suspended' * (state == 'SUSPENDED')}.{problem}")
        else:
            reason = watched.status.reason if watched.status and state == "PENDING" else ""
            job.show("pending", f"{name}{f' waits: {reason}' * (reason not in ('', 'None'))}.{problem}")


def _traced(job: HeldJob) -> str:
    output = job.held.tails["output"][-2000:]
    return next((cause for trace, cause in _TRACES.items() if re.search(trace, output)), "")
