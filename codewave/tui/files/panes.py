"""Lays out the chat and the panes around it. A pane is imported and made when it is first opened."""

import asyncio
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from textual.containers import Horizontal
from textual.widget import Widget

from codewave.config import Folders
from codewave.files.disk import shown as shown_path
from codewave.tui.chat.view import ChatView
from codewave.tui.conversations import Conversations
from codewave.tui.keymap import Keymap
from codewave.tui.prompt.composer import Composer
from codewave.tui.reporter import Reporter

if TYPE_CHECKING:
    from codewave.tui.files.changes.undoing import Undoing
    from codewave.tui.files.editor.pane import EditorPane
    from codewave.tui.files.pane import Pane

Name = Literal["tree", "chat", "editor", "changes"]

# From left to right, each with the columns that it needs.
NEEDS: dict[Name, int] = {"tree": 36, "chat": 54, "editor": 64, "changes": 60}


class Panes(Horizontal):
    """The pane in use always shows. Then the chat and the others do, the latest first, while they fit."""

    DEFAULT_CSS = """
    Panes { height: 1fr; }
    Panes > .beside { border-left: solid $panel; }
    """

    def __init__(
        self,
        folders: Folders,
        keymap: Keymap,
        chat: ChatView,
        composer: Composer,
        conversations: Conversations,
        ui: Reporter,
    ) -> None:
        super().__init__(chat)
        self.editor: EditorPane | None = None
        self._root, self._keymap, self._chat, self._composer = folders.project, keymap, chat, composer
        self._conversations, self._ui = conversations, ui
        self._made: dict[Name, Pane] = {}
        self._making = asyncio.Lock()
        self._open: list[Name] = []
        self._drafts = folders.state / "unsaved"
        conversations.on_switch.append(lambda: None if self.editor else ui.start(self._bring_back_drafts()))

    @cached_property
    def undoing(self) -> "Undoing":
        from codewave.tui.files.changes.undoing import Undoing

        return Undoing(self._root, self._conversations, self._chat, self._composer, self._ui)

    @property
    def in_use(self) -> Name:
        focused = self.screen.focused if self._made and self.is_attached else None
        holders = focused.ancestors if focused else []
        return next((name for name, pane in self._made.items() if pane in holders), "chat")

    @property
    def latest(self) -> Name | None:
        return self._open[0] if self._open else None

    def on_resize(self) -> None:
        self.fit()

    async def enter(self, name: Name) -> None:
        pane = await self._pane(name)
        self._open = [name, *(other for other in self._open if other != name)]
        self.fit(name)
        pane.take_focus()

    def leave(self) -> None:
        self._composer.box.take_focus()
        self.fit()

    def hide(self, name: Name) -> None:
        self._open = [other for other in self._open if other != name]
        self.leave()

    async def open_file(self, path: Path, line: int | None = None) -> None:
        await self._pane("editor")
        assert self.editor
        await self.editor.open(path, line)
        await self.enter("editor")

    def write(self, text: str) -> None:
        if self.editor and self.editor.current:
            self.editor.current.area.write(text)

    def fit(self, front: Name | None = None) -> None:
        if not self._made or not self.is_attached:
            return
        shown: list[Name] = [front or self.in_use]
        for name in dict.fromkeys(("chat", *self._open)):
            if name not in shown and sum(NEEDS[other] for other in (*shown, name)) <= self.app.size.width:
                shown.append(name)
        first = next(name for name in NEEDS if name in shown)
        widgets: dict[Name, Widget] = {"chat": self._chat, **self._made}
        for name, widget in widgets.items():
            widget.display = name in shown
            widget.update_classes(
                {"first": name == first, "beside": name != first, "in-use": name == shown[0]}
            )
            widget.styles.width = NEEDS[name] if name == "tree" and len(shown) > 1 else f"{NEEDS[name]}fr"

    async def _bring_back_drafts(self) -> None:
        def waiting() -> list[Path]:
            if not any(self._drafts.glob("*.json")):
                return []
            from codewave.tui.files.editor.drafts import Drafts

            return Drafts(self._drafts).paths_within(self._root)

        if paths := await asyncio.to_thread(waiting):
            names = ", ".join(shown_path(self._root, path) for path in paths)
            await self._pane("editor")
            assert self.editor
            await self.editor.bring_back(paths)
            self._open += ["editor"] * ("editor" not in self._open)
            self.fit()
            key = self._keymap.label("edit")
            self._chat.note(f"Your unsaved edits to {names} were kept. {key} goes to them.", "warning")

    async def _pane(self, name: Name) -> "Pane":
        async with self._making:
            if name not in self._made:
                pane = self._make(name)
                pane.display = False
                order = list(NEEDS)
                place = sum(order.index(other) < order.index(name) for other in ("chat", *self._made))
                await (self.mount(pane, after=place - 1) if place else self.mount(pane, before=0))
                self._made[name] = pane
        return self._made[name]

    def _make(self, name: Name) -> "Pane":
        async def open_file(path: Path, line: int | None = None) -> None:
            await self._ui.run(self.open_file(path, line))

        if name == "tree":
            from codewave.tui.files.tree.pane import TreePane

            return TreePane(self._root, open_file)
        if name == "editor":
            from codewave.tui.files.editor.pane import EditorPane

            self.editor = EditorPane(
                self._root, self._drafts, self._conversations.request, self._keymap.label
            )
            return self.editor
        from codewave.tui.files.changes.pane import ChangesPane

        return ChangesPane(self._root, self._conversations, open_file, self.undoing.offer_revert)
