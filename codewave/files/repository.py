"""Runs git with a repository's own hooks and filters, which is why it may need trust. Everything blocks."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from codewave.errors import FileError, GitNeedsTrust, UsageError
from codewave.files.git import NoAnswer, find_git, foreign_program, work_tree

# The first with `merge-tree --write-tree`, which merges without touching a file.
NEEDED_VERSION = (2, 38)
_SECONDS = 600
# A CodeWave that a hook started has these, and they would point every command at one checkout.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class Repository:
    """One checkout, which holds `folder`. `top` is its root."""

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self._environment = {name: value for name, value in environment.items() if name not in _LOCATING}
        self._program = find_git() or ""
        if not self._program:
            raise UsageError("That needs git, which is not installed.", "Install it.")
        try:
            top = work_tree(folder)
        except NoAnswer:
            raise _unusable(folder) from None
        if top is None:
            raise UsageError(
                f"That needs a git repository, and {folder} is not in one.", "Run git init there."
            )
        self.top = top

    def refuse_old_git(self) -> None:
        if tuple(map(int, re.findall(r"\d+", self.git("version"))[:2])) < NEEDED_VERSION:
            raise UsageError("Worktrees need git {}.{} or later.".format(*NEEDED_VERSION), "Install it.")

    def refuse_its_programs(self) -> None:
        try:
            program = foreign_program(self.top)
        except NoAnswer:
            raise _unusable(self.top) from None
        if program:
            raise GitNeedsTrust(
                f"The repository has {program}, which git may run, and this folder is not trusted.",
                "Start CodeWave with --trust to allow that.",
            )

    def git(self, *arguments: str, given: str = "", codes: tuple[int, ...] = (0,), **variables: str) -> str:
        """Its `output`, less the last line end."""
        return self.output(*arguments, given=given, codes=codes, **variables).removesuffix("\n")

    def output(
        self, *arguments: str, given: str = "", codes: tuple[int, ...] = (0,), **variables: str
    ) -> str:
        """Raises unless it exits with one of `codes`."""
        try:
            done = subprocess.run(
                [self._program, "--no-optional-locks", *arguments],
                cwd=self.top,
                env={**self._environment, "GIT_TERMINAL_PROMPT": "0", **variables},
                input=os.fsencode(given),
                capture_output=True,
                timeout=_SECONDS,
                start_new_session=True,  # Ctrl-C must not stop a merge halfway.
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise FileError(f"git {arguments[0]} failed in {self.top}: {error}.") from None
        if done.returncode not in codes:
            said = " ".join(done.stderr.decode(errors="replace").split())[-600:]
            raise FileError(f"git {arguments[0]} failed in {self.top}: {said or 'it gave no reason.'}")
        return os.fsdecode(done.stdout)

    def names(self, verb: str, *arguments: str) -> list[str]:
        return [name for name in self.git(verb, "-z", *arguments).split("\0") if name]

    def resolve(self, revision: str) -> str:
        """Empty if there is no such thing."""
        return self.git("rev-parse", "--quiet", "--verify", revision, codes=(0, 1))

    def differing(self, old: str, new: str, *options: str) -> list[str]:
        return self.names("diff-tree", "-r", "--name-only", "--no-renames", *options, old, new)

    def uncommitted(self) -> list[str]:
        """The tracked files that differ from HEAD, in the index or on disk."""
        entries = self.names("status", "--porcelain", "--no-renames", "-uno", "--ignore-submodules=none")
        return [entry[3:] for entry in entries]

    def commit(self, tree: str, message: str, *parents: str) -> str:
        """Moves no branch. Where git does not know the person, the author is CodeWave."""
        stand_in: dict[str, str] = {}
        for role in ("AUTHOR", "COMMITTER"):
            if not self.git("var", f"GIT_{role}_IDENT", codes=(0, 128)):
                stand_in |= {f"GIT_{role}_NAME": "CodeWave", f"GIT_{role}_EMAIL": "codewave@localhost"}
        options = [word for parent in parents for word in ("-p", parent)]
        return self.git("commit-tree", *options, tree, given=f"{message}\n", codes=(0,), **stand_in)


def _unusable(folder: Path) -> UsageError:
    return UsageError(f"Git cannot use the repository of {folder}.", "See what git status says there.")
