"""Lends the real terminal to another program, while turns and tasks go on behind it."""

import asyncio
import contextlib
import os
import signal
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from codewave.errors import CodeWaveError
from codewave.files.disk import read_bytes

if TYPE_CHECKING:
    from codewave.tui.app import CodeWaveApp

_GRACE_SECONDS = 1
_LOOK_SECONDS = 0.5


def shell(app: "CodeWaveApp", command: str) -> None:
    app.run_reported(_shell(app, command))


def editor(app: "CodeWaveApp", _: str) -> None:
    app.run_reported(_edit_prompt(app))


def suspend(app: "CodeWaveApp", _: str) -> None:
    app.action_suspend_process()


async def _shell(app: "CodeWaveApp", command: str) -> None:
    program = os.environ.get("SHELL") or "sh"
    state = app.link.conversation.shell
    arguments = [program, "-c", command] if command else [program]
    code = await _lend(app, arguments, state.folder_for_person(), dict(state.environment))
    ending = f"exit code {code}" if code >= 0 else f"signal {-code}"
    app.chat.note(f"{command or program} ended with {ending}.", "warning" if code else "info")


async def _edit_prompt(app: "CodeWaveApp") -> None:
    program = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="codewave-") as folder:
        draft = Path(folder, "prompt.md")
        await asyncio.to_thread(draft.write_text, app.composer.box.value, "utf-8", "replace")
        # As for git, the variable is a piece of shell, such as `code --wait`.
        arguments = ["sh", "-c", f'{program} "$1"', "sh", str(draft)]
        before = app.composer.box.value
        follower = app.run_worker(_follow(app, draft))
        try:
            code = await _lend(app, arguments, app.workspace.folders.project, dict(os.environ))
        finally:
            follower.cancel()
        if code:
            _take(app, before)
            raise CodeWaveError(
                f"The editor {program} ended with code {code}, so the prompt is unchanged.",
                "If it did not start, set EDITOR.",
            )
        _take(app, await _saved_text(draft))


async def _follow(app: "CodeWaveApp", draft: Path) -> None:
    """What the editor saves is an unsent prompt at once, since the terminal may close before it ends."""
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        with contextlib.suppress(CodeWaveError):
            if text := await _saved_text(draft):
                _take(app, text)


async def _saved_text(draft: Path) -> str:
    saved = await asyncio.to_thread(read_bytes, draft) or b""
    return saved.decode("utf-8-sig", "replace").replace("\r\n", "\n").rstrip("\n")


def _take(app: "CodeWaveApp", text: str) -> None:
    if text != app.composer.box.value:
        app.composer.box.value = text


async def _lend(app: "CodeWaveApp", arguments: list[str], folder: Path, environment: dict[str, str]) -> int:
    if app.lifetime.terminal_lent:
        raise CodeWaveError("Another program has the terminal.", "Try again now that it has ended.")
    app.lifetime.terminal_lent = True
    # An error must not pass through `suspend`, which would then never take the terminal back.
    with app.batch_update(), app.suspend():
        try:
            outcome: int | OSError = await _run(arguments, folder, environment)
        except OSError as error:
            outcome = error
    app.lifetime.terminal_lent = False
    if isinstance(outcome, OSError):
        raise CodeWaveError(f"Cannot run {arguments[0]} in {folder}: {outcome.strerror}.", "Check both.")
    return outcome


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
