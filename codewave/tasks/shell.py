"""The folder and the variables that carry over from one attached command to the next.

What a sandboxed command set is kept apart, and reaches only other sandboxed commands.
"""

import copy
import os
import shlex
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from codewave.base.confinement import Confinement
from codewave.errors import TaskError
from codewave.tasks.keeper.tree import MARKER

MAX_CARRIED_BYTES = 120_000

_MAX_FOLDER_CHARACTERS = 4096
_LEAST_BYTES = 64  # Bounds the number of variables too, as bubblewrap takes only so many.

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
        self._first_folder = self._folder = self._persons_folder = folder
        self._kept_at: Path | None = None
        self._model_was_told = False
        self._person_was_told_of: Path | None = None
        self._inherited = inherited
        self._exported: dict[str, str | None] = {}
        self._exported_inside: dict[str, str | None] = {}
        # Found once, so that a command that breaks PATH can be followed by one that mends it.
        self.program = shutil.which("bash", path=inherited().get("PATH")) or "/bin/bash"

    def copy(self, folder: Path | None = None) -> "Shell":
        twin = copy.copy(self)
        if folder:
            twin._first_folder = twin._folder = twin._persons_folder = folder
        twin._exported, twin._exported_inside = dict(self._exported), dict(self._exported_inside)
        twin._model_was_told = False
        return twin

    @property
    def folder(self) -> Path:
        """Where the last command ended. It may be gone."""
        return self._folder

    def folder_for_model(self) -> Path:
        """Raises if it is gone: a command that was written for it could do harm elsewhere."""
        if self._is_gone(self._folder) and not (self._kept_at and os.path.isdir(self._kept_at)):
            self._model_was_told = True
            raise self._refusal(self._folder)
        return self._folder

    def folder_for_person(self) -> Path:
        """No sandboxed command moves it. Raises once if it is gone, which changes nothing for the model."""
        folder = self._persons_folder
        if not self._is_gone(folder):
            return folder
        if self._person_was_told_of != folder:
            self._person_was_told_of = folder
            raise self._refusal(folder)
        return self._first_folder

    def check_unconfined_start(self, folder: Path) -> None:
        """Raises if a sandboxed command led there, out of the project: no question may have shown it."""
        is_inside = Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(self._first_folder))
        if folder == self._folder != self._persons_folder and not is_inside:
            self._model_was_told = True
            raise TaskError(
                f"Nothing was run: a sandboxed command chose the folder {folder}, and this is not one.",
                f"Commands now start in {self._first_folder}. Put a cd in the command if you need one.",
            )

    def note_reply(self) -> None:
        """Only a later reply knows of a refusal, so the other calls of the same one are refused too."""
        if self._model_was_told:
            if self._persons_folder == self._folder:
                self._persons_folder = self._first_folder
            self._folder, self._model_was_told = self._first_folder, False

    @property
    def environment(self) -> dict[str, str]:
        """For a command that has the real terminal."""
        return self._with_exports({})

    def task_environment(self, interactive: bool, confinement: Confinement | None = None) -> dict[str, str]:
        given = self._with_exports(_UNSEEN | (_WITH_INPUT if interactive else _WITHOUT_INPUT))
        return (
            _set_ones({**confinement.environment(given), **self._exported_inside}) if confinement else given
        )

    def preparation(self, folder: str, confinement: Confinement | None) -> str:
        """The person's `init`, and then again what has carried over, which it must not undo."""
        if not self._init:
            return ""
        exported = self._exported
        if confinement:
            passed = confinement.environment(_set_ones(exported))
            exported = {name: passed.get(name) for name in exported} | self._exported_inside
        again = [
            f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"
            for name, value in exported.items()
        ]
        return "\n".join([self._init, f"builtin cd -- {shlex.quote(folder)} || exit", *again])

    def carry_over(
        self,
        folder: str,
        environment: Mapping[str, str],
        final: Mapping[str, Any],
        confinement: Confinement | None,
    ) -> list[str]:
        """Takes only what a command changed, so that one that ran beside it loses nothing.

        Gives the variables that were too large: with them, no later command could even start.
        """
        ended_in = final["folder"]
        if ended_in != folder and os.path.isabs(ended_in) and len(ended_in) < _MAX_FOLDER_CHARACTERS:
            self._folder = Path(ended_in)
            self._kept_at = _behind(confinement, self._folder) if confinement else None
            if not confinement:
                self._persons_folder = self._folder
        exported, too_large = final["environment"], []
        carried = self._exported_inside if confinement else self._exported
        room = MAX_CARRIED_BYTES - sum(_size(*variable) for variable in carried.items())
        # bash cannot list a variable whose name is no identifier.
        names = filter(str.isidentifier, {*environment, *exported} - _SET_BY_EACH_SHELL)
        changed = [name for name in names if environment.get(name) != exported.get(name)]
        for name in sorted(changed, key=lambda name: len(exported.get(name, ""))):
            growth = _size(name, exported.get(name)) - (_size(name, carried[name]) if name in carried else 0)
            if growth > room:
                too_large.append(name)
                continue
            room -= growth
            self._exported_inside.pop(name, None)
            carried[name] = exported.get(name)
        return too_large

    def _is_gone(self, folder: Path) -> bool:
        return folder != self._first_folder and not os.path.isdir(folder)

    def _refusal(self, folder: Path) -> TaskError:
        return TaskError(
            f"Nothing was run: the shell's folder {folder} no longer exists.",
            f"Commands now start in {self._first_folder}. Check their paths before you run them there.",
        )

    def _with_exports(self, defaults: Mapping[str, str]) -> dict[str, str]:
        return _set_ones({**self._inherited(), **defaults, **self._exported})


def _behind(confinement: Confinement, folder: Path) -> Path | None:
    """Where a folder really is, if it lies in one of the sandbox's own, such as its /tmp."""
    words = confinement.prefix
    for option, source, place in zip(words, words[1:], words[2:], strict=False):
        if option == "--bind" and source != place and folder.is_relative_to(place):
            return source / folder.relative_to(place)
    return None


def _set_ones(variables: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if value is not None}


def _size(name: str, value: str | None) -> int:
    return max(len(os.fsencode(f"{name}={value or ''}")), _LEAST_BYTES)
