"""Starts the full-screen app in this terminal."""

import asyncio
import contextlib
import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from codewave.base.concurrency import give_back_large_buffers
from codewave.errors import UsageError
from codewave.tui.compat.palette import leave_out_palette
from codewave.tui.pauses import LONG_PAUSE

if TYPE_CHECKING:
    from codewave.protocol.client import Opener

# A thread that imports keeps the interpreter this long before a key gets its turn.
_SWITCH_SECONDS = 0.001


def run_app(
    folder: str,
    flags: dict[str, Any],
    make_opener: "Callable[[], Opener]",
    typed_so_far: Callable[[], bytes],
    pick_session: bool,
) -> int:
    """Returns the exit code. The opener is made once the folder's trust is settled."""
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError(
            f"The full-screen app needs a terminal, and {'stdout' if os.isatty(0) else 'stdin'} is not one.",
            'In a script or a pipe, use: codewave -p "PROMPT".',
        )
    give_back_large_buffers()
    typed_so_far = _settle_trust(folder, flags, typed_so_far)
    opener = make_opener()
    _import_textual()
    from codewave.tui.app import CodeWaveApp
    from codewave.tui.text import one_line, safe

    app = CodeWaveApp(opener, pick_session=pick_session, on_warm=_resume_collecting)
    app.use_quick_driver(opener.settings.escape_hold_ms, partial(app.signalled, signal.SIGHUP), typed_so_far)
    sys.setswitchinterval(_SWITCH_SECONDS)
    # Quitting drops the workers that have not begun, which is nothing to print in someone's shell.
    warnings.filterwarnings("ignore", "coroutine .* was never awaited")
    with asyncio.Runner() as runner:
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
            runner.get_loop().add_signal_handler(number, app.signalled, number)
        runner.run(app.run_async())
    lines = [f"codewave: {one_line(sentence)}" for sentence in app.lifetime.unsaved]
    if app.unsent.problem:
        lines += ["It was:", safe("".join(app.unsent.pieces()))]
    with contextlib.suppress(OSError):  # The terminal may have been closed.
        for line in app.lifetime.farewells:
            print(line, flush=True)
        for line in lines:
            print(line, file=sys.stderr, flush=True)
    if app.lifetime.failure:
        raise app.lifetime.failure
    return app.return_code or 0


def _settle_trust(
    folder: str, flags: dict[str, Any], typed_so_far: Callable[[], bytes]
) -> Callable[[], bytes]:
    """Asks about the settings that need a yes. Gives what was typed before and during the questions."""
    from codewave.config import Folders
    from codewave.project.consent import consents
    from codewave.project.layers import is_trust_given
    from codewave.project.trust import is_trust_settled, needs_trust

    folders = Folders.of(folder)
    is_given = is_trust_given(folders, flags)
    reasons = [] if is_given or is_trust_settled(folders) else needs_trust(folders)
    unanswered = [consent for consent in consents(folders, is_given) if consent.unanswered]
    if not (reasons or unanswered):
        return typed_so_far
    _import_textual()
    from codewave.tui.setup.trust import ask_consent, ask_trust

    before, during = typed_so_far(), bytearray()
    if reasons:
        ask_trust(folders, reasons, during)
    for consent in unanswered:
        ask_consent(folders, consent, during)
    # The question has told pastes from keys already, so each Enter that it kept is a key.
    return lambda: before + during.replace(b"\r", LONG_PAUSE + b"\r" + LONG_PAUSE)


def _import_textual() -> None:
    """Textual reads its switches from the environment on import. Commands must not inherit ours."""
    # At its usual 60, a key that lands just after a frame waits 16 ms more. Streams have a pace of their own.
    switches = {"TEXTUAL_FPS": "240"}
    if os.environ.get("LC_TERMINAL") == "iTerm2" or os.environ.get("TERM_PROGRAM") == "iTerm.app":
        switches["TEXTUAL_DISABLE_KITTY_KEY"] = "1"  # There, that key protocol loses Chinese input.
    ours = {name: value for name, value in switches.items() if name not in os.environ}
    os.environ.update(ours)
    import textual.constants  # noqa: F401

    for name in ours:
        del os.environ[name]
    leave_out_palette()


def _resume_collecting() -> None:
    gc.freeze()
    gc.enable()
