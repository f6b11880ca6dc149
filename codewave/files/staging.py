"""Stages, unstages and reverts, with the repository's own filters. Everything blocks."""

import os
import re
from collections.abc import Iterable

from codewave.errors import FileError
from codewave.files.disk import read_bytes, shown
from codewave.files.git_changes import GitChanges, Patch
from codewave.files.hunks import Piece, twin_of
from codewave.files.repository import Repository
from codewave.protocol.review import ReviewedFile


class Staging:
    def __init__(self, repository: Repository) -> None:
        self._git, self.changes = repository.git, GitChanges(repository, is_trusted=True)

    def stage_all(self) -> None:
        self._refuse_markers(self.changes.status().values())
        self._git("add", "--all")

    def stage(self, file: ReviewedFile, piece: Piece | None) -> None:
        if (now := self._now(file)) is None or now.staged == "wholly":
            return
        if piece and now.letter == "!":
            raise FileError("A file in conflict is staged whole.", "Resolve it, and stage it from the list.")
        if piece and (patch := self.changes.unstaged(now)).target:
            self._apply(patch, self._twin(piece, patch, "staged"), "--cached")
        else:
            self._refuse_markers([now])
            self._git("add", "--all", "--", *self.changes.named(now.path))

    def unstage(self, file: ReviewedFile, piece: Piece | None) -> None:
        if (now := self._now(file)) is None or not now.staged:
            return
        if piece and (patch := self.changes.staged(now)).target:
            self._apply(patch, self._twin(piece, patch, "unstaged"), "--cached", "--reverse")
        else:
            self._git("reset", "--quiet", "--", *self.changes.named(now.path, now.renamed_from))

    def revert_hunk(self, patch: Patch, piece: Piece) -> None:
        self._apply(patch, piece, "--reverse")
        if piece.is_staged:
            self._apply(patch, piece, "--reverse", "--cached")

    def revert_file(self, file: ReviewedFile, commit: str, *, in_index: bool) -> None:
        for path in filter(None, (file.path, file.renamed_from)):
            if path.is_dir() and not path.is_symlink():
                name = shown(self.changes.top, path)
                raise FileError(f"{name} is a folder or another repository.", "Revert it with git itself.")
            names = self.changes.named(path)
            if self._git("ls-tree", "--name-only", commit, "--", *names):
                self._git(
                    "restore", f"--source={commit}", "--worktree", *["--staged"] * in_index, "--", *names
                )
                continue
            if in_index:
                self._git("rm", "--quiet", "--cached", "--force", "--ignore-unmatch", "--", *names)
            path.unlink(missing_ok=True)

    def _now(self, file: ReviewedFile) -> ReviewedFile | None:
        if not file.path.is_relative_to(self.changes.top):
            raise FileError(f"{shown(self.changes.top, file.path)} is outside the repository.")
        return self.changes.status(*filter(None, (file.path, file.renamed_from))).get(file.path)

    def _twin(self, piece: Piece, patch: Patch, verb: str) -> Piece:
        if twin := twin_of(piece, patch.pieces):
            return twin
        cause = f"That hunk is {verb} already, or git sees it as part of another."
        raise FileError(cause, "Look at it among the uncommitted changes.")

    def _apply(self, patch: Patch, piece: Piece, *options: str) -> None:
        text = f"--- {patch.target}\n+++ {patch.target}\n{piece.alone(reverse='--reverse' in options)}"
        self._git("apply", "--whitespace=nowarn", *options, given=text)

    def _refuse_markers(self, files: Iterable[ReviewedFile]) -> None:
        for path in (file.path for file in files if file.letter == "!" and os.path.isfile(file.path)):
            if re.search(rb"(?m)^(?:<{7}|>{7}) ", read_bytes(path) or b""):
                name = shown(self.changes.top, path)
                raise FileError(f"{name} still has conflict markers.", "Resolve them first.")
