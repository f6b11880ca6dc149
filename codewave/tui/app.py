"""Assembles the full-screen app: its parts, what each action runs, and how a key reaches them."""

import inspect
import signal
from collections.abc import Callable
from functools import partial
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.message import Message

from codewave.protocol.client import Opener
from codewave.protocol.requests import Background, WarmUp
from codewave.tui.actions.files import FileActions
from codewave.tui.actions.lending import Lending
from codewave.tui.actions.navigating import Navigating
from codewave.tui.actions.options import Options
from codewave.tui.actions.prompting import Prompting
from codewave.tui.actions.reading import ChatActions
from codewave.tui.actions.sessions import Sessions
from codewave.tui.actions.table import ACTIONS, OF_EDITOR, Menus
from codewave.tui.approvals import Approvals
from codewave.tui.chat.greeting import Greeting
from codewave.tui.chat.view import ChatView
from codewave.tui.company import until_there_is_another
from codewave.tui.compat.driver import TerminalApp
from codewave.tui.conversations import Conversations
from codewave.tui.files.panes import Panes
from codewave.tui.files.trusting import with_trust
from codewave.tui.keyboard import KeyRouter
from codewave.tui.keymap import Keymap
from codewave.tui.lifetime import Lifetime
from codewave.tui.mirror import Mirror
from codewave.tui.overview import Overview
from codewave.tui.prompt.composer import Composer
from codewave.tui.prompt.returned import Returned
from codewave.tui.prompt.unsent import Unsent
from codewave.tui.reporter import Reporter
from codewave.tui.right_of_way import RightOfWay
from codewave.tui.status_bar import StatusBar
from codewave.tui.themes import Theming, match_log_colours
from codewave.tui.toasts import Toasts, abridged


class _Chat(ChatView):
    # Letters act on a focused chat, and someone who has only clicked means them for the prompt.
    FOCUS_ON_CLICK = False


