"""What an editor asks of language servers. Lines and columns count characters, from 0."""

from pathlib import Path
from typing import Literal

from codewave.events import Frozen
from codewave.protocol.requests import Request

Severity = Literal["error", "warning", "hint"]


class Document(Frozen):
    """`text` may be unsaved. Its lines end in a plain newline."""

    path: Path
    text: str


class Place(Frozen):
    path: Path
    line: int
    column: int
    label: str = ""


class Problem(Frozen):
    line: int
    column: int
    severity: Severity
    message: str


class Completion(Frozen):
    """`text` takes the place of the line's characters from `start` to the cursor."""

    label: str
    detail: str
    text: str
    start: int


class ListProblems(Request[tuple[Problem, ...] | None]):
    """None where no server checks the file. It never asks for trust."""

    document: Document


class FindPlaces(Request[tuple[Place, ...]]):
    kind: Literal["definition", "references"]
    document: Document
    line: int
    column: int


class ListSymbols(Request[tuple[Place, ...]]):
    document: Document


class GetHover(Request[str]):
    """Markdown."""

    document: Document
    line: int
    column: int


class ListCompletions(Request[tuple[Completion, ...]]):
    document: Document
    line: int
    column: int
