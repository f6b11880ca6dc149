"""Draws a short stretch of Markdown as lines."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from codewave.tui.chat.ink import BLANK, PLAIN, Ink, Line
from codewave.tui.chat.links import link_to, mark_targets
from codewave.tui.text import safe

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

NARROWEST_COLUMN = 8
_EMPHASIS = {"strong": Style(bold=True), "em": Style(italic=True), "s": Style(strike=True)}


@cache
def parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Each stretch is parsed alone, so a link's definition would vanish and serve no link.
    return MarkdownIt("js-default", {"maxNesting": 30}).disable("reference")


def draw_code(code: str, language: str, margin: Segment, width: int, ink: Ink) -> list[Line]:
    text = Text()
    for piece, colour in ink.highlighter.pieces(safe(code), language):
        text.append(piece, ink[colour])
    inset = Segment(" ", ink["shade"])
    return [
        line._replace(strip=Strip([margin, *line.strip]), start=line.start + len(margin.text))
        for line in ink.wrap(text, width - margin.cell_length, inset, inset, ink["shade"])
    ]


def draw_markdown(source: str, indent: int, width: int, ink: Ink) -> list[Line]:
    lines: list[Line] = []
    margins = [" " * indent]
    bullets: dict[int, str] = {}  # By depth, those that wait for their item's first line.
    numbers: list[int | None] = []
    style = PLAIN

    def margin() -> Segment:
        return Segment("".join(bullets.pop(i, blank) for i, blank in enumerate(margins)), ink["muted"])

    def write(text: Text) -> None:
        first, *others = ink.wrap(text, width, bullet := margin(), margin())
        lines.extend([first._replace(text=bullet.text + first.text, start=0), *others])

    tokens = iter(parser().parse(safe(source)))
    for token in tokens:
        if token.level == 0 and token.nesting >= 0 and lines and token.tag not in ("ul", "ol"):
            lines.append(BLANK)
        match token.type:
            case "inline":
                write(_inline(token, style, ink))
            case "heading_open":
                style = ink["bold"] + ink["primary" if token.tag in ("h1", "h2") else "plain"]
            case "heading_close":
                style = PLAIN
            case "bullet_list_open":
                numbers.append(None)
            case "ordered_list_open":
                numbers.append(int(token.attrs.get("start", 1)))
            case "bullet_list_close" | "ordered_list_close":
                numbers.pop()
            case "list_item_open":
                number = numbers[-1]
                numbers[-1] = None if number is None else number + 1
                bullets[len(margins)] = "• " if number is None else f"{number}. "
                margins.append(" " * len(bullets[len(margins)]))
            case "blockquote_open":
                margins.append("│ ")
            case "list_item_close" | "blockquote_close":
                if len(margins) - 1 in bullets:
                    write(Text())
                margins.pop()
            case "fence" | "code_block":
                lines += draw_code(token.content.removesuffix("\n"), token.info.strip(), margin(), width, ink)
            case "hr":
                write(Text("─" * (width - len("".join(margins))), ink["faint"]))
            case "table_open":
                for row in _table(list(_rows(tokens, ink)), width - len("".join(margins)), ink):
                    write(row)
    return lines


def _inline(token: "Token", base: Style, ink: Ink) -> Text:
    text = Text(style=base)
    opened: list[tuple[int, Token]] = []
    links: list[tuple[str, int, int]] = []

    def link(start: int, target: str) -> None:
        """The address shows too, so that a label cannot hide where it leads."""
        links.append((target, start, len(text)))
        if parser().normalizeLink(text.plain[start:]) != target:
            text.append(f" ({safe(target)})", ink["muted"])

    for child in token.children or ():
        start = len(text)
        if child.nesting == 1:
            opened.append((start, child))
        elif child.nesting == -1:
            start, opener = opened.pop()
            if child.tag == "a":
                link(start, str(opener.attrs["href"]))
            else:
                text.stylize(_EMPHASIS[child.tag], start)
        elif child.tag == "br":
            text.append("\n")
        elif child.type == "image":
            text.append(safe(child.content) or "image")
            link(start, str(child.attrs["src"]))
        else:
            text.append(safe(child.content), ink["accent"] if child.type == "code_inline" else None)
    mark_targets(text)
    for target, start, end in links:
        text.stylize(ink["primary"] + link_to(target), start, end)
    return text


def _rows(tokens: Iterator["Token"], ink: Ink) -> Iterator[list[Text]]:
    row: list[Text] = []
    opener = None
    for token in tokens:
        if token.type == "table_close":
            return
        if token.type == "tr_close":
            yield row
            row = []
        elif token.type == "inline" and opener:
            row.append(_inline(token, ink["bold" if opener.tag == "th" else "plain"], ink))
            side = str(opener.attrs.get("style", "")).removeprefix("text-align:")
            row[-1].justify = "right" if side == "right" else "center" if side == "center" else "left"
        opener = token


def _table(rows: list[list[Text]], width: int, ink: Ink) -> Iterator[Text]:
    from rich import box
    from rich.table import Column, Table

    head, *body = rows
    if body and sum(min(NARROWEST_COLUMN, cell.cell_len) + 3 for cell in head) > width + 3:
        for row in body:  # Too many columns for the screen: one cell a line.
            yield from (Text.assemble(name, ": ", cell) for name, cell in zip(head, row, strict=True))
            yield Text()
        return
    columns = (Column(cell, overflow="fold") for cell in head)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, border_style=ink["faint"])
    for row in body:
        table.add_row(*row)
    for line in ink.console.render_lines(table, ink.console.options.update_width(max(2, width)), pad=False):
        yield Text.assemble(*((segment.text, segment.style or PLAIN) for segment in line))
