"""What git says has changed in a checkout. It runs nothing untrusted. Everything blocks."""

import contextlib
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from codewave.errors import FileError, UsageError
from codewave.files.git import GIT_SECONDS, NoAnswer, run_git
from codewave.files.hunks import Piece, hunk_texts
from codewave.files.repository import Repository
from codewave.files.text import TextFile, printable
from codewave.protocol.review import ReviewedFile, Staged

_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master", "trunk", "develop")
# Looking into a submodule would run git under that one's settings.
_PLAIN = ("--ignore-submodules=dirty", "--no-ext-diff", "--no-textconv", "--find-renames")
_REMARKS = (
    (r"^old mode 1?0*(\d+)\nnew mode 1?0*(\d+)$", r"mode \1 → \2"),
    (r"^Binary files ", "This is a binary file."),
    (r"^(?:index \S+|\w+ file mode) 160000$", "This is a submodule."),
    (r"^(?:index \S+|\w+ file mode) 120000$", "This is a link."),
)


class Patch(NamedTuple):
    """One file's. `target` is its name as git writes it in a header, unless only all of it can be applied."""

    pieces: list[Piece]
    remarks: list[str]
    target: str


class GitChanges:
    def __init__(self, repository: Repository, is_trusted: bool) -> None:
        self.top = repository.top
        self._run: Callable[..., str] = repository.output if is_trusted else self._run_safely

    def head(self) -> str:
        """Before the first commit, the empty tree."""
        return self._try("rev-parse", "--verify", "HEAD") or self._try("hash-object", "-t", "tree", "--stdin")

    def base(self) -> tuple[str, str]:
        """The branch that this one left last, and the commit at which it did."""
        own, forks = self._try("branch", "--show-current"), []
        for name in _BASES:
            if name != own and (fork := self._try("merge-base", "HEAD", name)):
                forks.append((int(self._try("rev-list", "--count", f"{fork}..HEAD", "--") or 0), name, fork))
        if not forks:
            raise UsageError(f"This branch has no base: it shares no commit with {', '.join(_BASES[1:])}.")
        _, name, fork = min(forks, key=lambda found: found[0])
        return self._try("rev-parse", "--abbrev-ref", name), fork

    def status(self, *paths: Path) -> dict[Path, ReviewedFile]:
        options = ("--porcelain", "-z", "-uall", "--find-renames", "--ignore-submodules=dirty")
        fields, files = iter(self._run("status", *options, "--", *self.named(*paths)).split("\0")[:-1]), {}
        for field in fields:
            code, path = field[:2], self.top / field[3:]
            old = self.top / next(fields) if "R" in code or "C" in code else None
            staged: Staged = "" if code[0] in " ?" else "wholly" if code[1] == " " else "partly"
            if "U" in code or code in ("AA", "DD"):
                files[path] = ReviewedFile(path, "!")
            elif path not in files:  # One that `git rm --cached` took is listed again as untracked.
                letter = "D" if "D" in code else code.strip()[0]
                files[path] = ReviewedFile(path, letter, staged, None, old if "R" in code else None)
        return files

    def uncommitted(self) -> list[ReviewedFile]:
        counts = self._counts(self.head())
        return [replace(file, counts=counts.get(path)) for path, file in self.status().items()]

    def since(self, commit: str) -> list[ReviewedFile]:
        status, counts = self.status(), self._counts(commit)
        files = {path: file for path, file in status.items() if file.letter in "?!"}
        fields = iter(self._run("diff-index", *_PLAIN, "-z", "--name-status", commit, "--").split("\0")[:-1])
        for code in fields:
            old = self.top / next(fields) if code[0] == "R" else None
            if (path := self.top / next(fields)) in counts:  # Else only its time has changed.
                staged = status[path].staged if path in status else ""
                files.setdefault(path, ReviewedFile(path, code[0], staged, counts[path], old))
        return list(files.values())

    def staged(self, file: ReviewedFile) -> Patch:
        return self._patch(file, True, "diff-index", "--cached", self.head())

    def unstaged(self, file: ReviewedFile) -> Patch:
        return self._patch(file, False, "diff-files")

    def against(self, commit: str, file: ReviewedFile) -> Patch:
        return self._patch(file, False, "diff-index", commit)

    def staged_diff(self, *paths: Path) -> str:
        words = ("diff-index", *_PLAIN, "--cached", "-p", self.head(), "--", *self.named(*paths))
        return printable(self._run(*words))

    def recent_subjects(self) -> str:
        return printable(self._try("log", "-8", "--format=%s", "--no-show-signature"))

    def named(self, *paths: Path | None) -> list[str]:
        """A name also matches all in a folder that has taken its file's place, so that is left out."""
        names, given = [], [path for path in paths if path]
        for path in given:
            names.append(f":(literal){(name := path.relative_to(self.top))}")
            is_folder = path.is_dir() and not path.is_symlink() and not (path / ".git").exists()
            if is_folder and not any(path in other.parents for other in given):
                names.append(":(exclude,glob){}/**".format(re.sub(r"[*?[\\]", r"\\\g<0>", str(name))))
        return names

    def _counts(self, commit: str) -> dict[Path, tuple[int, int] | None]:
        fields = iter(self._run("diff-index", *_PLAIN, "-z", "--numstat", commit, "--").split("\0")[:-1])
        counts = {}
        for field in fields:
            added, removed, name = field.split("\t", 2)
            name = name or (next(fields), next(fields))[1]
            counts[self.top / name] = None if added == "-" else (int(added), int(removed))
        return counts

    def _patch(self, file: ReviewedFile, is_staged: bool, verb: str, *options: str) -> Patch:
        exact = self._run(verb, *_PLAIN, "-p", *options, "--", *self.named(file.path, file.renamed_from))
        header = exact.partition("\n@@ ")[0]
        try:
            text = printable(TextFile.decode(os.fsencode(exact), file.path).text)
        except FileError:
            return Patch([], ["This is a binary file."], "")
        remarks = [
            m.expand(words) for sign, words in _REMARKS if (m := re.search(sign, header, re.MULTILINE))
        ]
        pieces = [Piece(*pair, is_staged) for pair in zip(hunk_texts(text), hunk_texts(exact), strict=False)]
        is_whole = re.search(r"(?m)^\w+ file mode|^index \S+ 1[26]0000$", header) or "\ndiff --git " in exact
        return Patch(pieces, remarks, "" if is_whole else header.partition("\n+++ ")[2])

    def _try(self, *arguments: str) -> str:
        with contextlib.suppress(FileError):
            return self._run(*arguments).removesuffix("\n")
        return ""

    def _run_safely(self, *arguments: str) -> str:
        try:
            return run_git(self.top, *arguments)
        except NoAnswer:
            cause = f"git {arguments[0]} failed in {self.top}, or took over {GIT_SECONDS} seconds."
            raise FileError(cause, "See what git status says there.") from None
