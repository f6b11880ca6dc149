"""The full-screen app: its parts, and how a key reaches them."""

import contextlib
import inspect
import traceback
from collections.abc import Awaitable, Callable, Iterator

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult

from codewave.core.workspace import Workspace
from codewave.errors import CodeWaveError
from codewave.tui import keyboard
from codewave.tui.actions import files, reading, sessions
from codewave.tui.actions.table import ACTIONS, OF_EDITOR
from codewave.tui.approvals import Approvals
from codewave.tui.chat.view import ChatView
from codewave.tui.dialogs.base import Dialog
from codewave.tui.files.panes import Panes
from codewave.tui.keymap import Keymap
from codewave.tui.lifetime import Lifetime
from codewave.tui.link import ConversationLink
from codewave.tui.prompt.composer import Composer
from codewave.tui.prompt.unsent import Unsent
from codewave.tui.right_of_way import RightOfWay
from codewave.tui.status_bar import StatusBar
from codewave.tui.text import safe
from codewave.tui.themes import match_log_colours
from codewave.tui.theming import Theming


class _Chat(ChatView):
    # Letters act on a focused chat, and someone who has only clicked means them for the prompt.
    FOCUS_ON_CLICK = False


class CodeWaveApp(App[None], inherit_bindings=False):
    TITLE = "CodeWave"
    AUTO_FOCUS = "PromptBox"
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    ToastRack { dock: top; align: right top; max-height: 70%; }
    Toast { width: 56; max-width: 75%; padding: 0 1; background: $panel; }
    """

    def __init__(
        self,
        workspace: Workspace,
        *,
        pick_session: bool = False,
        on_warm: Callable[[], object] = lambda: None,
    ) -> None:
        super().__init__()
        self.animation_level = "none"
        self.workspace = workspace
        self.keymap = Keymap(
            {name: action.keys for name, action in ACTIONS.items()},
            workspace.settings.keys,
            OF_EDITOR,
        )
        self.theming = Theming(self)
        self.lifetime = Lifetime(self, on_warm)
        self.right_of_way = RightOfWay(self)
        self.link = ConversationLink(self)
        self.approvals = Approvals(self)
        self.chat = _Chat()
        self.panes = Panes(self)
        self.unsent = Unsent(self)
        self.composer = Composer(workspace.folders, self.keymap, self.unsent, self.link.secrets)
        self.status_bar = StatusBar(workspace.folders.project, self.keymap)
        self._pick_session = pick_session

    def compose(self) -> ComposeResult:
        yield self.panes
        yield self.composer
        yield self.status_bar

    async def on_mount(self) -> None:
        """Keys wait in the queue until this returns, so each of them finds a conversation."""
        if not await self.lifetime.open():
            return
        await self.composer.history.load()
        await self.unsent.open(typed_ahead=bool(getattr(self._driver, "typed_ahead", b"")))
        match_log_colours(self)
        self.composer.box.take_focus()
        self.app_resume_signal.subscribe(self, lambda _: self.refresh(layout=True))
        self.app_resume_signal.subscribe(self, lambda _: self.status_bar.check_branch())
        for warning in (*self.workspace.warnings, *self.theming.problems):
            self.chat.note(warning, "warning")
        if self._pick_session:
            await self.perform("resume")
        elif self.link.conversation.agent.options.model is None:
            await self.perform("setup")

    def on_ready(self) -> None:
        if not self.lifetime.ending:
            self.run_reported(self.lifetime.warm_up())
            self.run_reported(sessions.mention_kept_tasks(self))
            self.run_reported(self.theming.follow())

    async def on_unmount(self) -> None:
        await self.lifetime.close()
        await self.unsent.close()
        await self.theming.close()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste):
            self.right_of_way.take_back()
            if await keyboard.route(self, event):
                return
        await super().on_event(event)

    def on_app_focus(self) -> None:
        self.status_bar.check_branch()

    def on_text_selected(self) -> None:
        if text := self.screen.get_selected_text():
            reading.to_clipboard(self, text)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self.composer.activity.browsing = event.widget is self.chat
        self.panes.fit()

    async def on_chat_view_open_location(self, event: ChatView.OpenLocation) -> None:
        with self.reporting():
            await files.open_location(self, event.path, event.line)

    @property
    def in_dialog(self) -> bool:
        return len(self.screen_stack) > 1

    async def close_dialogs(self) -> None:
        while self.in_dialog:
            await self.screen.dismiss()

    async def perform(self, action: str, argument: str = "") -> None:
        """Runs an action. No key is handled meanwhile, so one that takes long starts a worker."""
        with self.reporting():
            if inspect.isawaitable(result := ACTIONS[action].run(self, argument)):
                await result

    async def pick(self, dialog: Dialog[str], use: Callable[[str], Awaitable[None]]) -> None:
        async def closed(chosen: str | None) -> None:
            if chosen:
                with self.reporting():
                    await use(chosen)

        await self.push_screen(dialog, closed)

    def run_reported(self, work: Awaitable[object]) -> None:
        async def reported() -> None:
            with self.reporting():
                await work

        self.run_worker(reported())

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        """Shows a failure where the person is looking."""
        try:
            yield
        except CodeWaveError as error:
            if self.panes.in_use == "chat":
                self.chat.note(str(error), "error")
                self.chat.follow()
            else:
                self.notify(safe(str(error)), severity="error", markup=False)

    def _fatal_error(self) -> None:
        """Textual's own report prints local variables, which may hold a key."""
        self.panic(Text(safe(traceback.format_exc())))
