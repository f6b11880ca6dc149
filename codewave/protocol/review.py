"""The requests with which a person reviews, stages and commits."""

from pathlib import Path
from typing import Literal

from codewave.events import Frozen
from codewave.protocol.requests import Bytes, Request
from codewave.records import ChangedFile

ScopeKind = Literal["turn", "session", "uncommitted", "branch"]
Staged = Literal["", "partly", "wholly"]
Verb = Literal["revert", "stage", "unstage"]


class Scope(Frozen):
    """A turn is that of `prompt`, or else the last that changed a file."""

    kind: ScopeKind
    prompt: int = 0


class ReviewedFile(Frozen):
    """`letter` is git's, with ? for untracked and ! for a conflict. `change` is the agent's, if listed so."""

    path: Path
    letter: str
    staged: Staged = ""
    counts: tuple[int, int] | None = None
    renamed_from: Path | None = None
    change: ChangedFile | None = None


class Review(Frozen):
    """`turns` are the prompts that changed a file. `note` says why files may be missing."""

    scope: Scope
    title: str
    files: tuple[ReviewedFile, ...]
    turns: tuple[int, ...]
    note: str = ""


class Hunk(Frozen):
    """`text` is for showing, and `id` changes whenever the hunk does."""

    id: str
    text: str
    is_staged: bool = False


class FileDiff(Frozen):
    hunks: tuple[Hunk, ...] = ()
    remarks: tuple[str, ...] = ()


class ListReview(Request[Review]):
    """Without a scope: the session if the agent has changed a file, and else what is uncommitted."""

    scope: Scope | None = None


class GetDiff(Request[FileDiff]):
    scope: Scope
    file: ReviewedFile


class ActOnReviewed(Request[None]):
    """On one hunk, or else on the file. `UndoRewind` takes a revert back."""

    scope: Scope
    file: ReviewedFile
    verb: Verb
    hunk_id: str = ""


class StageAll(Request[None]):
    """Every uncommitted change."""


class ListStaged(Request[tuple[str, ...]]):
    """The names that a commit would take. It raises whatever would keep one from starting."""


class DraftCommitMessage(Request[str]):
    """The model sees the staged changes, less secret and denied files."""


class Commit(Request[str | None]):
    """Runs as the person's own command. The answer is its output if it failed."""

    message: str


class Rewrite(Frozen):
    """`over` is the SHA-256 of the version that `data` was made from."""

    path: Path
    data: Bytes
    over: str


class RewriteFiles(Request[None]):
    """Changes none if one is no longer as it was. `UndoRewind` takes it back."""

    rewrites: tuple[Rewrite, ...]
