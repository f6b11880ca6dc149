"""The dialog of `/permissions`: each rule with its source, and a line that adds one."""

from collections.abc import Awaitable
from typing import get_args

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from codewave.config import RuleKind
from codewave.errors import CodeWaveError, UsageError
from codewave.protocol.requests import AddRule, ListedRule, ListRules, RemoveRule
from codewave.tui.conversations import Conversations
from codewave.tui.dialogs.base import LineInput, ListDialog
from codewave.tui.keymap import in_typed_order
from codewave.tui.text import on_one_line, safe

_COLOURS = {"allow": "$success", "ask": "$warning", "deny": "$error"}
_WIDTH, _KIND_COLUMNS = 110, 7
# The border, the padding and the scrollbar.
_FRAME_WIDTH, _ROWS_AROUND_LIST = 9, 12
_KEYS = "Enter add · Tab kind · Ctrl-S how long · Ctrl-X remove · Esc close"


class PermissionsDialog(ListDialog[None]):
    DEFAULT_CSS = f"""
    PermissionsDialog {{
        #frame {{ width: {_WIDTH}; }}
        HorizontalGroup {{ margin-top: 1; }}
        #adding {{ width: auto; padding: 0 1; }}
        LineInput {{ width: 1fr; }}
        #said {{ padding: 0 1; max-height: 4; }}
    }}
    """
    BINDINGS = in_typed_order([("tab", "kind"), ("ctrl+s", "scope"), ("ctrl+x", "remove")])

    def __init__(self, conversations: Conversations, rules: tuple[ListedRule, ...]) -> None:
        super().__init__("Permission rules", _KEYS)
        self._conversations, self._rules = conversations, rules
        self._kind: RuleKind = "allow"
        self._for_session = False
        self._line = LineInput("A new rule, such as Bash(pytest *)")
        self._adding, self._said = Static(self._what_is_added(), id="adding"), Static(id="said")

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from (self.choices, HorizontalGroup(self._adding, self._line), self._said)

    def on_mount(self) -> None:
        self._draw()

    def on_resize(self) -> None:
        self.choices.styles.max_height = max(3, self.app.size.height - _ROWS_AROUND_LIST)
        self._draw()

    def action_kind(self) -> None:
        kinds = get_args(RuleKind)
        self._kind = kinds[(kinds.index(self._kind) + 1) % len(kinds)]
        self._adding.update(self._what_is_added())

    def action_scope(self) -> None:
        self._for_session = not self._for_session
        self._adding.update(self._what_is_added())

    async def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.prevent_default()  # A click only points at a rule.

    async def action_choose(self) -> None:
        if text := self._line.value.strip():
            adding = self._conversations.request(AddRule(self._kind, text, self._for_session))
            if await self._change(adding, f"Added: {self._kind} {text}"):
                self._line.value = ""

    async def action_remove(self) -> None:
        if self._rules:
            rule = self._rules[self.choices.highlighted or 0]
            await self._change(self._remove(rule), f"Removed: {rule.kind} {rule.text}")

    async def _remove(self, rule: ListedRule) -> None:
        if not rule.removable:
            raise UsageError(f"This rule comes from {rule.source}.", "Remove it there.")
        await self._conversations.request(RemoveRule(rule.kind, rule.text))

    async def _change(self, change: Awaitable[None], done: str) -> bool:
        try:
            await change
            self._rules = await self._conversations.request(ListRules())
        except CodeWaveError as error:
            self._said.update(Content.styled(safe(str(error)), "$error"))
            return False
        self._said.update(Content.styled(on_one_line(done), "$text-muted"))
        self._draw()
        return True

    def _what_is_added(self) -> Content:
        how_long = "This session" if self._for_session else "Always"
        return Content.assemble(f"{how_long} ", (self._kind, _COLOURS[self._kind]))

    def _draw(self) -> None:
        cursor = self.choices.highlighted or 0
        rows = [Option(self._row(rule)) for rule in self._rules]
        self.choices.set_options(rows or [Option("There are no rules yet", disabled=True)])
        self.choices.highlighted = min(cursor, len(rows) - 1) if rows else None

    def _row(self, rule: ListedRule) -> Content:
        """Neither the rule nor its source is cut: where they do not fit side by side, the row wraps."""
        text, source = on_one_line(rule.text), on_one_line(rule.source)
        room = min(_WIDTH, self.app.size.width) - _FRAME_WIDTH - _KIND_COLUMNS
        gap = room - cell_len(text) - cell_len(source)
        between = " " * gap if gap > 1 else "\n" + " " * _KIND_COLUMNS
        kind = (rule.kind.ljust(_KIND_COLUMNS), _COLOURS[rule.kind])
        return Content.assemble(kind, text, between, (source, "$text-muted"))
