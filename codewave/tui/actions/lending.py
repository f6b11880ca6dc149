"""Lends the real terminal to another program, while turns and tasks go on behind it."""

import asyncio
import contextlib
import os
import signal
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App

from codewave.base.values import dataclass
from codewave.errors import CodeWaveError
from codewave.files.disk import read_bytes
from codewave.protocol.requests import GetShell
from codewave.tui.chat.view import ChatView
from codewave.tui.conversations import Conversations
from codewave.tui.prompt.box import PromptBox

_GRACE_SECONDS = 1
_LOOK_SECONDS = 0.5


@dataclass
class Lending:
    app: App[Any]
    conversations: Conversations
    box: PromptBox
    chat: ChatView
    is_lent: bool = False

    async def shell(self, command: str) -> None:
        program = os.environ.get("SHELL") or "sh"
        arguments = [program, "-c", command] if command else [program]
        code = await self._lend(arguments, *await self.conversations.request(GetShell()))
        ending = f"exit code {code}" if code >= 0 else f"signal {-code}"
        self.chat.note(f"{command or program} ended with {ending}.", "warning" if code else "info")

    async def editor(self) -> None:
        program = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        with tempfile.TemporaryDirectory(prefix="codewave-") as folder:
            draft = Path(folder, "prompt.md")
            await asyncio.to_thread(draft.write_text, self.box.value, "utf-8", "replace")
            # As for git, the variable is a piece of shell, such as `code --wait`.
            arguments = ["sh", "-c", f'{program} "$1"', "sh", str(draft)]
            before = self.box.value
            follower = self.app.run_worker(self._follow(draft))
            try:
                code = await self._lend(arguments, self.conversations.folder, dict(os.environ))
            finally:
                follower.cancel()
            if code:
                self._take(before)
                raise CodeWaveError(
                    f"The editor {program} ended with code {code}, so the prompt is unchanged.",
                    "If it did not start, set EDITOR.",
                )
            self._take(await _saved_text(draft))

    async def _follow(self, draft: Path) -> None:
        """What the editor saves is an unsent prompt at once, since the terminal may close before it ends."""
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            with contextlib.suppress(CodeWaveError):
                if text := await _saved_text(draft):
                    self._take(text)

    def _take(self, text: str) -> None:
        if text != self.box.value:
            self.box.value = text

    async def _lend(self, arguments: list[str], folder: Path, environment: dict[str, str]) -> int:
        if self.is_lent:
            raise CodeWaveError("Another program has the terminal.", "Try again now that it has ended.")
        self.is_lent = True
        # An error must not pass through `suspend`, which would then never take the terminal back.
        with self.app.batch_update(), self.app.suspend():
            try:
                outcome: int | OSError = await _run(arguments, folder, environment)
            except OSError as error:
                outcome = error
        self.is_lent = False
        if isinstance(outcome, OSError):
            raise CodeWaveError(f"Cannot run {arguments[0]} in {folder}: {outcome.strerror}.", "Check both.")
        return outcome


async def _saved_text(draft: Path) -> str:
    saved = await asyncio.to_thread(read_bytes, draft) or b""
    return saved.decode("utf-8-sig", "replace").replace("\r\n", "\n").rstrip("\n")


async def _run(arguments: list[str], folder: Path, environment: dict[str, str]) -> int:
    process = await asyncio.create_subprocess_exec(*arguments, cwd=folder, env=environment)
    try:
        return await process.wait()
    except asyncio.CancelledError:
        for number in (signal.SIGHUP, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError, TimeoutError):
                process.send_signal(number)
                await asyncio.wait_for(process.wait(), _GRACE_SECONDS)
        raise
