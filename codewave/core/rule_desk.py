"""Lists, adds and removes a conversation's rules, for requests and for `/permissions`."""

import asyncio
from typing import cast, get_args

from codewave.base.text import plain
from codewave.base.values import dataclass
from codewave.config import RuleKind
from codewave.errors import UsageError
from codewave.permissions.modes import Modes
from codewave.permissions.policy import Policy
from codewave.protocol.requests import ListedRule

_AUTO = ListedRule("allow", "auto", "the mode that this project starts in", True)
_USAGE = "/permissions allow, ask or deny RULE adds one, and /permissions remove RULE takes one back."


@dataclass(frozen=True)
class RuleDesk:
    policy: Policy
    modes: Modes

    async def listed(self) -> tuple[ListedRule, ...]:
        entries = await asyncio.to_thread(self.policy.book.listed)
        rules = [ListedRule(e.kind, e.rule.text, e.source, e.is_removable) for e in entries]
        return (*rules, _AUTO) if self.modes.takes_auto else tuple(rules)

    async def remove(self, kind: RuleKind, text: str) -> None:
        if (kind, text) == (_AUTO.kind, _AUTO.text) and self.modes.takes_auto:
            await self.modes.remember(False)
            if self.policy.mode == "auto":
                self.modes.set("default")
        elif not await self.policy.remove_rule(kind, text):
            source = next((r.source for r in await self.listed() if (r.kind, r.text) == (kind, text)), None)
            if source:
                raise UsageError(f"The rule {text} comes from {source}.", "Take it out there.")
            raise UsageError(f"There is no rule {text}.", "/permissions lists them.")

    async def command(self, argument: str) -> str:
        verb, text = [*argument.split(None, 1), "", ""][:2]
        rules = await self.listed()
        if not verb:
            lines = [f"{rule.kind:<5}  {rule.text}  ({rule.source})" for rule in rules]
            return plain("\n".join([*(lines or ["There are no rules."]), _USAGE]))
        if text and verb in get_args(RuleKind):
            await self.policy.add_rules(cast(RuleKind, verb), [text], save=True)
            return plain(f"Saved for this project: {verb} {text}")
        if text and verb == "remove":
            # Of two with the same text the allow goes first, so that nothing is loosened by mistake.
            named = sorted((rule for rule in rules if rule.text == text), key=lambda rule: rule.removable)
            await self.remove(kind := named[-1].kind if named else "allow", text)
            return plain(f"Removed: {kind} {text}")
        raise UsageError("/permissions does not take that.", _USAGE)
