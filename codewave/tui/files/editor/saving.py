"""The questions that keep saving, closing and quitting from losing anyone's work."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from textual.content import Content

from codewave.errors import FileError
from codewave.tui.files.diff_view import diff_of
from codewave.tui.files.editor.buffer import Buffer, Rival
from codewave.tui.files.editor.pane import EditorPane
from codewave.tui.files.question import Question, listed
from codewave.tui.text import counted, one_line

if TYPE_CHECKING:
    from codewave.tui.app import CodeWaveApp


async def save(app: "CodeWaveApp", editor: EditorPane, buffer: Buffer, over: Rival = None) -> bool:
    """False if the file has changed on disk. The person is then asked which version to keep."""
    if await editor.save(buffer, over):
        app.composer.activity.remark = f"Saved {editor.name_of(buffer)}."
        return True
    rival, answers, diff = buffer.rival, {"mine": "Save mine over it"}, ""
    if isinstance(rival, FileError) or rival is None:
        text = one_line(rival.cause if rival else "")
    else:
        text = f"Saving {editor.name_of(buffer)} would do this to the file on disk:"
        mine = await asyncio.to_thread(buffer.source.edited, buffer.area.text)
        diff = await asyncio.to_thread(diff_of, rival.data, mine.data, buffer.path)
        answers["theirs"] = f"Load the one on disk ({app.keymap.label('undo')} brings mine back)"

    async def decided(answer: str) -> None:
        if answer == "mine":
            await save(app, editor, buffer, rival)
        else:
            buffer.take_rival()

    await app.panes.enter("editor")
    await app.pick(Question("It has changed on disk", Content(text), answers, risky=True, diff=diff), decided)
    return False


async def close(
    app: "CodeWaveApp",
    editor: EditorPane,
    buffers: list[Buffer],
    verb: str,
    then: Callable[[], None] = lambda: None,
) -> None:
    """Closes these, and goes on with `then`, unless the person goes back or a save fails."""
    unsaved = [buffer for buffer in buffers if buffer.is_dirty]

    async def decided(answer: str) -> None:
        for buffer in unsaved if answer == "save" else ():
            if not await save(app, editor, buffer):
                return
        for buffer in buffers:
            await editor.close(buffer)
        if not editor.buffers:
            app.panes.hide("editor")
        then()

    if not unsaved:
        await decided("")
        return
    title = f"{verb.capitalize()} with {counted(len(unsaved), 'unsaved file')}?"
    answers = {"save": f"Save and {verb}", "discard": f"Discard the edits and {verb}"}
    await app.pick(Question(title, listed([editor.name_of(buffer) for buffer in unsaved]), answers), decided)
