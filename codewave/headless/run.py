"""`codewave -p`: one prompt, run until nothing more will happen by itself."""

import asyncio
import signal
from collections.abc import Mapping
from typing import Any

from codewave.base.outlet import Outlet
from codewave.errors import NO_MODEL, CodeWaveError, UsageError
from codewave.events import Event, Outcome, PromptsReturned
from codewave.headless.ending import FAILED, LIMIT, Ending, ending_of
from codewave.headless.piped import read_piped
from codewave.headless.report import Report
from codewave.host.server import ServedWorkspace
from codewave.protocol.requests import Submit, WarmUp, WhenFinished

_SECONDS_FOR_LAST_WORDS = 2


def run_print(folder: str, flags: Mapping[str, Any], prompt: str) -> int:
    return asyncio.run(_PrintRun(folder, flags, prompt).run())


class _PrintRun:
    def __init__(self, folder: str, flags: Mapping[str, Any], prompt: str) -> None:
        self._folder, self._flags, self._prompt = folder, flags, prompt
        self._cut_short: Ending | None = None
        self._step: asyncio.Future[Any] | None = None

    async def run(self) -> int:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            ending = (128 + number, f"Stopped by {number.name}.")
            asyncio.get_running_loop().add_signal_handler(number, self._cut, ending)
        stdout, stderr = (
            Outlet(1, lambda: self._cut((FAILED, "Stopped, because stdout was closed."))),
            Outlet(2),
        )
        report = Report(self._flags.get("output_format", "text"), stdout, stderr)

        self._step = work = asyncio.create_task(self._work(report))
        await asyncio.wait([work])
        code, error = (self._cut_short if work.cancelled() else None) or work.result()
        report.end(code, error)

        self._step = writing = asyncio.create_task(self._drain(stdout, stderr))
        await asyncio.wait([writing], timeout=_SECONDS_FOR_LAST_WORDS if work.cancelled() else None)
        return self._cut_short[0] if self._cut_short else code

    def _cut(self, ending: Ending) -> None:
        self._cut_short = self._cut_short or ending
        if self._step:
            self._step.cancel()

    async def _drain(self, *outlets: Outlet) -> None:
        await asyncio.gather(*(outlet.close() for outlet in outlets))

    async def _work(self, report: Report) -> Ending:
        try:
            async with ServedWorkspace(self._folder, self._flags) as workspace:
                report.format = workspace.settings.output_format
                for warning in workspace.warnings:
                    report.warn(warning)
                if workspace.settings.model is None:
                    raise UsageError(*NO_MODEL)
                workspace.stops_machines = True
                async with asyncio.timeout(limit := workspace.settings.max_time):
                    return await self._converse(workspace, report)
        except TimeoutError:
            return LIMIT, f"The time limit of {limit:g} s was reached. Continue the session with --continue."
        except CodeWaveError as error:
            return error.exit_code, str(error)

    async def _converse(self, workspace: ServedWorkspace, report: Report) -> Ending:
        returned: set[str] = set()

        def hear(event: Event) -> None:
            report.hear(event)
            if isinstance(event, PromptsReturned):
                returned.update(prompt.id for prompt in event.prompts)

        client = await workspace.connect(hear, asks=False)
        report.begin(client.snapshot)
        for warning in client.snapshot.warnings:
            report.warn(warning)
        piped = await read_piped(optional=bool(self._prompt.strip()), warn=report.warn)
        if answer := await client.request(line := Submit(self._prompt, piped=piped, waits_for_tools=True)):
            report.answer = answer.text
        else:
            await client.request(WarmUp())
        outcome = await client.request(WhenFinished())
        if outcome and outcome.status == "failed":  # Unlike a signal or a limit, that is nobody's stop.
            workspace.stops_machines = workspace.settings.tasks.on_exit == "stop"
        return ending_of(
            Outcome("cancelled") if line.id in returned else outcome, was_denied=bool(report.denials)
        )
