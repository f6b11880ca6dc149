"""The folder and the variables that carry over from one attached command to the next."""

import copy
import os
import shlex
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from codewave.errors import TaskError
from codewave.tasks.keeper.tree import MARKER

MAX_CARRIED_BYTES = 120_000

# Nobody sees a command's screen, so whatever would wait there must pass through or fail.
_UNSEEN = {"PAGER": "cat", "GIT_PAGER": "cat", "MANPAGER": "cat", "PYTHONUNBUFFERED": "1"}
_WITHOUT_INPUT = {
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "false",
    "GIT_SEQUENCE_EDITOR": "false",
    "GIT_TERMINAL_PROMPT": "0",
    "GPG_TTY": "",
    "SSH_ASKPASS_REQUIRE": "never",
}
# A plain terminal keeps line editors from redrawing, which a log cannot show.
_WITH_INPUT = {"TERM": "dumb"}
_SET_BY_EACH_SHELL = {"_", "PWD", "SHLVL", MARKER}


class Shell:
    def __init__(self, folder: Path, inherited: Callable[[], Mapping[str, str]], init: str = "") -> None:
        self._init = init.replace("\0", "")
        self._first_folder = self._folder = folder
        self._model_was_told = False
        self._person_was_told_of: Path | None = None
        self._inherited = inherited
        self._exported: dict[str, str | None] = {}
        # Found once, so that a command that breaks PATH can be followed by one that mends it.
        self.program = shutil.which("bash", path=inherited().get("PATH")) or "/bin/bash"

    def copy(self, folder: Path | None = None) -> "Shell":
        twin = copy.copy(self)
        if folder:
            twin._first_folder = twin._folder = folder
        twin._exported = dict(self._exported)
        twin._model_was_told = False
        return twin

    @property
    def folder(self) -> Path:
        """Where the last command ended. It may be gone."""
        return self._folder

    def folder_for_model(self) -> Path:
        """Raises if it is gone: a command that was written for it could do harm elsewhere."""
        if self._is_gone():
            self._model_was_told = True
            raise self._refusal()
        return self._folder

    def folder_for_person(self) -> Path:
        """Raises once if it is gone. That changes nothing for the model, which has not heard of it."""
        if not self._is_gone():
            return self._folder
        if self._person_was_told_of != self._folder:
            self._person_was_told_of = self._folder
            raise self._refusal()
        return self._first_folder

    def note_reply(self) -> None:
        """Only a later reply knows of a refusal, so the other calls of the same one are refused too."""
        if self._model_was_told:
            self._folder, self._model_was_told = self._first_folder, False

    @property
    def environment(self) -> dict[str, str]:
        """For a command that has the real terminal."""
        return self._with_exports({})

    def task_environment(self, interactive: bool) -> dict[str, str]:
        return self._with_exports(_UNSEEN | (_WITH_INPUT if interactive else _WITHOUT_INPUT))

    def preparation(self, folder: str) -> str:
        """The person's `init`, and then again what has carried over, which it must not undo."""
        if not self._init:
            return ""
        again = [
            f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"
            for name, value in self._exported.items()
        ]
        return "\n".join([self._init, f"builtin cd -- {shlex.quote(folder)} || exit", *again])

    def carry_over(self, folder: str, environment: Mapping[str, str], final: Mapping[str, Any]) -> list[str]:
        """Takes only what a command changed, so that one that ran beside it loses nothing.

        Gives the variables that were too large: with them, no later command could even start.
        """
        if final["folder"] != folder and Path(final["folder"]).is_absolute():
            self._folder = Path(final["folder"])
        exported, too_large = final["environment"], []
        # bash cannot list a variable whose name is no identifier.
        names = filter(str.isidentifier, {*environment, *exported} - _SET_BY_EACH_SHELL)
        changed = [name for name in names if environment.get(name) != exported.get(name)]
        for name in sorted(changed, key=lambda name: len(exported.get(name, ""))):
            candidate = {**self._exported, name: exported.get(name)}
            if sum(len(os.fsencode(value or "")) for value in candidate.values()) > MAX_CARRIED_BYTES:
                too_large.append(name)
            else:
                self._exported = candidate
        return too_large

    def _is_gone(self) -> bool:
        return self._folder != self._first_folder and not os.path.isdir(self._folder)

    def _refusal(self) -> TaskError:
        return TaskError(
            f"Nothing was run: the shell's folder {self._folder} no longer exists.",
            f"Commands now start in {self._first_folder}. Check their paths before you run them there.",
        )

    def _with_exports(self, defaults: Mapping[str, str]) -> dict[str, str]:
        merged = {**self._inherited(), **defaults, **self._exported}
        return {name: value for name, value in merged.items() if value is not None}
