"""`codewave -p`: one prompt, run until nothing more will happen by itself."""

import asyncio
import signal
from collections.abc import Mapping
from typing import Any

from codewave.base.outlet import Outlet
from codewave.core.conversation import Conversation
from codewave.core.workspace import Workspace
from codewave.errors import CodeWaveError, UsageError
from codewave.headless.piped import read_piped
from codewave.headless.report import Report
from codewave.host.server import serving
from codewave.llm.pool import NO_MODEL

FAILED, DENIED, LIMIT, CANCELLED = 1, 3, 124, 130

_SECONDS_FOR_LAST_WORDS = 2

Ending = tuple[int, str | None]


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
            async with Workspace(self._folder, self._flags) as workspace, serving(workspace):
                report.format = workspace.settings.output_format
                for warning in workspace.warnings:
                    report.warn(warning)
                if workspace.settings.model is None:
                    raise UsageError(*NO_MODEL)
                async with asyncio.timeout(limit := workspace.settings.max_time):
                    return await self._converse(workspace, report)
        except TimeoutError:
            return LIMIT, f"The time limit of {limit:g} s was reached. Continue the session with --continue."
        except CodeWaveError as error:
            return error.exit_code, str(error)

    async def _converse(self, workspace: Workspace, report: Report) -> Ending:
        conversation = await workspace.open_conversation(report.hear, None)
        report.begin(conversation)
        piped = await read_piped(optional=bool(self._prompt.strip()), warn=report.warn)
        own = _expanded(self._prompt, conversation)
        prompt = "\n\n".join(part for part in (own, piped) if part.strip())
        if not prompt:
            raise UsageError("There is no prompt.", "Give one after -p, or pipe it in.")
        attached, images = await conversation.attach(own)
        await workspace.tools_settled()
        conversation.submit(prompt, images, attached=attached)
        await workspace.warm_up()
        outcome = await conversation.handle.when_finished()
        if outcome and outcome.status == "cancelled":
            return CANCELLED, "The turn was cancelled."
        if outcome and outcome.status in ("failed", "limit"):
            return LIMIT if outcome.status == "limit" else FAILED, outcome.reason
        return DENIED if report.denials else 0, None


def _expanded(prompt: str, conversation: Conversation) -> str:
    """A prompt such as `/init` stands for that command's text."""
    name, *arguments = prompt.split(maxsplit=1) or [""]
    command = conversation.prompt_commands.get(name[1:].lower()) if name.startswith("/") else None
    return command.expand("".join(arguments)) if command else prompt
