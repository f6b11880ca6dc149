"""Scrolling, searching, copying and exporting the conversation."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from codewave.errors import UsageError
from codewave.files.disk import locate
from codewave.tui.clipboard import copy_text
from codewave.tui.dialogs.find import FindBar

if TYPE_CHECKING:
    from codewave.tui.app import CodeWaveApp


def page_up(app: "CodeWaveApp", _: str) -> None:
    app.chat.action_page_up()


def page_down(app: "CodeWaveApp", _: str) -> None:
    app.chat.action_page_down()


def end(app: "CodeWaveApp", _: str) -> None:
    app.chat.follow()


def browse(app: "CodeWaveApp", _: str) -> None:
    if app.focused in (None, app.composer.box):
        app.screen.set_focus(app.chat)
    else:
        app.panes.leave()


async def find(app: "CodeWaveApp", text: str) -> None:
    def closed(_: None) -> None:
        app.chat.find("")

    app.panes.leave()
    bar = FindBar("Find in the conversation", lambda query, step: app.chat.find(query, step < 1), text, -1)
    await app.push_screen(bar, closed)


def copy(app: "CodeWaveApp", what: str) -> None:
    if what not in ("", "all"):
        raise UsageError(f"/copy does not know {what}.", "Type /copy for the last reply, or /copy all.")
    if not (text := app.chat.to_markdown() if what else app.chat.last_reply()):
        raise UsageError("There is nothing to copy yet.")
    to_clipboard(app, text)


def to_clipboard(app: "CodeWaveApp", text: str) -> None:
    copy_text(app, text)
    app.composer.activity.remark = f"Copied {len(text):,} characters."


async def export(app: "CodeWaveApp", name: str) -> None:
    name = name.strip("\"'") or f"conversation-{app.link.conversation.agent.session.id}.md"
    path = locate(app.workspace.folders.project, name)
    await asyncio.to_thread(_write_new, path, app.chat.to_markdown())
    app.chat.note(f"Saved the conversation as {path}.", "info")


def _write_new(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(
            f"Cannot write {path}: {error.strerror}.", "Name another file: /export FILE."
        ) from None
