"""The tree, the editor and the changes. What they need is imported on first use."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from codewave.base.values import dataclass
from codewave.errors import UsageError
from codewave.files.disk import locate
from codewave.tui.dialogs.find import FindBar
from codewave.tui.files.panes import Name, Panes
from codewave.tui.keymap import Keymap
from codewave.tui.prompt.activity import ActivityLine
from codewave.tui.prompt.files import list_files
from codewave.tui.reporter import Reporter

if TYPE_CHECKING:
    from codewave.tui.actions.saving import Saving
    from codewave.tui.files.editor.buffer import Buffer
    from codewave.tui.files.editor.pane import EditorPane


@dataclass
class FileActions:
    keymap: Keymap
    panes: Panes
    activity: ActivityLine
    ui: Reporter

    async def files(self) -> None:
        await self._toggle("tree")

    async def changes(self) -> None:
        await self._toggle("changes")

    async def commit(self) -> None:
        await (await self.panes.review()).actions.commit()

    async def edit(self) -> None:
        if self.panes.editor and self.panes.editor.current:
            await self._toggle("editor")
        else:
            await self.open("")

    async def open(self, text: str) -> None:
        from codewave.tui.files.finder import Finder, split_line_number

        root, editor = self.panes.root, self.panes.editor
        name, line = split_line_number(text := text.removeprefix("@").strip("\"'"))
        if await asyncio.to_thread(os.path.isfile, locate(root, name or ".")):
            await self.panes.open_file(locate(root, name), line)
            return
        # Not `shown`: the finder answers with these, so each byte of a name has to stay.
        opened = [str(buffer.path).removeprefix(f"{root}/") for buffer in (editor.buffers if editor else ())]
        finder = Finder(root, text, opened)
        await self.ui.pick(finder, lambda chosen: self.panes.open_file(locate(root, chosen), finder.line))

    async def open_location(self, name: str, line: int) -> None:
        """A program may have printed the path relative to any folder, or just the file's name."""
        match await asyncio.to_thread(_meant_by, self.panes.root, name):
            case []:
                raise UsageError(
                    f"There is no file {name} in {self.panes.root}.",
                    f"{self.keymap.label('open')} finds files.",
                )
            case [path]:
                await self.panes.open_file(path, line)
            case _:
                await self.open(f"{name}:{line}")

    async def save(self) -> None:
        editor, buffer = self.current()
        await self._saving(editor).save(buffer)

    async def close(self) -> None:
        name = self.panes.latest if self.panes.in_use == "chat" else self.panes.in_use
        if name == "editor":
            editor, buffer = self.current()
            await self._saving(editor).close([buffer], "close")
        elif name:
            self.panes.hide(name)
        else:
            raise UsageError("No file or pane is open.")

    async def close_to_quit(self, then: Callable[[], Awaitable[None]]) -> None:
        if editor := next((editor for editor in self.panes.editors if editor.unsaved), None):
            await self._saving(editor).close(editor.unsaved, "quit", lambda: self.close_to_quit(then))
        else:
            await then()

    async def goto(self, text: str) -> None:
        from codewave.tui.files.question import LineQuestion

        area = self.current()[1].area
        if text.isspace():
            return
        if not text:
            question = LineQuestion("Go to line", f"1 to {area.document.line_count:,}")
            await self.ui.pick(question, self.goto)
        elif text.isdecimal() and len(text) < 10:
            await self.panes.enter("editor")
            area.go_to_line(int(text))
        else:
            raise UsageError(f"{text[:40]} is not a line number.", "Type one such as 12.")

    async def find_in_file(self, text: str) -> None:
        area = self.current()[1].area
        query = text or area.selected_text * area.selected_text.isprintable()
        await self.panes.enter("editor")
        await self.ui.pick(FindBar("Find in the file", area.find, query, 1))

    async def next_file(self) -> None:
        self.current()[0].step(1)
        await self.panes.enter("editor")

    async def previous_file(self) -> None:
        self.current()[0].step(-1)
        await self.panes.enter("editor")

    def undo(self) -> None:
        self.current()[1].area.undo()

    def redo(self) -> None:
        self.current()[1].area.redo()

    async def _toggle(self, name: Name) -> None:
        if self.panes.in_use == name:
            self.panes.hide(name)
        else:
            await self.panes.enter(name)

    def _saving(self, editor: "EditorPane") -> "Saving":
        from codewave.tui.actions.saving import Saving

        return Saving(editor, self.panes, self.keymap, self.activity, self.ui)

    def current(self) -> "tuple[EditorPane, Buffer]":
        if not (editor := self.panes.editor) or not editor.current:
            raise UsageError("No file is open.", f"{self.keymap.label('open')} finds one.")
        return editor, editor.current


def _meant_by(root: Path, name: str) -> list[Path]:
    if os.path.lexists(path := locate(root, name)):
        return [path]
    ending = "/" + os.path.normpath(name).replace("../", "")
    return [root / found for found in list_files(root) if f"/{found}".endswith(ending)]
