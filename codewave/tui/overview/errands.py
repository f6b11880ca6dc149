"""What the overview does to a conversation without switching to it."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from codewave.errors import CodeWaveError
from codewave.protocol.client import Opener
from codewave.protocol.requests import Submit
from codewave.tui.dialogs.base import Dialog, LineInput, ListDialog
from codewave.tui.keymap import in_typed_order
from codewave.tui.text import one_line, safe

_NAME_COLUMNS = 40


def _titled(name: str) -> str:
    return Content(one_line(name)).truncate(_NAME_COLUMNS, ellipsis=True).plain


class SendDialog(Dialog[bool]):
    """It stays open with the line until that is taken, so a failure loses nothing."""

    DEFAULT_CSS = "SendDialog Static { display: none; margin-top: 1; padding: 0 1; color: $error; }"
    BINDINGS = in_typed_order([("enter", "send")])

    def __init__(self, opener: Opener, session_id: str, name: str) -> None:
        super().__init__(f"Send to {_titled(name)}", "Enter send · Esc go back")
        self._opener, self._session_id = opener, session_id
        self._line, self._problem = LineInput("A prompt, or /steer TEXT"), Static()
        self._is_sending = False

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from (self._line, self._problem)

    def action_send(self) -> None:
        if self._line.value.strip() and not self._is_sending:
            self._is_sending = True
            self.app.run_worker(self._send(self._line.value))

    async def _send(self, text: str) -> None:
        try:
            async with self._opener.visit(self._session_id, resumes=True) as client:
                answer = await client.request(Submit(text))
        except CodeWaveError as error:
            self._is_sending, self._problem.display = False, True
            self._problem.update(Content(safe(str(error))))
            if not self.is_active:
                self.app.notify(safe(f"{error}\nNot sent: {text}"), severity="error", markup=False)
        else:
            if answer:
                self.app.notify(safe(answer.text), markup=False)
            self.answer(True)


class StopDialog(ListDialog[bool]):
    AUTO_FOCUS = "OptionList"
    DEFAULT_CSS = "StopDialog #frame { width: 64; } StopDialog Static { margin-bottom: 1; padding: 0 1; }"

    def __init__(self, name: str) -> None:
        super().__init__(
            f"Stop {_titled(name)}?", "↑↓ move · Enter choose · Esc go back", "Stop it", "Go back"
        )

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from (Static("Its turn and its tasks end. You can resume it later."), self.choices)

    def action_choose(self) -> None:
        self.answer(self.choices.highlighted == 0)