class CodeWaveApp(TerminalApp[None], inherit_bindings=False):
    AUTO_FOCUS = "PromptBox"
    CSS = """
    ToastRack { dock: top; align: right top; max-height: 70%; }
    Toast { width: 64; max-width: 80vw; max-height: 3; padding: 0 1; background: $panel; }
    """

    def __init__(
        self, opener: Opener, *, pick_session: bool = False, on_warm: Callable[[], object] = lambda: None
    ) -> None:
        self._last_action: str | None = None
        self._quit_key: Message | None = None
        super().__init__()
        self.opener, self._pick_session, self._on_warm = opener, pick_session, on_warm
        folders, settings, root = opener.folders, opener.settings, opener.folders.project
        self.keymap = keymap = Keymap({a.name: a.keys for a in ACTIONS.values()}, settings.keys, OF_EDITOR)
        self.conversations = conversations = Conversations(opener, self._is_closing)
        self.chat = chat = _Chat(Greeting(root.name, keymap))
        warn = partial(chat.note, level="warning")
        self.theming = Theming(self, folders.settings, settings.theme, warn)
        self.settle_looks()
        self.ui = ui = Reporter(self, chat, lambda: self.panes.in_use == "chat")
        self.composer = composer = Composer(folders, keymap, lambda: conversations.keys_in_use)
        self.status_bar = StatusBar(root, keymap)
        self.panes: Panes = Panes(folders, keymap, chat, composer, conversations, ui)
        self.right_of_way = RightOfWay(self)
        toasts = Toasts(self, conversations, self.right_of_way, composer.activity, settings.attention)
        Mirror(conversations, chat, composer, self.status_bar)
        self.approvals = Approvals(
            self, conversations, composer, keymap.label("approvals"), self.panes.leave, self._enter_is_taken
        )
        returned = Returned(conversations, composer, self.approvals.when_quiet)
        self.unsent = Unsent(folders, composer, conversations, returned, warn)
        self.lifetime: Lifetime = Lifetime(self, opener, conversations, self.unsent)
        self.keyboard = KeyRouter(self, keymap, composer, chat, self.panes, self.approvals, self.perform)
        self._files = FileActions(keymap, self.panes, composer.activity, ui)
        self._lending = Lending(self, conversations, composer.box, chat)
        self._reading = ChatActions(self, conversations, chat, composer, self.panes.leave)
        self._sessions = Sessions(
            opener, conversations, chat, composer, ui, self._files.open_location, returned.claim_own
        )
        self._overview = Overview(
            self,
            opener,
            self._shown_id,
            self._sessions.resume,
            ui,
            partial(setattr, self.status_bar, "waiting"),
            toasts.call_attention,
        )
        conversations.on_switch.append(self._overview.recount)
        self._runs = self._bind_actions()

    def _bind_actions(self) -> dict[str, Callable[..., object]]:
        chat, composer, conversations, ui = self.chat, self.composer, self.conversations, self.ui
        prompting = Prompting(conversations, composer, chat, self.panes, self.keymap, ui, self.perform)
        options = Options(self, self.opener, conversations, self.theming, chat, ui, prompting.command)
        menus = Menus(conversations, self.keymap, composer.box, ui, self.perform)
        navigating = Navigating(conversations, self.panes, ui, lambda: self._files.current()[1])
        groups = (navigating, self._files, self._reading, self._sessions, prompting, options, menus)
        return {
            **{
                name: getattr(group, name)
                for group in groups
                for name in ACTIONS
                if name in vars(type(group))
            },
            **{
                name: partial(prompting.command, name)
                for name in ("model", "effort", "compact", "cost", "languages", "rename")
            },
            "shell": lambda command: ui.start(self._lending.shell(command)),
            "editor": lambda: ui.start(self._lending.editor()),
            "newline": partial(composer.box.type, "\n"),
            "rewind": lambda: self.panes.undoing.offer_rewind(),
            "leave_out": composer.in_view.leave_out,
            "approvals": self.approvals.review,
            "background": partial(conversations.request, Background()),
            "page_up": chat.action_page_up,
            "page_down": chat.action_page_down,
            "end": chat.follow,
            "suspend": self.action_suspend_process,
            "sessions": self._overview.show,
            "detach": partial(self._files.close_to_quit, self.lifetime.detach),
            "quit": partial(self._files.close_to_quit, self.lifetime.quit),
        }

    def notify(self, message: str, *, title: str = "", **options: Any) -> None:
        """The chat gets the whole of what a toast has no room for."""
        if (short := abridged(self, message, bool(title))) != message:
            self.chat.note(message, "error" if options.get("severity") == "error" else "info")
        super().notify(short, title=title, **options)

    def compose(self) -> ComposeResult:
        yield from (self.panes, self.composer, self.status_bar)

    async def on_mount(self) -> None:
        """Keys wait in the queue until this returns, so each of them finds a conversation."""
        if self.has_keys_typed_ahead:  # They may send a prompt, which need not wait for the first frame.
            self.right_of_way.give()
        if not await self.lifetime.open():
            return
        await self.composer.histories[self.opener.folders.project].load()
        await self.unsent.open(self.approvals.when_quiet if self.has_keys_typed_ahead else None)
        match_log_colours(self)
        self.composer.box.take_focus()
        self.app_resume_signal.subscribe(self, lambda _: self.refresh(layout=True))
        self.app_resume_signal.subscribe(self, lambda _: self.status_bar.check_branch())
        for warning in self.theming.problems:
            self.chat.note(warning, "warning")
        if self._pick_session:
            await self.perform("resume")
        elif self.conversations.snapshot.model is None:
            await self.perform("setup")

    def on_ready(self) -> None:
        if not self.lifetime.ending:
            self.conversations.start(self._warm_up())
            self.ui.start(self.theming.follow())

    async def on_unmount(self) -> None:
        await self.lifetime.close()
        await self.theming.close()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste):
            self.right_of_way.take_back()
            if not event.is_forwarded:
                await self.conversations.settled()
                if event is self._quit_key and not self.lifetime.ending:
                    self.conversations.patience.renew()
                if self._is_closing() or await self.keyboard.route(event):
                    return
        await super().on_event(event)

    def post_message(self, message: Message) -> bool:
        """Sees a key as it joins the queue, where it may be stuck behind a request to a hung host."""
        if isinstance(message, events.Key) and not message.is_forwarded:
            before, self._last_action = self._last_action, self.keymap.action(message.key)
            if self._last_action == "quit" or before == self._last_action == "interrupt":
                self._quit_key = message
                self.conversations.patience.run_out()
        return super().post_message(message)

    def on_app_focus(self) -> None:
        self.status_bar.check_branch()

    def on_text_selected(self) -> None:
        if text := self.screen.get_selected_text():
            self._reading.to_clipboard(text)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self.composer.activity.browsing = event.widget is self.chat
        self.panes.fit()

    async def on_chat_view_open_location(self, event: ChatView.OpenLocation) -> None:
        await self.ui.run(self._files.open_location(event.path, event.line))

    async def perform(self, name: str, argument: str = "") -> None:
        """Runs an action. No key is handled meanwhile, so one that takes long starts a worker."""

        async def run() -> None:
            if inspect.isawaitable(result := self._runs[name](*[argument] * ACTIONS[name].takes_argument)):
                await result

        await self.ui.run(with_trust(self.conversations, self.ui, run))

    def signalled(self, number: int) -> None:
        meant_for_command = self._lending.is_lent and number in (signal.SIGINT, signal.SIGQUIT)
        if not meant_for_command:
            self.composer.hurry()  # Closing takes time, which a kill may not give it.
            self.lifetime.end(None if number == signal.SIGHUP else "end", 128 + number)

    def _is_closing(self) -> bool:
        return self.lifetime.ending or not self.is_running

    def _enter_is_taken(self) -> bool:
        return self.keyboard.in_dialog or bool(self.composer.box.text) or self.panes.in_use != "chat"

    def _shown_id(self) -> str:
        return self.conversations.snapshot.session_id

    async def _follow_others(self) -> None:
        await until_there_is_another(self.opener, self._shown_id)
        self.chat.prepare()  # A switch to that one would wait for it.
        await self._overview.follow()

    async def _warm_up(self) -> None:
        try:
            await self.conversations.request(WarmUp())
        finally:
            self._on_warm()
            if not self._is_closing():
                self.ui.start(self._follow_others())
        await self._sessions.mention_kept_tasks()
        await self._sessions.mention_others()
