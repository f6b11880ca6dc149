"""The questions that keep saving, closing and quitting from losing anyone's work."""

import asyncio
from collections.abc import Awaitable, Callable

from textual.content import Content

from codewave.base.values import dataclass
from codewave.errors import FileError
from codewave.files.revision import diff_of_bytes
from codewave.files.text import EncodingNeeded
from codewave.tui.dialogs.picker import Pick, Picker
from codewave.tui.files.editor.buffer import Buffer, Rival
from codewave.tui.files.editor.encodings import readings
from codewave.tui.files.editor.pane import EditorPane
from codewave.tui.files.panes import Panes
from codewave.tui.files.question import Question, listed
from codewave.tui.keymap import Keymap
from codewave.tui.prompt.activity import ActivityLine
from codewave.tui.reporter import Reporter
from codewave.tui.text import counted, one_line, shortened

_BACK = "back"


@dataclass
class Saving:
    editor: EditorPane
    panes: Panes
    keymap: Keymap
    activity: ActivityLine
    ui: Reporter

    async def save(self, buffer: Buffer, over: Rival = None) -> bool:
        """False if the file has changed on disk, or its encoding is unknown. The person is then asked."""
        try:
            saved = await self.editor.save(buffer, over)
        except EncodingNeeded:
            await self._ask_for_encoding(buffer)
            return False
        if saved:
            self.activity.remark = f"Saved {self.editor.name_of(buffer)}."
            return True
        rival, answers, diff = buffer.rival, {"mine": "Save mine over it"}, ""
        if isinstance(rival, FileError) or rival is None:
            text = one_line(rival.cause if rival else "")
        else:
            text = f"Saving {self.editor.name_of(buffer)} would do this to the file on disk:"
            mine = await asyncio.to_thread(buffer.source.edited, buffer.area.text)
            diff = await asyncio.to_thread(diff_of_bytes, rival.data, mine.data, buffer.path)
            answers["theirs"] = f"Load the one on disk ({self.keymap.label('undo')} brings mine back)"

        async def decided(answer: str) -> None:
            if answer == "mine":
                await self.save(buffer, rival)
            else:
                buffer.take_rival()

        if self.editor is self.panes.editor:
            await self.panes.enter("editor")
        await self.ui.pick(
            Question("It has changed on disk", Content(text), answers, risky=True, diff=diff), decided
        )
        return False

    async def _ask_for_encoding(self, buffer: Buffer) -> None:
        found = await asyncio.to_thread(readings, buffer.source, buffer.area.text)
        # The cursor begins here, or an Enter that was typed ahead would pick the guess.
        picks = [Pick(_BACK, "Go back")] + [
            Pick(name, sample, f"{name}, which lacks {one_line(lacking)}" if lacking else name)
            for name, sample, lacking in found
        ]

        async def chosen(encoding: str) -> None:
            if encoding != _BACK:
                await buffer.take_encoding(encoding)
                await self.save(buffer)

        name = shortened(buffer.path.name, 20)
        await self.ui.pick(
            Picker(f"Which encoding is {name} in? Pick the line that reads right", picks), chosen
        )

    async def close(
        self, buffers: list[Buffer], verb: str, then: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        """Closes these, and goes on with `then`, unless the person goes back or a save fails."""
        unsaved = [buffer for buffer in buffers if buffer.is_dirty]

        async def decided(answer: str) -> None:
            for buffer in unsaved if answer == "save" else ():
                if not await self.save(buffer):
                    return
            for buffer in buffers:
                await self.editor.close(buffer)
            if not self.editor.buffers and self.editor is self.panes.editor:
                self.panes.hide("editor")
            if then:
                await then()

        if not unsaved:
            await decided("")
            return
        title = f"{verb.capitalize()} with {counted(len(unsaved), 'unsaved file')}?"
        answers = {"save": f"Save and {verb}", "discard": f"Discard the edits and {verb}"}
        await self.ui.pick(
            Question(title, listed([self.editor.name_of(buffer) for buffer in unsaved]), answers), decided
        )
