"""The smallest app around a chat view, and the records that the tests show in it."""

from contextlib import asynccontextmanager

from textual.app import App

from codewave.events import Recorded
from codewave.records import BackgroundTask, Reply, ToolCall, ToolResult, UserMessage
from codewave.tui.chat.transcript import Transcript
from codewave.tui.chat.view import ChatView
from tests.support.waiting import until

DIFF = "--- a/src/a.py\n+++ b/src/a.py\n@@ -1,2 +1,2 @@\n def f():\n-    return 1\n+    return 2\n"


class Host(App):
    def __init__(self):
        super().__init__()
        self.opened = []

    def compose(self):
        self.chat = ChatView()
        yield self.chat

    def on_chat_view_open_location(self, message):
        self.opened.append((message.path, message.line))

    def open_url(self, url, **_):
        self.opened.append(url)

    def record(self, *records):
        for record in records:
            self.chat.show(Recorded(record))

    def strips(self):
        return self.chat.render_lines(self.chat.size.region)

    def lines(self):
        return [strip.text[2:-2].rstrip() for strip in self.strips()]

    def text(self):
        return "\n".join(self.lines()).rstrip()

    def place_of(self, text):
        return next((s.text.index(text), y) for y, s in enumerate(self.strips()) if text in s.text)

    def style_of(self, text):
        return next(segment.style for strip in self.strips() for segment in strip if text in segment.text)

    def colour_of(self, text):
        return self.style_of(text).color.triplet.hex.upper()

    async def sees(self, text):
        await until(lambda: text in self.text())


@asynccontextmanager
async def hosted(*records, size=(60, 20)):
    app = Host()
    async with app.run_test(size=size) as app.pilot:
        app.chat.load(Transcript(records))
        await app.pilot.pause()
        yield app


def task(**fields):
    usual = {"id": "t1", "type": "shell", "start_time": 1000, "end_time": 13_000, "output_path": "/log"}
    return BackgroundTask(**usual | fields)


def call(name, result=None, id="c1", **arguments):
    """The records of one call, and of its result if there is one."""
    reply = Reply(calls=(ToolCall(id=id, name=name, arguments=arguments),))
    return [reply, ToolResult(call_id=id, **result)] if result else [reply]


def exchanges(count):
    for n in range(count):
        yield UserMessage(text=f"question {n}.")
        yield Reply(text=f"answer {n}.")
