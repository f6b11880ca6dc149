"""Finds the tokens and passwords among what a person gives to another program, so that they are redacted.

A secret must also look random. An ordinary word, taken for one, would vanish from prompts and paths, and keep
each file that holds it out of snapshots.
"""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

# A shorter one is a placeholder such as "none", which ordinary text may well contain.
SHORTEST_SECRET = 12

_SECRET_NAME = (
    r"(?i)(?:token|key|secret|passw(?:or)?d|passphrase|bearer|credential|cookie"
    r"|(?<![a-z])(?:pass|pwd|pat|code|auth|authorization|auth.header))s?\d*$"
)
_SCHEME = r"(?i:(?:bearer|basic|token|apikey) +)?"
_NAMED_VALUE = (
    rf"""(?<![\w./-])(?=([\w-]+)\\?["']?(?:=|: |:(?=\\?["'])|:(?=B)) *\\?["']?{_SCHEME}([^\s&;"'\\]+))"""
)
_USER_IN_URL = r"://(?:[^\s/:@]*:)?([^\s/@]+)@"
# An id, unlike a token, is all hexadecimal.
_TOKEN_IN_PATH = r"(?<=[^/]/)(?![\da-f-]+(?:[/?]|$))[\w=-]{20,}(?=[/?]|$)"
# Base64 of 40 characters may begin with a slash.
_PLACE = r"\w+://.*|(?:--|\$\{|~/|\.\.?/).*|/(?![A-Za-z\d+/]{39}$).*|.*\.(?:json|pem|key|txt|ya?ml)"
_CHANGE_OF_KIND = r"[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])|[!#$%&*+?@\\^]"
_LEAST_CHANGES = 3


def credentials_in(named: Mapping[str, str], words: Sequence[str] = (), url: str = "") -> set[str]:
    """`named` are variables or headers, and `words` a command line. Elsewhere, a URL's path is no secret."""
    options = [(option, value) for option, value in itertools.pairwise(words) if option.startswith("--")]
    options += [word.partition("=")[::2] for word in words if re.fullmatch(r"[\w-]+=\S+", word)]
    pairs = [(name, re.sub(f"^{_SCHEME}", "", value.strip())) for name, value in (*named.items(), *options)]
    texts = (*named.values(), *words, url)
    hooks = [value for name, value in named.items() if "webhook" in name.lower()]

    def candidates() -> Iterator[str]:
        for name, value in (*pairs, *(pair for text in texts for pair in re.findall(_NAMED_VALUE, text))):
            if re.search(_SECRET_NAME, name) and not re.fullmatch(_PLACE, value):
                yield value
        for text in texts:
            yield from re.findall(_USER_IN_URL, text)
        for address in (url, *hooks):
            yield from re.findall(_TOKEN_IN_PATH, address)

    return set(filter(_looks_random, candidates()))


def _looks_random(value: str) -> bool:
    return len(value) >= SHORTEST_SECRET and len(re.findall(_CHANGE_OF_KIND, value)) >= _LEAST_CHANGES
