"""Where an agent departs from the protocol's usual ways, by the name that it gives itself."""

import re

from acp import schema

from codewave.base.patterns import lazy_pattern
from codewave.base.values import dataclass


@dataclass(frozen=True)
class Quirks:
    # Another agent's title may be prose, or cut short, so no rule could be held against it.
    title_is_command: bool = False
    # It reads a file before it makes it, and takes every error for a failure.
    reads_missing_as_empty: bool = False
    # The text of a message that is really news of its mode.
    mode_message: re.Pattern[str] | None = None


_BY_NAME = {"gemini-cli": Quirks(True, True, lazy_pattern(r"\[MODE_UPDATE\] (\w+)"))}


def quirks_of(agent: schema.Implementation | None) -> Quirks:
    return _BY_NAME.get(agent.name if agent else "", Quirks())
