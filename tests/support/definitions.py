"""Writes the files that people define things in, in the ways that their editors save them."""

import pytest

SAVED_AS = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom-crlf-blank-lines": lambda text: f"\n{text}\n\n".replace("\n", "\r\n").encode("utf-8-sig"),
}
however_saved = pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
