"""The commit dialog. A commit goes on when the dialog is closed, and its message stays until it is made."""

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static, TextArea

from codewave.base.text import last_lines
from codewave.errors import CodeWaveError
from codewave.protocol.requests import listing
from codewave.protocol.review import Commit, DraftCommitMessage
from codewave.tui.conversations import Conversations
from codewave.tui.dialogs.base import Dialog
from codewave.tui.files.changes.comments import ReviewNotes
from codewave.tui.keymap import in_typed_order
from codewave.tui.text import counted, one_line, safe
from codewave.tui.typing_area import TypingArea

_OUTPUT_LINES = 8


class _Message(TypingArea):
    BINDINGS = in_typed_order(TextArea.BINDINGS)


class CommitDialog(Dialog[None]):
    DEFAULT_CSS = """
    CommitDialog {
        #frame { padding: 1 1; }
        #frame > Static { padding: 0 1; max-height: 9; }
        #staged { color: $text-muted; max-height: 2; }
        _Message, _Message:focus { height: 6; margin: 1 0; padding: 0 1; background: $panel; }
        _Message .text-area--placeholder { color: $text-muted; }
    }
    """

    def __init__(self, conversations: Conversations, notes: ReviewNotes, staged: tuple[str, ...]) -> None:
        super().__init__(
            f"Commit {counted(len(staged), 'file')}", "Ctrl-S commit · Ctrl-D draft it · Esc close"
        )
        self._conversations, self._notes, self._staged = conversations, notes, staged
        self._box = _Message(
            notes.message, compact=True, highlight_cursor_line=False, placeholder="The message"
        )
        self._box.cursor_blink = False
        self._news, self._is_busy = Static(), False

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from (Static(Content(listing(self._staged)), id="staged"), self._box, self._news)

    def on_mount(self) -> None:
        self._box.move_cursor(self._box.document.end)

    def on_text_area_changed(self) -> None:
        self._keep()

    async def take(self, event: events.Key | events.Paste) -> bool:
        key = event.key if isinstance(event, events.Key) else ""
        text = event.text if isinstance(event, events.Paste) else (event.character or "") * event.is_printable
        if key in ("ctrl+s", "ctrl+d"):
            if not self._is_busy:
                self._is_busy = True
                self._keep()
                if key == "ctrl+s":  # The app's, so that closing the dialog does not abandon it.
                    self.app.run_worker(self._commit())
                else:
                    self.run_worker(self._draft())
        elif text or key in ("enter", "ctrl+j"):
            self._box.replace(safe(text) or "\n", *self._box.selection, maintain_selection_offset=False)
        else:
            return False
        return True

    def action_close(self) -> None:
        self._keep()
        super().action_close()

    def _keep(self) -> None:
        if self._notes.message != self._box.text:
            self._notes.message = self._box.text
            self._conversations.start(self._notes.store())

    async def _draft(self) -> None:
        self._say("The model is writing a message…")
        try:
            draft = await self._conversations.request(DraftCommitMessage())
        except CodeWaveError as error:
            self._say(str(error), "$error")
        else:
            self._box.insert(safe(draft) + "\n\n" * bool(self._box.text), (0, 0))
            self._say("")
        self._is_busy = False

    async def _commit(self) -> None:
        app, message = self.app, self._box.text
        self._say("Committing. Esc closes this, and the commit goes on in the conversation.")
        try:
            failure = await self._conversations.request(Commit(message))
        except CodeWaveError as error:
            failure = str(error)
        self._is_busy, is_open = False, self in app.screen_stack
        if failure is None:
            self._notes.message = ""
            self._conversations.start(self._notes.store())
            app.notify(one_line(message.strip().partition("\n")[0]), title="Committed", markup=False)
            if is_open:
                self.answer(None)
        elif is_open:
            self._say(
                f"Not committed. The conversation has all output.\n{last_lines(failure, _OUTPUT_LINES, 560)}",
                "$error",
            )
        else:
            app.notify(
                "The commit failed. Its output is in the conversation, and its message is kept.",
                severity="error",
            )

    def _say(self, text: str, colour: str = "$text-muted") -> None:
        self._news.update(Content.styled(safe(text), colour))
