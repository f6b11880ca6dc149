"""Answers the review's requests: from the checkpoints for a turn or the session, and else from git."""

import asyncio
import contextlib
import math
import os
import stat
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from codewave.agent.session import Session
from codewave.base.concurrency import despite_cancel
from codewave.base.values import dataclass
from codewave.core.repositories import Repositories
from codewave.errors import CodeWaveError, FileError, UsageError
from codewave.files.checkpoint_store import NOT_KEPT
from codewave.files.checkpoints import Checkpoints
from codewave.files.disk import read_bytes, shown, write_bytes
from codewave.files.git_changes import GitChanges, Patch
from codewave.files.hunks import Piece, counts_of, for_showing, hunk_texts, twin_of
from codewave.files.restoring import version_now
from codewave.files.revision import diff_of_bytes, with_lines_from
from codewave.files.seen import version_of
from codewave.files.snapshots import content_of
from codewave.protocol.review import FileDiff, Review, ReviewedFile, Rewrite, Scope, Verb
from codewave.records import ChangedFile

# Counting lines must not hold a long list up. The rest are counted by a later listing.
_COUNTING_SECONDS = 0.1
_STALE = ("That has changed since it was shown, so nothing was done.", "Look at it again.")


@dataclass
class ReviewDesk:
    root: Path
    checkpoints: Checkpoints
    session: Session
    repositories: Repositories

    def __post_init__(self) -> None:
        self._counts: dict[tuple[str, str], tuple[int, int] | None] = {}

    async def listing(self, scope: Scope | None) -> Review:
        by_prompt = await self.checkpoints.changes_by_prompt()
        turns = tuple(by_prompt)
        if scope is None:
            git = None if turns else await asyncio.to_thread(self._git_if_any)
            scope = Scope("uncommitted" if git else "session")
        if scope.kind in ("uncommitted", "branch"):
            try:
                title, files = await asyncio.to_thread(self._from_git, scope)
            except CodeWaveError as error:
                return Review(scope, scope.kind.capitalize(), (), turns, str(error))
            return Review(scope, title, tuple(files), turns)
        title, changes = "Changes in this session", await self.checkpoints.changes()
        if scope.kind == "turn" and turns:
            prompt = scope.prompt if scope.prompt in turns else turns[-1]
            text = dict(self.session.prompts).get(prompt, "(no longer in the conversation)")
            title, changes = (
                f"Turn {turns.index(prompt) + 1} of {len(turns)}  {text[:300]}",
                by_prompt[prompt],
            )
            scope = Scope("turn", 0 if prompt == turns[-1] else prompt)
        files = await asyncio.to_thread(self._from_checkpoints, changes, is_past=bool(scope.prompt))
        return Review(
            scope,
            title,
            tuple(await self._counted(files, _COUNTING_SECONDS)),
            turns,
            self.checkpoints.watcher.uncovered,
        )

    async def lines_changed(self) -> list[tuple[int, int]]:
        """Added and removed by the agent, for each file."""
        files = [ReviewedFile(change.path, "M", change=change) for change in await self.checkpoints.changes()]
        return [file.counts for file in await self._counted(files, math.inf) if file.counts]

    async def diff(self, scope: Scope, file: ReviewedFile) -> FileDiff:
        patches = await self._patches(scope, file)
        pieces = [piece for patch in patches for piece in patch.pieces]
        remarks = [f"Renamed from {shown(self.root, file.renamed_from)}."] if file.renamed_from else []
        remarks += ["In conflict. Stage it once it is resolved."] * (file.letter == "!")
        diff = for_showing(
            pieces, dict.fromkeys([*remarks, *(r for patch in patches for r in patch.remarks)])
        )
        if scope.kind == "uncommitted" or not file.staged:
            return diff
        marks = await asyncio.to_thread(self._which_are_staged, file, pieces)
        hunks = (replace(hunk, is_staged=mark) for hunk, mark in zip(diff.hunks, marks, strict=False))
        return replace(diff, hunks=tuple(hunks))

    async def act(self, scope: Scope, file: ReviewedFile, verb: Verb, hunk_id: str) -> None:
        if scope.prompt:
            raise UsageError("Later turns have built on this one.", "Go to the session's changes for that.")
        patches = await self._patches(scope, file) if hunk_id else []
        found = [(patch, piece) for patch in patches for piece in patch.pieces if piece.id == hunk_id]
        if hunk_id and not found:
            raise FileError(*_STALE)
        patch, piece = found[0] if found else (None, None)
        if verb == "revert" and file.change:
            if piece and file.staged and (await asyncio.to_thread(self._which_are_staged, file, [piece]))[0]:
                await self.act(scope, file, "unstage", hunk_id)  # Else the next commit would have it.
            await self._revert_agents_hunk(file.change, patch, piece)
            return
        staging = await asyncio.to_thread(self.repositories.for_staging, self.root)
        if verb != "revert":
            action = staging.stage if verb == "stage" else staging.unstage
            await despite_cancel(asyncio.to_thread(action, file, piece))
            return

        def revert() -> None:
            if patch and piece and patch.target:
                staging.revert_hunk(file, patch, piece)
            elif scope.kind == "branch":
                staging.revert_file(file, staging.changes.base()[1], in_index=False)
            else:
                staging.revert_file(file, staging.changes.head(), in_index=True)

        await self._undoably(filter(None, (file.path, file.renamed_from)), revert)

    async def rewrite(self, rewrites: Sequence[Rewrite]) -> None:
        def write() -> None:
            for each in rewrites:
                if version_of(read_bytes(each.path)).hex() != each.over:
                    name = shown(self.root, each.path)
                    raise FileError(
                        f"{name} has changed meanwhile, so nothing was replaced.", "Search again."
                    )
            for each in rewrites:
                write_bytes(each.path, each.data)

        await self._undoably((each.path for each in rewrites), write)

    async def _revert_agents_hunk(
        self, change: ChangedFile, patch: Patch | None, piece: Piece | None
    ) -> None:
        before, now = await self._versions(change, is_past=False)
        if not (patch and piece and patch.target and before is not None and now is not None):
            raise FileError("This change cannot be taken apart.", "Revert the whole file.")

        def revert() -> None:
            if _on_disk(change.path) != now or piece.text not in diff_of_bytes(before, now, change.path):
                raise FileError(*_STALE)
            write_bytes(change.path, with_lines_from(before, piece.old, now, piece.new))

        await self._undoably([change.path], revert)

    async def _undoably(self, paths: Iterable[Path], work: Callable[[], None]) -> None:
        await self.checkpoints.undoably(list(paths), work, len(self.session.rewinds))

    async def _patches(self, scope: Scope, file: ReviewedFile) -> list[Patch]:
        if change := file.change:
            versions = await self._versions(change, is_past=bool(scope.prompt))
            return [await asyncio.to_thread(_own_patch, *versions, file.path, change.remark)]
        return await asyncio.to_thread(self._git_patches, scope, file)

    def _which_are_staged(self, file: ReviewedFile, pieces: Sequence[Piece]) -> list[bool]:
        git = self.repositories.for_reading(self.root)
        staged, unstaged = git.staged(file).pieces, git.unstaged(file).pieces
        is_whole = file.staged == "wholly" and bool(file.change)
        return [is_whole or bool(twin_of(piece, staged, unstaged)) for piece in pieces]

    def _git_patches(self, scope: Scope, file: ReviewedFile) -> list[Patch]:
        git = self.repositories.for_reading(self.root)
        if file.letter == "?":
            if file.path.is_dir() and not file.path.is_symlink():
                return [Patch([], ["This is another repository."], "")]
            return [_own_patch(None, _on_disk(file.path), file.path, "a link" * file.path.is_symlink())]
        if scope.kind == "branch":
            return [git.against(git.base()[1], file)]
        if file.letter == "!":
            return [git.against(git.head(), file)]
        return [git.unstaged(file), git.staged(file)]

    async def _versions(self, change: ChangedFile, is_past: bool) -> tuple[bytes | None, bytes | None]:
        before, after = await self.checkpoints.contents(change if is_past else replace(change, after=""))
        return before, after if is_past else await asyncio.to_thread(_on_disk, change.path)

    def _from_git(self, scope: Scope) -> tuple[str, list[ReviewedFile]]:
        git = self.repositories.for_reading(self.root)
        base = git.base() if scope.kind == "branch" else None
        files = sorted(git.since(base[1]) if base else git.uncommitted(), key=lambda file: str(file.path))
        deadline = time.monotonic() + _COUNTING_SECONDS
        for place, file in enumerate(files):
            if file.letter == "?" and time.monotonic() < deadline:
                with contextlib.suppress(FileError):
                    if b"\0" not in (data := _on_disk(file.path) or b"")[:8000]:
                        files[place] = replace(file, counts=(len(data.splitlines()), 0))
        return f"This branch against {base[0]}" if base else "Uncommitted changes", files

    def _from_checkpoints(self, changes: Iterable[ChangedFile], is_past: bool) -> list[ReviewedFile]:
        status, files = {}, []
        with contextlib.suppress(CodeWaveError):
            status = git.status() if not is_past and (git := self._git_if_any()) else {}
        for change in changes:
            now = change.after if is_past else "" if _is_folder(change.path) else version_now(change.path)
            if now != change.before or change.remark:
                letter = "D" if not now else "M" if change.before else "A"
                staged = status[change.path].staged if change.path in status else ""
                files.append(ReviewedFile(change.path, letter, staged, change=replace(change, after=now)))
        return files

    async def _counted(self, files: list[ReviewedFile], seconds: float) -> list[ReviewedFile]:
        deadline, counts = time.monotonic() + seconds, {}
        for change in filter(None, (file.change for file in files)):
            if (key := (change.before, change.after)) in self._counts:
                counts[key] = self._counts[key]
            elif time.monotonic() < deadline and change.after != NOT_KEPT:
                with contextlib.suppress(FileError):
                    is_past = change.after != await asyncio.to_thread(version_now, change.path)
                    versions = await self._versions(change, is_past)
                    counts[key] = counts_of(await asyncio.to_thread(diff_of_bytes, *versions, change.path))
        self._counts = counts
        return [
            replace(f, counts=counts.get((f.change.before, f.change.after)) if f.change else None)
            for f in files
        ]

    def _git_if_any(self) -> GitChanges | None:
        with contextlib.suppress(CodeWaveError):
            return self.repositories.for_reading(self.root)
        return None


def _own_patch(before: bytes | None, after: bytes | None, path: Path, remark: str) -> Patch:
    try:
        pieces = [Piece(text) for text in hunk_texts(diff_of_bytes(before, after, path))]
    except FileError:
        return Patch([], ["This is a binary file."], "")
    return Patch(pieces, [remark] * bool(remark), "" if "link" in remark else path.name)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _on_disk(path: Path) -> bytes | None:
    """A link's content is its target."""
    try:
        mode = os.lstat(path).st_mode
    except OSError:
        return None
    if (data := content_of(str(path), mode)) is None:
        raise FileError("This file is over 20 MB, or cannot be read.")
    return None if stat.S_ISDIR(mode) else data
