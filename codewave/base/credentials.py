"""Finds the tokens and passwords among what a person gives to another program, so that they are redacted."""

import re
from collections.abc import Iterable, Iterator, Mapping

# A shorter one is a placeholder such as "none", which ordinary text may well contain.
SHORTEST_SECRET = 12

_SECRET_WORD = r"\w*(?:token|key|secret|password|passwd)|pass|pat|auth|authorization|credentials?|cookie"
_WORDS_ABOUT_A_SECRET = (
    "file",
    "path",
    "dir",
    "sock",
    "url",
    "uri",
    "host",
    "endpoint",
    "id",
    "name",
    "type",
)
_SCHEME = r"(?i:(?:bearer|basic|token) +)?"
_NAMED_VALUE = rf"""(?<![\w-])(?=(--[\w-]+(?= )|[\w-]+(?="?[=:]))"?[=: ] *"?{_SCHEME}([^\s&;"']+))"""
_PASSWORD_IN_URL = r"://[^\s/:@]*:([^\s/@]+)@"
_PLACE = r"\w+://.*|[~.]*/.*\.\w+"


def credentials_in(named: Mapping[str, str], texts: Iterable[str] = ()) -> set[str]:
    """`named` are variables or headers, and `texts` addresses or command lines."""
    found = {re.sub(f"^{_SCHEME}", "", value.strip()) for value in _secret_ones(named.items())}
    for text in (*named.values(), *texts):
        found.update(_secret_ones(re.findall(_NAMED_VALUE, text)), re.findall(_PASSWORD_IN_URL, text))
    return {secret for secret in found if len(secret) >= SHORTEST_SECRET}


def _secret_ones(pairs: Iterable[tuple[str, str]]) -> Iterator[str]:
    for name, value in pairs:
        words = re.split("[_-]", name.lower())
        is_named_so = any(re.fullmatch(_SECRET_WORD, word) for word in words)
        if is_named_so and words[-1] not in _WORDS_ABOUT_A_SECRET and not re.fullmatch(_PLACE, value):
            yield value
