"""The tree, the editor and the changes. What they need is imported on first use."""

import asyncio
import os
from pathlib import Path
from typing import TYPE_CHECKING

from codewave.errors import UsageError
from codewave.files.disk import locate
from codewave.tui.dialogs.find import FindBar
from codewave.tui.prompt.files import list_files

if TYPE_CHECKING:
    from codewave.tui.app import CodeWaveApp
    from codewave.tui.files.editor.buffer import Buffer
    from codewave.tui.files.editor.pane import EditorPane
    from codewave.tui.files.panes import Name


async def tree(app: "CodeWaveApp", _: str) -> None:
    await _toggle(app, "tree")


async def changes(app: "CodeWaveApp", _: str) -> None:
    await _toggle(app, "changes")


async def edit(app: "CodeWaveApp", _: str) -> None:
    if app.panes.editor and app.panes.editor.current:
        await _toggle(app, "editor")
    else:
        await open_file(app, "")


async def open_file(app: "CodeWaveApp", text: str) -> None:
    from codewave.tui.files.finder import Finder, split_line_number

    root, editor = app.workspace.folders.project, app.panes.editor
    name, line = split_line_number(text := text.removeprefix("@").strip("\"'"))
    if await asyncio.to_thread(os.path.isfile, locate(root, name or ".")):
        await app.panes.open_file(locate(root, name), line)
        return
    # Not `shown`: the finder answers with these, so each byte of a name has to stay.
    opened = [str(buffer.path).removeprefix(f"{root}/") for buffer in (editor.buffers if editor else ())]
    finder = Finder(root, text, opened)
    await app.pick(finder, lambda chosen: app.panes.open_file(locate(root, chosen), finder.line))


async def open_location(app: "CodeWaveApp", name: str, line: int) -> None:
    """A program may have printed the path relative to any folder, or just the file's name."""
    root = app.workspace.folders.project
    match await asyncio.to_thread(_meant_by, root, name):
        case []:
            raise UsageError(
                f"There is no file {name} in {root}.", f"{app.keymap.label('open')} finds files."
            )
        case [path]:
            await app.panes.open_file(path, line)
        case _:
            await open_file(app, f"{name}:{line}")


async def save(app: "CodeWaveApp", _: str) -> None:
    from codewave.tui.files.editor import saving

    await saving.save(app, *_current(app))


async def close(app: "CodeWaveApp", _: str) -> None:
    name = app.panes.latest if app.panes.in_use == "chat" else app.panes.in_use
    if name == "editor":
        from codewave.tui.files.editor import saving

        editor, buffer = _current(app)
        await saving.close(app, editor, [buffer], "close")
    elif name:
        app.panes.hide(name)
    else:
        raise UsageError("No file or pane is open.")


async def go_to_line(app: "CodeWaveApp", text: str) -> None:
    from codewave.tui.files.question import LineQuestion

    area = _current(app)[1].area
    if not text:
        question = LineQuestion("Go to line", f"1 to {area.document.line_count:,}")
        await app.pick(question, lambda answer: go_to_line(app, answer))
    elif text.isdecimal() and len(text) < 10:
        await app.panes.enter("editor")
        area.go_to_line(int(text))
    else:
        raise UsageError(f"{text[:40]} is not a line number.", "Type one such as 12.")


async def find(app: "CodeWaveApp", text: str) -> None:
    area = _current(app)[1].area
    selected = area.selected_text
    await app.panes.enter("editor")
    await app.push_screen(
        FindBar("Find in the file", area.find, text or selected * selected.isprintable(), 1)
    )


async def next_file(app: "CodeWaveApp", _: str) -> None:
    _current(app)[0].step(1)
    await app.panes.enter("editor")


async def previous_file(app: "CodeWaveApp", _: str) -> None:
    _current(app)[0].step(-1)
    await app.panes.enter("editor")


def undo(app: "CodeWaveApp", _: str) -> None:
    _current(app)[1].area.undo()


def redo(app: "CodeWaveApp", _: str) -> None:
    _current(app)[1].area.redo()


async def rewind(app: "CodeWaveApp", _: str) -> None:
    from codewave.tui.files.changes.undoing import offer_rewind

    await offer_rewind(app)


async def _toggle(app: "CodeWaveApp", name: "Name") -> None:
    if app.panes.in_use == name:
        app.panes.hide(name)
    else:
        await app.panes.enter(name)


def _current(app: "CodeWaveApp") -> "tuple[EditorPane, Buffer]":
    if not (editor := app.panes.editor) or not editor.current:
        raise UsageError("No file is open.", f"{app.keymap.label('open')} finds one.")
    return editor, editor.current


def _meant_by(root: Path, name: str) -> list[Path]:
    if os.path.lexists(path := locate(root, name)):
        return [path]
    ending = "/" + os.path.normpath(name).replace("../", "")
    return [root / found for found in list_files(root) if f"/{found}".endswith(ending)]
