"""The app on the real core, without a terminal, fed the bytes that a terminal would send."""

import time
from contextlib import asynccontextmanager

from textual.pilot import Pilot

from codewave.tui.app import CodeWaveApp
from codewave.tui.compat.input_decoder import InputDecoder
from codewave.tui.pauses import LONG_PAUSE
from tests.support.screen import shows
from tests.support.terminal import ENTER, keystrokes
from tests.support.waiting import until
from tests.tui.nearby import NearbyOpener

ANSWERABLE = "Esc decide later"
_SECONDS_BETWEEN_LOOKS = 0.2


class Driven:
    def __init__(self, app):
        self.app = app
        self._frames = 0
        app.post_display_hook = self._count_frame

    def _count_frame(self):
        self._frames += 1

    @property
    def text(self):
        """The screen, with what shows through a dialog."""
        whole = self.app.screen._compositor.render_update(
            full=True, screen_stack=self.app._background_screens
        )
        return "\n".join("".join(strip.text for strip in line) for line in whole.strips)

    @property
    def box(self):
        return self.app.composer.box

    @property
    def agent(self):
        return self.conversation.agent

    @property
    def conversation(self):
        """The core's side of the one on screen."""
        return self.host.conversation

    @property
    def host(self):
        return self.app.opener.host_of(self.app.conversations.snapshot.session_id)

    def ask(self, request):
        """Has the conversation ask. The worker that it gives ends with the answer."""
        return self.app.run_worker(self.conversation.audience.ask(request))

    def send(self, *keys):
        """Types, with a pause after each argument and wherever a person would make one."""
        for burst in keys:
            self.send_at_once(*keystrokes(burst))

    def send_at_once(self, *bursts):
        decoder = InputDecoder(0, getattr(self.app, "keymap", ()))
        for message in decoder.replay(b"".join(burst.encode() + LONG_PAUSE for burst in bursts)):
            self.app._driver.process_message(message)

    async def resize(self, columns, rows):
        await Pilot(self.app).resize_terminal(columns, rows)

    async def settled(self):
        await Pilot(self.app).pause()

    def submit(self, line):
        self.send(line + ENTER)

    async def sees(self, *texts, without=None):
        looked_at, look_anyway = None, 0

        def shown():
            nonlocal looked_at, look_anyway
            # A look draws the whole screen, so it is worth it only after a new frame.
            if looked_at == self._frames and time.monotonic() < look_anyway:
                return False
            looked_at, look_anyway = self._frames, time.monotonic() + _SECONDS_BETWEEN_LOOKS
            screen = self.text
            return all(shows(screen, text) for text in texts) and not (without and shows(screen, without))

        try:
            await until(shown)
        except AssertionError:
            raise AssertionError(f"wanted {texts} without {without!r} in:\n{self.text}") from None

    async def holds(self, text):
        """Waits until the prompt box holds exactly this."""
        await until(lambda: self.box.value == text, f"{text!r} in the box")


def make_app(project, **flags):
    return CodeWaveApp(NearbyOpener(project, flags))


@asynccontextmanager
async def driven(project, size=(100, 30), **flags):
    app = make_app(project, **flags)
    async with app.run_test(size=size, notifications=True):
        yield Driven(app)


def gated(name, then=""):
    """A command that ends once the project holds a file of this name."""
    return f"until [ -e {name} ]; do sleep 0.02; done; {then}".rstrip("; ")
