"""Decides, for one command, which paths are writable, read-only and hidden. No path here has a link in it."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field
from pathlib import Path

from codewave.base.locations import down_to, home
from codewave.base.placeholders import is_placeholder
from codewave.base.values import dataclass
from codewave.config import Folders, SandboxSettings
from codewave.errors import UsageError
from codewave.files import globs
from codewave.permissions.rules import PathRule, Rule
from codewave.permissions.sandbox import places
from codewave.permissions.sandbox.reach import Reach
from codewave.permissions.sandbox.search import Kind, Search

MAX_PATHS = 500
_SESSIONS_WITH_LOGS = 5
_MAX_LINKS = 40


@dataclass
class Layout:
    """The nearest path above a file decides. `shown` is readable, even inside what is hidden.

    `reserved` need not exist. `links` lead to read-only paths, and so must stay as they are.
    """

    writable: set[str] = field(default_factory=set)
    shown: set[str] = field(default_factory=set)
    read_only: set[str] = field(default_factory=set)
    reserved: set[str] = field(default_factory=set)
    links: set[str] = field(default_factory=set)
    hidden: set[str] = field(default_factory=set)
    git_settings: set[str] = field(default_factory=set)

    def protect(self, path: str) -> None:
        """Follows `path` as the system would, and notes each link on the way."""
        done, pending, links = "", path.split("/")[::-1], 0
        while pending and links < _MAX_LINKS:
            if (name := pending.pop()) in ("", ".", ".."):
                done = done.rpartition("/")[0] if name == ".." else done
            elif os.path.islink(step := f"{done}/{name}"):
                self.links.add(step)
                target, links = os.readlink(step), links + 1
                done = "" if os.path.isabs(target) else done
                pending += target.split("/")[::-1]
            elif not os.path.lexists(done := step) or is_placeholder(step):
                self.reserved.add(step)
                return
            elif not os.path.isdir(step):
                break
        if not (pending and links >= _MAX_LINKS):
            self.read_only.add(done or "/")

    def protect_entry(self, path: str) -> None:
        """As `protect`, and quicker, for a name in a folder whose path has no link."""
        if os.path.islink(path):
            self.protect(path)
        elif os.path.lexists(path) and not is_placeholder(path):
            self.read_only.add(path)
        else:
            self.reserved.add(path)


class Planner:
    def __init__(self, folders: Folders, settings: SandboxSettings) -> None:
        self._folders, self._settings = folders, settings
        self._searches: dict[tuple[object, ...], Search] = {}

    def plan(self, reach: Reach) -> Layout:
        project, layout = os.path.realpath(reach.project), Layout()
        rules = [rule for rule in reach.rules if isinstance(rule, PathRule)]
        opened = _existing(reach.writable)
        if opened:
            layout.writable = opened | _existing(_located(project, self._settings.writable))
        own = (self._folders.settings, self._folders.state)
        layout.hidden = _existing([*own, *places.credentials(), *_located(project, self._settings.hidden)])
        layout.shown = {project, *_existing([*reach.readable, *self._task_folders()])}
        for folder in filter(os.path.isdir, opened):
            for name in places.RESERVED:
                layout.protect_entry(f"{folder}/{name}")
        for path in (*reach.protected, *own):
            layout.protect(os.path.join(project, path))

        tops = {project, str(self._folders.project), *opened, *_existing(reach.readable)}
        for kind, found in set(self._found(project, tops, rules, layout)):
            if kind == "read-only":
                layout.protect_entry(found)
                _note_repository(found, layout)
            elif kind == "unreadable" or reach.guards(Path(found)):
                layout.hidden |= _existing([found])
        layout.git_settings |= _existing([home() / ".gitconfig", home() / ".config/git/config"])
        return layout

    def _found(
        self, project: str, tops: set[str], rules: Sequence[PathRule], layout: Layout
    ) -> Iterator[tuple[Kind, str]]:
        search = self._search(project, rules)
        for rule in rules:
            for base, is_whole in _bases(rule, project):
                if not is_whole:
                    tops = tops | _existing([base])
                elif rule.tool == "Edit":
                    layout.protect(base)
                elif os.path.exists(base):
                    yield "suspect", base
        above = down_to(self._folders.project)[:-1]
        for folder in {*map(str, above), str(home()), *layout.writable} - tops:
            yield from search.within(folder)
        skipped = tops | layout.hidden
        for top in tops:
            yield from search.below(top, skipped)

    def _search(self, project: str, rules: Sequence[PathRule]) -> Search:
        original = str(self._folders.project)

        def matches(path: str, expressions: Sequence[re.Pattern[str]]) -> bool:
            """A rule holds in a worktree too. What is in a matching folder needs no mention."""
            if not expressions:
                return False
            names = {path, original + path[len(project) :] if path.startswith(f"{project}/") else path}
            return any(
                expression.match(name) and not expression.match(os.path.dirname(name))
                for expression in expressions
                for name in names
            )

        unread, unwritten = ([r.expression for r in rules if r.tool == tool] for tool in ("Read", "Edit"))
        if (search := self._searches.get(key := (project, *unread, None, *unwritten))) is None:
            search = Search(lambda path: matches(path, unread), lambda path: matches(path, unwritten))
            self._searches = {**dict(list(self._searches.items())[-7:]), key: search}
        return search

    def _task_folders(self) -> list[str]:
        """Of the sessions that ran a task last. A mount for every session would be slow."""
        dated = []
        with contextlib.suppress(OSError), os.scandir(self._folders.sessions) as sessions:
            for session in sessions:
                with contextlib.suppress(OSError):
                    dated.append((os.stat(folder := f"{session.path}/tasks").st_mtime_ns, folder))
        return [folder for _, folder in sorted(dated)[-_SESSIONS_WITH_LOGS:]]


def refuse_too_many(count: int) -> None:
    if count > MAX_PATHS:
        raise UsageError(
            f"The sandbox would have to guard {count:,} paths one by one, and its limit is {MAX_PATHS}.",
            "List the folders that hold the secret or denied files in sandbox.hidden.",
        )


def _located(project: str, paths: Iterable[Path]) -> list[str]:
    return [os.path.join(project, os.path.expanduser(path)) for path in paths]


def _existing(paths: Iterable[str | Path]) -> set[str]:
    return {os.path.realpath(path) for path in paths if os.path.exists(path)}


def _bases(rule: Rule, project: str) -> Iterator[tuple[str, bool]]:
    """Where a rule's matches start, and whether that path is itself the match."""
    pattern = rule.text.partition("(")[2].removesuffix(")").strip()
    fixed, rest = globs.split_fixed(f"{pattern.removesuffix('/**').rstrip('/')}/")
    if fixed.strip("/"):
        for name in {os.path.expanduser(fixed), fixed.lstrip("/")}:
            base = os.path.normpath(os.path.join(project, re.sub("^/+", "/", name)))
            # A name like `Edit(/etc/x)` or `Edit(x)` is no reason to reserve a folder in the project.
            if os.path.lexists(base if rest else os.path.dirname(base)) and not name.startswith("~"):
                yield base, not rest


def _note_repository(path: str, layout: Layout) -> None:
    """A worktree's or a submodule's `.git` is a file, which names the folder that counts."""
    if os.path.basename(path) != ".git":
        return
    for pointer, label in (("", "gitdir:"), ("/commondir", "")):
        if os.path.isfile(file := path + pointer):
            with contextlib.suppress(OSError, ValueError), open(file, errors="surrogateescape") as text:
                target = os.path.join(os.path.dirname(file), text.readline(4096).removeprefix(label).strip())
                if os.path.isfile(f"{target}/HEAD"):
                    layout.protect(path := target)
    layout.git_settings |= _existing([f"{path}/config"])
