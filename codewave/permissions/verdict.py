"""What the policy says of an action, or of one part of it."""

from collections.abc import Iterable
from typing import Literal

from codewave.base.values import dataclass


@dataclass(frozen=True)
class Verdict:
    """`changes` is false only for what is known to be a read.

    An ask has the `rules` that would allow it, if any can, and the narrowest `mode` that would.
    `rule` is the deny rule behind it, if there is one.
    `is_confined` says that it holds for a run in the sandbox.
    """

    kind: Literal["allow", "ask", "deny"]
    why: str = ""
    rules: tuple[str, ...] = ()
    changes: bool = False
    mode: Literal["accept-edits", "bypass"] | None = "bypass"
    rule: str = ""
    is_confined: bool = False


ALLOW = Verdict("allow")


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict on a whole, from those on its parts."""
    asks, changes = [], False
    for verdict in verdicts:
        if verdict.kind == "deny":
            return verdict
        changes |= verdict.changes
        if verdict.kind == "ask":
            asks.append(verdict)
    if not asks:
        return Verdict("allow", changes=changes)
    reasons = list(dict.fromkeys(ask.why for ask in asks))
    why = " ".join(reasons[:3]) + (f" And {len(reasons) - 3} more such." if reasons[3:] else "")
    rules = [rule for ask in asks for rule in ask.rules] if all(ask.rules for ask in asks) else []
    mode = max((ask.mode for ask in asks), key=["accept-edits", "bypass", None].index)
    return Verdict("ask", why, tuple(dict.fromkeys(rules)), changes, mode, max(ask.rule for ask in asks))
