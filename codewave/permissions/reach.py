"""Judges what a read-only command can reach: no more than `Read` would give without asking."""

import itertools
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from codewave.base.patterns import lazy_pattern
from codewave.base.values import dataclass
from codewave.files.disk import real
from codewave.files.git import NoAnswer, foreign_setting, work_tree
from codewave.permissions.git_reading import compares_folders, shown_files, unusual_use
from codewave.permissions.paths import PathJudge
from codewave.permissions.readonly import Reader
from codewave.permissions.verdict import ALLOW, Verdict
from codewave.project.saving import keys_file

STREAM = lazy_pattern(r"/dev/(?:null|stdin|stdout|stderr|fd/[012])")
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
        files = {path for path in named - folders if os.path.exists(path) or _is_relayed(path)}
        # A secret file's name is no secret.
        listing = replace(self, paths=replace(self.paths, guards_secrets=False))
        on_disk = replace(self, paths=self.paths.on_disk)
        yield from map((listing if reader.reads == "names" else on_disk).file, files)
        if reader.reads in ("names", "contents"):
            yield from map(on_disk.file, {self.folder, *folders})
        elif reader.reads == "pairs":
            yield from on_disk._compared(folders)
        # The sandbox hides what a search may not read, but not all that a link may lead to.
        is_held = self.paths.is_confined and (self.paths.is_lenient or not reader.follows_links(arguments))
        if reader.reads == "contents" and not is_held:
            searched = folders if _has_paths(arguments, self.folder) else {self.folder, *folders}
            yield from self._searched(searched, reader.skips_hidden(arguments))
        if program == "git" and (self.paths.mode != "bypass" or self.paths.hides_files):
            yield from self._git(arguments, files, folders)

    def file(self, path: Path) -> Verdict:
        verdict = self.paths.read("Read", path)
        if verdict.kind == "ask" and self.exact and self.paths.is_guarded_secret(path):
            return replace(verdict, rules=self.exact)  # A rule for the file would open it to every call.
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
            "may search whole folders, with their links and secret files; Grep needs no approval"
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

    def _git(self, arguments: list[str], files: set[Path], folders: set[Path]) -> Iterator[Verdict]:
        if word := unusual_use(arguments):
            yield self._doubt(f"may show a secret with git's {word[:40]}")
            yield from map(self.file, files)
        try:
            top = work_tree(self.folder)
            found = foreign_setting(top) if top and self.paths.mode != "bypass" else ""
        except NoAnswer:
            yield self._doubt("is in no ordinary repository, so git may run what that names")
            return
        if found and (not self.paths.is_lenient or (self.paths.mode == "plan" and self.paths.guards_secrets)):
            yield Verdict("ask", f"Git may run a program, since the repository has {found}.", self.exact)
        if compares_folders(arguments, top, self.folder):
            yield from (*map(self.file, files), *self._compared(folders))
        elif top:
            try:
                listed = shown_files(arguments, top, self.folder)
            except NoAnswer:
                yield self._doubt("names a commit or a file for which git cannot list what it would show")
            else:
                yield from map(self.file, listed)

    def _doubt(self, why: str) -> Verdict:
        return ALLOW if self.paths.is_lenient else Verdict("ask", f"The command {why}.", self.exact)


def names_in(argument: str) -> list[str]:
    """The paths that an argument may name: itself, an option's value, or the file in `HEAD:file`."""
    bundled = [argument[start:] for start in range(2, 64)] if re.match(r"-\w", argument) else []
    names = [argument, argument.partition("=")[2], argument.partition(":")[2], *bundled]
    return [name for name in names if name and "\0" not in name]


def _has_paths(arguments: list[str], folder: Path) -> bool:
    """Whether a path follows a search's pattern, and no option might take it for its own value."""
    if not all(
        re.fullmatch(r"[^-].*|-[rRnilwFEHhoscvI]+|--[\w-]+=.*", word, re.DOTALL) for word in arguments
    ):
        return False
    return any(os.path.exists(folder / word) for word in [w for w in arguments if w[0] != "-"][1:])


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
