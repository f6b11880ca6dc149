"""Judges what a read-only command can reach: no more than `Read` would give without asking."""

import itertools
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from codewave.files.disk import real
from codewave.files.git import NoAnswer, foreign_setting, work_tree
from codewave.permissions.git_reading import compares_folders, shown_files
from codewave.permissions.paths import PathJudge
from codewave.permissions.readonly import Reader
from codewave.permissions.verdict import ALLOW, Verdict
from codewave.project.saving import keys_file

STREAM = re.compile(r"/dev/(?:null|stdin|stdout|stderr|fd/[012])")
_MAX_FILES_LOOKED_AT = 5000


@dataclass(frozen=True)
class Reach:
    """One command, started in `folder`. `exact` is the rule that would allow just it."""

    paths: PathJudge
    folder: Path
    exact: tuple[str, ...]

    def of(self, program: str, reader: Reader, arguments: list[str]) -> Iterator[Verdict]:
        if reader.reads == "nothing":
            return
        named = {self.folder / os.path.expanduser(name) for given in arguments for name in names_in(given)}
        named = {path for path in named if not STREAM.fullmatch(str(path))}
        folders = set(filter(os.path.isdir, named))
        yield from (self.file(path) for path in named - folders if os.path.exists(path) or _is_relayed(path))
        if reader.reads in ("names", "contents"):
            yield from map(self.file, {self.folder, *folders})
        elif reader.reads == "pairs":
            yield from self._compared(folders)
        if reader.reads == "contents":
            # Without a path, it searches the folder that it starts in.
            searched = folders or ([] if any(map(os.path.isfile, named)) else [self.folder])
            yield from self._searched(searched, reader.skips_hidden(arguments))
        if program == "git" and (self.paths.mode != "bypass" or self.paths.hides_files):
            yield from self._git(arguments, folders)

    def file(self, path: Path) -> Verdict:
        verdict = self.paths.read("Read", path)
        if verdict.kind == "allow" and _is_relayed(path):
            return self._doubt("reads through /proc, which looks different to each process")
        return verdict

    def _compared(self, folders: set[Path]) -> Iterator[Verdict]:
        """A comparison shows every file, so one that is denied refuses it."""
        if folders:
            yield self._doubt("reads whole folders, which may hold a link or a secret file")
        for path in self._files_in(folders, False):
            if (verdict := self.paths.read("Read", path)).kind != "allow":
                yield verdict if verdict.kind == "deny" else replace(verdict, rules=self.exact)

    def _searched(self, folders: Iterable[Path], skips_hidden: bool) -> Iterator[Verdict]:
        yield self._doubt(
            "reads whole folders, which may hold a link or a secret file; Grep needs no approval"
        )
        if not self.paths.is_lenient:
            return
        for path in self._files_in(folders, skips_hidden):
            if (verdict := self.paths.read("Read", path)).kind != "allow":
                why = "The command may read a file that is denied or secret; Grep leaves those out."
                denied = verdict.kind == "deny"
                yield Verdict(
                    "ask",
                    why,
                    () if denied else self.exact,
                    mode=None if denied else "bypass",
                    rule=verdict.rule,
                )

    def _files_in(self, folders: Iterable[Path], skips_hidden: bool) -> Iterator[Path]:
        """What a rule or bypass lets it read is still checked, as far as that is quick."""
        keys = real(keys_file(self.paths.folders))
        if any(keys.is_relative_to(real(folder)) for folder in folders) and os.path.exists(keys):
            yield keys
        if self.paths.guards_secrets or self.paths.hides_files:
            yield from itertools.islice(_nearest_first(folders, skips_hidden), _MAX_FILES_LOOKED_AT)

    def _git(self, arguments: list[str], folders: set[Path]) -> Iterator[Verdict]:
        try:
            top = work_tree(self.folder)
            found = foreign_setting(top) if top and self.paths.mode != "bypass" else ""
        except NoAnswer:
            if self.paths.guards_secrets:  # A clone can bring such a repository, so no wildcard allows it.
                yield Verdict(
                    "ask", "This is no ordinary repository, and git may run what it names.", self.exact
                )
            return
        if found and (self.paths.mode == "plan" or not self.paths.is_lenient):
            yield Verdict("ask", f"Git may run a program, since the repository has {found}.", self.exact)
        if compares_folders(arguments, top, self.folder):
            yield from self._compared(folders)
        elif top:
            try:
                files = shown_files(arguments, top, self.folder)
            except NoAnswer:
                yield self._doubt(
                    "may show a secret file, since git cannot list beforehand what it would show"
                )
            else:
                yield from (self.paths.read("Read", path) for path in files)

    def _doubt(self, why: str) -> Verdict:
        return ALLOW if self.paths.is_lenient else Verdict("ask", f"The command {why}.", self.exact)


def names_in(argument: str) -> list[str]:
    """The paths that an argument may name: itself, an option's value, or the file in `HEAD:file`."""
    bundled = [argument[start:] for start in range(2, 64)] if re.match(r"-\w", argument) else []
    names = [argument, argument.partition("=")[2], argument.partition(":")[2], *bundled]
    return [name for name in names if name and "\0" not in name]


def _is_relayed(path: Path) -> bool:
    """Whether it leads through a link in /proc, such as `self`, which leads elsewhere for the command."""
    pending, seen = [path], set()
    while pending:
        last = pending.pop()
        for step in filter(os.path.islink, (last, *last.parents)):
            link = real(step.parent) / step.name
            if link.is_relative_to("/proc"):
                return True
            if link not in seen:
                seen.add(link)
                pending.append(link.parent / os.readlink(step))
    return False


def _nearest_first(folders: Iterable[Path], skips_hidden: bool) -> Iterator[Path]:
    pending = deque(folders)
    while pending:
        folder, names, files = next(os.walk(pending.popleft()), ("", [], []))
        for name in (*files, *names):
            if name != ".git" and not (skips_hidden and name.startswith(".")):
                yield (path := Path(folder, name))
                if name in names and not path.is_symlink():
                    pending.append(path)
