"""The entries of the chat. A block holds facts, and gives parts only when it is looked at."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

from codewave.base.text import last_lines, plain
from codewave.records import ENDED, Notice, UserMessage
from codewave.tui.chat.parts import Header, Output, Part, Plain, cut
from codewave.tui.chat.splitter import Splitter
from codewave.tui.text import notice_colour, notice_headline

TAIL_LINES = 5
_ATTACHED = re.compile(r"(?m)^\[(Attached|Open in the editor|Selected in the editor): (.+)\]$")


class Block(ABC):
    foldable = False
    folded = True
    speaker = ""  # In an export, a heading names each change of speaker.
    _parts: Sequence[Part] | None = None

    @property
    def parts(self) -> Sequence[Part]:
        if self._parts is None:
            self._parts = self.build(self.folded)
        return self._parts

    def joins(self, above: "Block") -> bool:
        """Whether it follows that block with no blank line."""
        return False

    def changed(self) -> None:
        self._parts = None

    def toggle(self) -> None:
        self.folded = not self.folded
        self.changed()

    @abstractmethod
    def build(self, folded: bool) -> Sequence[Part]: ...

    @abstractmethod
    def content(self) -> str:
        """What copying the block takes."""

    def markdown(self) -> str:
        """Its share of an export."""
        return ""


def marked(text: str, colour: str, mark: str, mark_colour: str = "", shaded: bool = False) -> list[Part]:
    return [
        Plain(piece, colour, " " * len(mark) if number else mark, mark_colour, shaded)
        for number, piece in enumerate(cut(text))
    ]


def output(text: str, colour: str = "muted") -> list[Part]:
    return [Output(piece, colour) for piece in cut(text.rstrip())] if text.strip() else []


def tail(text: str, lines: int = TAIL_LINES) -> list[Part]:
    kept = last_lines(text, lines, 4000)
    return [Output(kept, clipped=True)] if kept.strip() else []


def fenced(text: str, language: str = "") -> str:
    text = plain(text).rstrip()
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}\n\n" if text else ""


class PromptBlock(Block):
    speaker = "You"

    def __init__(self, message: UserMessage) -> None:
        self._message = message

    def build(self, folded: bool) -> Sequence[Part]:
        parts = marked(self._message.text.rstrip(), "plain", "› ", "primary", shaded=True)
        lines = [f"{how}: {what}" for how, what in _ATTACHED.findall(self._message.attached)]
        lines += [
            f"Image: {each.media_type}, {len(each.base64) * 3 // 4000 or 1:,} kB"
            for each in self._message.images
        ]
        return parts + [part for line in lines for part in marked(line, "muted", "  + ")]

    def content(self) -> str:
        return self._message.text

    def markdown(self) -> str:
        return self._message.text


class Streamed(Block):
    """Text that grows, and is then replaced by its final form."""

    def __init__(self, text: str = "") -> None:
        self._pieces = [text]

    def feed(self, text: str) -> None:
        self._pieces.append(text)
        self.changed()

    def settle(self, text: str) -> None:
        self._pieces = [text]
        self.changed()

    def content(self) -> str:
        self._pieces = ["".join(self._pieces)]
        return self._pieces[0]


class Answer(Streamed):
    speaker = "CodeWave"
    _splitter: Splitter | None = None

    def feed(self, text: str) -> None:
        super().feed(text)
        if self._splitter:
            self._splitter.feed(text)

    def settle(self, text: str) -> None:
        if text != self.content():
            self._splitter = None
        super().settle(text)

    def build(self, folded: bool) -> Sequence[Part]:
        self._splitter = self._splitter or Splitter(self.content())
        return self._splitter.parts()

    def markdown(self) -> str:
        return self.content()


class MarkdownNote(Answer):
    def markdown(self) -> str:
        return ""


class Aside(Streamed):
    """Reasoning or injected context: dim, and one line until it is unfolded."""

    foldable = True

    def __init__(self, title: str, text: str = "") -> None:
        super().__init__(text)
        self._title = title

    def build(self, folded: bool) -> Sequence[Part]:
        text = self.content().strip()
        if not text:
            return []
        lines = text.count("\n") + 1
        facts = f"{lines:,} lines" if lines > 1 else ""
        header = Header(name=self._title, mark="▸" if folded else "▾", name_colour="muted", facts=facts)
        return [header] if folded else [header, *marked(text, "muted", "  ")]


class Note(Block):
    """A plain line of the app's own. `exported` ones tell how a turn or a reply ended."""

    def __init__(self, text: str, colour: str, mark: str, exported: bool = False) -> None:
        self._text, self._colour, self._mark, self._exported = text, colour, mark, exported

    def build(self, folded: bool) -> Sequence[Part]:
        return marked(self._text.rstrip(), self._colour, f"{self._mark} ")

    def content(self) -> str:
        return self._text

    def markdown(self) -> str:
        return "> " + self._text.replace("\n", "\n> ") if self._exported else ""


class News(Block):
    """A notice. Folded, it shows no more than why the task failed or what it waits for."""

    def __init__(self, notice: Notice) -> None:
        self._notice = notice
        self.foldable = bool(self._details())

    def joins(self, above: Block) -> bool:
        return isinstance(above, News)

    def build(self, folded: bool) -> Sequence[Part]:
        notice = self._notice
        mark, _, headline = notice_headline(notice).partition(" ")
        parts = marked(headline, notice_colour(notice), f"{mark} ")
        if not folded:
            return parts + output(self._details())
        if notice.task.status == "failed":
            why, reason = notice.error_tail or notice.detail, notice.task.reason or ""
            return parts + tail(why) + tail("" if reason in why else reason)
        return parts if notice.event == ENDED else parts + tail(notice.detail)

    def content(self) -> str:
        return f"{notice_headline(self._notice)}\n{plain(self._details())}".rstrip()

    def markdown(self) -> str:
        return f"> {notice_headline(self._notice)}\n\n{fenced(self._details())}"

    def _details(self) -> str:
        details = self._notice.detail.rstrip()
        for more in (self._notice.error_tail.rstrip(), self._notice.task.reason):
            if more and more not in details:
                details += "\n" + more
        return details.lstrip("\n")
