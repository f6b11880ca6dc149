"""Lays out the chat and the panes around it. A pane is imported and made when it is first opened."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

from textual.containers import Horizontal
from textual.widget import Widget

from codewave.config import Folders
from codewave.files.disk import shown as shown_path
from codewave.tui.chat.diffs import TWO_COLUMNS_FROM
from codewave.tui.chat.view import ChatView
from codewave.tui.compat.drawing import draw_now
from codewave.tui.conversations import Conversations
from codewave.tui.keymap import Keymap
from codewave.tui.prompt.composer import Composer
from codewave.tui.reporter import Reporter

if TYPE_CHECKING:
    from codewave.tui.files.changes.pane import ChangesPane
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
        self.root, self._keymap, self._chat, self._composer = folders.project, keymap, chat, composer
        self._conversations, self._ui = conversations, ui
        self._made: dict[Name, Pane] = {}
        self._of_other_folders: dict[Path, dict[Name, Pane]] = {}
        self._making = asyncio.Lock()
        self._open: list[Name] = []
        self._drafts = folders.state / "unsaved"
        conversations.on_switch.append(self._switched)

    @property
    def editor(self) -> "EditorPane | None":
        return cast("EditorPane | None", self._made.get("editor"))

    @property
    def editors(self) -> "list[EditorPane]":
        """Each folder has its own."""
        folders = (self._made, *self._of_other_folders.values())
        return [cast("EditorPane", made["editor"]) for made in folders if "editor" in made]

    @property
    def undoing(self) -> "Undoing":
        from codewave.tui.files.changes.undoing import Undoing

        return Undoing(self.root, self._conversations, self._chat, self._composer, self._ui)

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

    async def review(self) -> "ChangesPane":
        return cast("ChangesPane", await self._pane("changes"))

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
            draw_now(self.editor.current.area)

    def fit(self, front: Name | None = None) -> None:
        if len(self.children) < 2 or not self.is_attached:
            return
        shown: list[Name] = [front or self.in_use]
        for name in dict.fromkeys(("chat", *self._open)):
            if name != "chat" and name not in self._made:
                continue
            if name not in shown and sum(NEEDS[other] for other in (*shown, name)) <= self.app.size.width:
                shown.append(name)
        spare = max(0, self.app.size.width - sum(NEEDS[name] for name in shown))
        first = next(name for name in NEEDS if name in shown)
        widgets: dict[Name, Widget] = {"chat": self._chat, **self._made}
        for name, widget in widgets.items():
            widget.display = name in shown
            widget.update_classes(
                {"first": name == first, "beside": name != first, "in-use": name == shown[0]}
            )
            # What is spare goes to the review first, which can then have two columns.
            share = NEEDS[name] + (min(spare, TWO_COLUMNS_FROM + 6 - NEEDS[name]) if name == "changes" else 0)
            widget.styles.width = share if name == "tree" and len(shown) > 1 else f"{share}fr"
        self._show_in_view()

    def _show_in_view(self) -> None:
        buffer = self.editor.current if self.editor and "editor" in self._open else None
        self._composer.in_view.follow(self.root, buffer.in_view if buffer else None)

    def _switched(self) -> None:
        if (folder := self._conversations.folder) != self.root:
            self._composer.box.take_focus()
            for pane in self._made.values():
                pane.display = False
            self._of_other_folders[self.root] = self._made
            self.root, self._made = folder, self._of_other_folders.pop(folder, {})
            self._open = [name for name in self._open if name != "editor"]
            if self.editor and self.editor.buffers:
                self._open.append("editor")
            self.fit()
            self._ui.start(self._make_those_open())
        if not self.editor:
            self._ui.start(self._bring_back_drafts())

    async def _make_those_open(self) -> None:
        for name in self._open.copy():
            await self._pane(name)
        self.fit()

    async def _bring_back_drafts(self) -> None:
        def waiting() -> list[Path]:
            if not any(self._drafts.glob("*.json")):
                return []
            from codewave.tui.files.editor.drafts import Drafts

            return Drafts(self._drafts).paths_within(self.root)

        if paths := await asyncio.to_thread(waiting):
            names = ", ".join(shown_path(self.root, path) for path in paths)
            await self._pane("editor")
            assert self.editor
            await self.editor.bring_back(paths)
            self._open += ["editor"] * ("editor" not in self._open)
            self.fit()
            key = self._keymap.label("edit")
            self._chat.note(f"Your unsaved edits to {names} were kept. {key} goes to them.", "warning")

    async def _pane(self, name: Name) -> "Pane":
        async with self._making:
            if name not in (made := self._made):
                pane = self._make(name)
                pane.display = False
                if name == "tree":
                    await self.mount(pane, before=0)
                else:
                    await self.mount(pane, after=self._chat if name == "editor" else None)
                made[name] = pane
        return made[name]

    def _make(self, name: Name) -> "Pane":
        async def open_file(path: Path, line: int | None = None) -> None:
            await self._ui.run(self.open_file(path, line))

        if name == "tree":
            from codewave.tui.files.tree.pane import TreePane

            return TreePane(self.root, open_file)
        if name == "editor":
            from codewave.tui.files.editor.pane import EditorPane

            return EditorPane(
                self.root, self._drafts, self._conversations, self._keymap.label, self._show_in_view
            )
        from codewave.tui.files.changes.pane import ChangesPane

        return ChangesPane(self.root, self._conversations, self._ui, open_file, self.undoing)
