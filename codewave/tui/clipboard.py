"""Copies text, and pastes images. OSC 52 crosses SSH, but tmux and some terminals ignore it by default."""

import asyncio
import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

from textual.app import App

from codewave.tui.text import encodable

PATIENCE_SECONDS = 2


def copy_text(app: App[Any], text: str) -> None:
    app.copy_to_clipboard(text := encodable(text))
    if not app.is_headless and (programs := _programs()):
        app.run_worker(asyncio.to_thread(_feed_first, programs, text.encode()))


def pasted_image() -> bytes | None:
    """Blocks."""
    from codewave.files.pictures import picture_kind

    for program, decode in _image_readers():
        with contextlib.suppress(OSError, ValueError, subprocess.SubprocessError):
            done = subprocess.run(
                program, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE_SECONDS, check=True
            )
            if picture_kind(data := decode(done.stdout)):
                return data
    return None


def _image_readers() -> Iterator[tuple[list[str], Callable[[bytes], bytes]]]:
    if sys.platform == "darwin":  # It prints «data PNGf89504E…».
        script = ["osascript", "-e", "the clipboard as «class PNGf»"]
        yield script, lambda printed: bytes.fromhex(printed.decode().partition("PNGf")[2].strip("»\n"))
    for kind in ("image/png", "image/jpeg"):
        if os.environ.get("WAYLAND_DISPLAY"):
            yield ["wl-paste", "--no-newline", "--type", kind], bytes
        if os.environ.get("DISPLAY"):
            yield ["xclip", "-selection", "clipboard", "-out", "-target", kind], bytes


def _programs() -> list[list[str]]:
    """The best first. Over SSH, this machine's clipboard is not the person's."""
    programs = []
    if not ("SSH_CONNECTION" in os.environ or "SSH_TTY" in os.environ):
        if sys.platform == "darwin":
            programs.append(["pbcopy"])
        if os.environ.get("WAYLAND_DISPLAY"):
            programs.append(["wl-copy"])
        if os.environ.get("DISPLAY"):
            programs += [["xclip", "-selection", "clipboard"], ["xsel", "--clipboard", "--input"]]
    if os.environ.get("TMUX"):
        programs.append(["tmux", "load-buffer", "-w", "-"])  # -w passes it on to the terminal outside.
    return programs


def _feed_first(programs: list[list[str]], data: bytes) -> None:
    for program in programs:
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            # Some leave a child to serve the text, which must hold no pipe and outlast the terminal.
            subprocess.run(
                program,
                input=data,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                timeout=PATIENCE_SECONDS,
                check=True,
            )
            return
