"""Stages, unstages and reverts, with the repository's own filters. Everything blocks."""

import os
import re
from collections.abc import Iterable

from codewave.errors import FileError
from codewave.files.disk import read_bytes, shown
from codewave.files.git_changes import GitChanges, Patch
from codewave.files.hunks import Piece, on_disk, touch, twin_of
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
            self._apply(patch, self._twin(now, piece, patch, "staged"), "--cached")
        else:
            self._refuse_markers([now])
            self._git("add", "--all", "--", *self.changes.named(now.path))

    def unstage(self, file: ReviewedFile, piece: Piece | None) -> None:
        if (now := self._now(file)) is None or not now.staged:
            return
        if piece and (patch := self.changes.staged(now)).target:
            self._apply(patch, self._twin(now, piece, patch, "unstaged"), "--cached", "--reverse")
        else:
            self._git("reset", "--quiet", "--", *self.changes.named(now.path, now.renamed_from))

    def revert_hunk(self, file: ReviewedFile, patch: Patch, piece: Piece) -> None:
        unstaged = self.changes.unstaged(file).pieces if piece.is_staged else []
        if any(touch(each.old, piece.new) for each in unstaged):  # Git would look for a look-alike.
            raise FileError(
                "These lines have changed again since they were staged.", "Revert that hunk first."
            )
        self._apply(patch, piece, "--reverse", shift=on_disk(piece, unstaged).start - piece.new.start)
        if piece.is_staged:
            self._apply(patch, piece, "--reverse", "--cached")

    def revert_file(self, file: ReviewedFile, commit: str, *, in_index: bool) -> None:
        self._refuse_other_losses(file, in_index)
        for path in filter(None, (file.path, file.renamed_from)):
            names = self.changes.named(path)
            if self._git("ls-tree", "--name-only", commit, "--", *names):
                self._git(
                    "restore", f"--source={commit}", "--worktree", *["--staged"] * in_index, "--", *names
                )
                continue
            if in_index:
                self._git("rm", "--quiet", "--cached", "--force", "--ignore-unmatch", "--", *names)
            path.unlink(missing_ok=True)

    def _refuse_other_losses(self, file: ReviewedFile, in_index: bool) -> None:
        """Only the file's own bytes on disk are kept for undoing."""
        top = self.changes.top
        for path in filter(None, (file.path, file.renamed_from)):
            if path.is_dir() and not path.is_symlink():
                cause = f"{shown(top, path)} is a folder or another repository."
                raise FileError(cause, "Revert it with git itself.")
            for other in (path, *(top / parent for parent in path.relative_to(top).parents[:-1])):
                is_folder = other != path and other.is_dir() and not other.is_symlink()
                if other != file.path and not is_folder and os.path.lexists(other):
                    raise FileError(
                        f"That would replace {shown(top, other)}.", "Move or revert that file first."
                    )
        if in_index and (now := self._now(file)) and now.staged == "partly":
            raise FileError(
                f"What is staged of {shown(top, file.path)} differs from the file, and would be lost.",
                "Stage or unstage all of it first.",
            )

    def _now(self, file: ReviewedFile) -> ReviewedFile | None:
        if not file.path.is_relative_to(self.changes.top):
            raise FileError(f"{shown(self.changes.top, file.path)} is outside the repository.")
        return self.changes.status(*filter(None, (file.path, file.renamed_from))).get(file.path)

    def _twin(self, file: ReviewedFile, piece: Piece, patch: Patch, verb: str) -> Piece:
        if twin := twin_of(piece, patch.pieces, self.changes.unstaged(file).pieces):
            return twin
        cause = f"That hunk is {verb} already, or git sees it as part of another."
        raise FileError(cause, "Look at it among the uncommitted changes.")

    def _apply(self, patch: Patch, piece: Piece, *options: str, shift: int = 0) -> None:
        hunk = piece.alone(reverse="--reverse" in options, shift=shift)
        text = f"--- {patch.target}\n+++ {patch.target}\n{hunk}"
        self._git("apply", "--whitespace=nowarn", *options, given=text)

    def _refuse_markers(self, files: Iterable[ReviewedFile]) -> None:
        for path in (file.path for file in files if file.letter == "!" and os.path.isfile(file.path)):
            if re.search(rb"(?m)^(?:<{7}|>{7}) ", read_bytes(path) or b""):
                name = shown(self.changes.top, path)
                raise FileError(f"{name} still has conflict markers.", "Resolve them first.")
