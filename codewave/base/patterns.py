"""Regular expressions that are compiled on first use, since a launch needs few of them."""

import re
from typing import AnyStr, cast


def lazy_pattern(text: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Use its methods. The functions of `re` do not take it."""
    return cast(re.Pattern[AnyStr], LazyPattern(text, flags))


class LazyPattern:
    def __init__(self, text: str | bytes, flags: int) -> None:
        self._source = text, flags

    def __getattr__(self, name: str) -> object:
        text, flags = self._source
        setattr(self, name, member := getattr(re.compile(text, flags), name))
        return member
