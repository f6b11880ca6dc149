"""What hooks mean by their exit codes and their output."""

import json
from dataclasses import field
from typing import Any, Literal

from pydantic import Field, ValidationError

from codewave.base.text import plain
from codewave.base.values import dataclass
from codewave.config import HookEvent
from codewave.hooks.process import Exit
from codewave.records import Stored

MAX_TEXT_CHARACTERS = 10_000

_BLOCKS = 2
_STDOUT_IS_CONTEXT = ("SessionStart", "UserPromptSubmit")
_CANNOT_BLOCK = ("SessionStart", "Notification")


class _Specific(Stored):
    permission_decision: Literal["allow", "ask", "deny"] | None = None
    permission_decision_reason: str | None = None
    updated_input: dict[str, Any] | None = None
    additional_context: str | None = None


class _Printed(Stored):
    goes_on: bool = Field(True, alias="continue")
    stop_reason: str | None = None
    system_message: str | None = None
    decision: Literal["approve", "block"] | None = None
    reason: str | None = None
    hook_specific_output: _Specific = Field(default_factory=_Specific)


@dataclass
class Answers:
    """Those of all the hooks of one event. Each list has one hook's reason or text to an item.

    `halts` end the turn, `context` is for the model, and `warnings` are for the person.
    """

    blocks: list[str] = field(default_factory=list)
    asks: list[str] = field(default_factory=list)
    halts: list[str] = field(default_factory=list)
    context: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    allows: bool = False
    new_input: dict[str, Any] | None = None

    def add(self, event: HookEvent, name: str, ended: Exit) -> None:
        if ended.code == _BLOCKS and event not in _CANNOT_BLOCK:
            self.blocks.append(_reason(ended.stderr))
        elif ended.code:
            self.warnings.append(
                f"{name} failed with exit code {ended.code}. {_cut(ended.stderr, 300)}".strip()
            )
        elif (printed := _json_object(ended.stdout)) is None:
            self.context += filter(None, [_cut(ended.stdout)] * (event in _STDOUT_IS_CONTEXT))
        else:
            try:
                self._add_printed(_Printed.model_validate(printed))
            except ValidationError as error:
                fault = error.errors()[0]
                problem = f"{name} printed a wrong {'.'.join(map(str, fault['loc']))}. {fault['msg']}."
                # It may have meant to refuse.
                (self.asks if event == "PreToolUse" else self.warnings).append(problem)

    def _add_printed(self, printed: _Printed) -> None:
        specific = printed.hook_specific_output
        decision = specific.permission_decision or printed.decision
        reason = _reason(specific.permission_decision_reason or printed.reason)
        self.blocks += [reason] * (decision in ("deny", "block"))
        self.asks += [reason] * (decision == "ask")
        self.allows |= decision in ("allow", "approve")
        self.halts += [_reason(printed.stop_reason)] * (not printed.goes_on)
        self.context += filter(None, [_cut(specific.additional_context or "")])
        self.warnings += filter(None, [_cut(printed.system_message or "")])
        if specific.updated_input is not None:
            self.new_input = specific.updated_input


def _json_object(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _reason(text: str | None) -> str:
    return _cut(text or "") or "It gave no reason."


def _cut(text: str, size: int = MAX_TEXT_CHARACTERS) -> str:
    text = plain(text).strip()
    return text if len(text) <= size else f"{text[:size]} [The rest is left out.]"
