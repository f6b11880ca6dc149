"""Finds the files that an instruction file names as `@path`."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from codewave.base.patterns import lazy_pattern
from codewave.files.disk import real

_MENTION = lazy_pattern(r"(?<!\S)@((?:\\ |[^\s\0]){1,1000})")
# What may follow a path in a sentence, or lead to one of its headings.
_TAIL = lazy_pattern(r"""[#，。、；：）].*|[.,;:!?)\]*"']{1,9}\Z""")
_MAX_MENTIONS = 2000


def imports_in(text: str, path: Path, notes: list[str]) -> list[Path]:
    """Only those that exist, since `@name` is also how people write a handle or a package."""
    found = []
    # A file that is linked from a dotfiles folder may mean its neighbours in either place.
    folders = dict.fromkeys((path.parent, real(path).parent))
    for written in dict.fromkeys(islice(_mentions(text), _MAX_MENTIONS)):
        names = (written, _TAIL.sub("", written))
        meant = (folder / os.path.expanduser(name) for name in names for folder in folders)
        if target := next(filter(os.path.isfile, meant), None):
            found.append(real(target.parent) / target.name)
        elif names[1].endswith(".md"):
            notes.append(f"@{names[1]} in {path}: there is no such file.")
    return found


def _mentions(text: str) -> Iterator[str]:
    if not _MENTION.search(text):
        return
    from markdown_it import MarkdownIt

    # Only what sets code and comments apart: emphasis would take the marks out of `__init__.py`.
    parser = MarkdownIt("zero", {"html": True})
    parser.enable(["fence", "code", "list", "blockquote", "heading", "html_block", "backticks"])
    for block in parser.parse(text):
        is_tagged = block.type == "html_block" and not block.content.lstrip().startswith("<!--")
        if is_tagged:  # People wrap whole sections in tags such as <rules>.
            parser.disable("html_block")
        for part in parser.parse(block.content) if is_tagged else [block]:
            for prose in (token.content for token in part.children or () if token.type == "text"):
                yield from (name.replace("\\ ", " ") for name in _MENTION.findall(prose))
