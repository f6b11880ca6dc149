"""Jobs that run on the SSH machine itself."""

import signal
from collections.abc import Sequence

from codewave.tasks.machines.forwarding import Forwarding
from codewave.tasks.machines.held_job import HeldJob
from codewave.tasks.machines.link import Answer, Link
from codewave.tasks.machines.sighting import Sighting

_SURVIVORS = "Some of its processes could not be stopped; they may belong to another user."


class Direct:
    longest_pause = 1.0

    def __init__(self, link: Link) -> None:
        self._link, self._forwarding = link, Forwarding(link)

    async def start(self, job: HeldJob) -> Answer:
        words = (job.key, self._link.machine.folder, job.task["command"], job.record["logLimit"])
        return await self._link.ask("jobs", "start", *words)

    async def stop(self, jobs: Sequence[HeldJob]) -> None:
        await self._link.ask("jobs", "stop", *(job.key for job in jobs))
        for job in jobs:
            job.is_stop_sent = True

    async def watch(self) -> None:
        """The jobs' folders tell all."""

    async def judge(self, job: HeldJob, seen: Sighting) -> HeldJob | None:
        is_leftover, name = job.task["leftover"], self._link.machine.name
        code = None if is_leftover else seen.code
        is_over = seen.phase == "gone" or (code is not None and not seen.remark)
        successor = None
        if is_over and job.stop_by and (job.is_stop_sent or await self._got_a_stop(job)):
            left = await self._link.ask("jobs", "fetch", job.key, "stopped", 0, 100)
            job.end("killed", code, _SURVIVORS if left.data.strip() else None, job.stop_by)
        elif code is not None and (is_over or not job.stop_by):
            successor = None if is_over else job.successor()
            job.end("failed" if code else "completed", code, _signal_behind(code))
        elif is_over and is_leftover:
            job.end("completed")
        elif is_over:
            job.end(
                "failed",
                reason=f"The process that held it on {name} was killed, so its exit code is unknown.",
            )
        elif seen.phase == "restarted":
            job.end("failed", reason=f"{name} restarted while it ran.")
        elif seen.phase.startswith("elsewhere"):
            host = seen.phase.partition(" ")[2]
            job.is_stop_sent = False
            job.show_unreachable(
                f"It runs on {host}, and this login led to another host. Set ssh to just one."
            )
        elif job.stop_by:
            job.show("stopping", "The stop was delivered." if job.is_stop_sent else "The stop is on its way.")
        else:
            ports = await self._forwarding.of(job) if job.task["service"] else {}
            note = " ".join(f"Its port {there} is localhost:{here} here." for there, here in ports.items())
            job.show(None, note or None, ports=sorted(ports.values()))
        return successor

    async def forget(self, job: HeldJob) -> None:
        await self._forwarding.cancel(job)

    async def _got_a_stop(self, job: HeldJob) -> bool:
        """The answer to one may have been lost, with the connection or with an earlier relay."""
        return bool((await self._link.ask("jobs", "fetch", job.key, "stopping", 0, 1)).data)


def _signal_behind(code: int) -> str | None:
    """A shell gives a signal as 128 + its number. Only these two have the same number everywhere."""
    number = code - 128
    if number in (signal.SIGKILL, signal.SIGTERM):
        return f"Its exit code stands for signal {number} ({signal.strsignal(number)})."
    return None
