"""The folder, variables and functions that carry over from one attached command to the next.

They pass inwards only: from the person's commands to an agent's, and from both into the sandbox.
"""

import copy
import os
import shlex
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from codewave.base.confinement import Confinement
from codewave.errors import TaskError
from codewave.tasks.carried import (
    OVER_A_PROGRAM,
    UNASKED_NAMES,
    Carried,
    is_steering,
    news_in,
    set_ones,
    stand_in,
)
from codewave.tasks.keeper.state import Changed, is_zsh
from codewave.tasks.rc_files import RcFiles, persons_shell
from codewave.tasks.store import TaskRecord

_MAX_FOLDER_CHARACTERS = 4096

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


class Shell:
    def __init__(self, folder: Path, inherited: Callable[[], Mapping[str, str]], init: str = "") -> None:
        self._init = init.replace("\0", "")
        self.root = self._folder = self._persons_folder = folder
        self._kept_at: Path | None = None
        self._model_was_told = False
        self._person_was_told_of: Path | None = None
        self._inherited = inherited
        self._persons, self._agents, self._inside = Carried(), Carried(), Carried()
        # The folders of PATH that no agent chose. In the sandbox, `init` may have added others.
        self._path_of_person, self._path_inside = set(os.defpath.split(":")), set[str]()
        # Found once, so that a command that breaks PATH can be followed by one that mends it.
        self.program = shutil.which("bash", path=inherited().get("PATH")) or "/bin/bash"
        self._own_program = persons_shell(inherited())
        self._rc_files = RcFiles(self._own_program) if self._own_program else None

    def copy(self, folder: Path | None = None) -> "Shell":
        twin = copy.copy(self)
        if folder:
            twin.root = twin._folder = twin._persons_folder = folder
        twin._persons, twin._agents, twin._inside = copy.deepcopy((self._persons, self._agents, self._inside))
        twin._model_was_told = False
        return twin

    @property
    def folder(self) -> Path:
        """Where the last command ended. It may be gone."""
        return self._folder

    def folder_for_model(self) -> Path:
        """Raises if it is gone: a command that was written for it could do harm elsewhere."""
        self._check_first_folder()
        if self._is_gone(self._folder) and not (self._kept_at and os.path.isdir(self._kept_at)):
            self._model_was_told = True
            raise self._refusal(self._folder)
        return self._folder

    def folder_for_person(self) -> Path:
        """No sandboxed command moves it. Raises once if it is gone, which changes nothing for the model."""
        self._check_first_folder()
        folder = self._persons_folder
        if not self._is_gone(folder):
            return folder
        if self._person_was_told_of != folder:
            self._person_was_told_of = folder
            raise self._refusal(folder)
        return self.root

    def check_unconfined_start(self, folder: Path) -> None:
        """Raises if a sandboxed command led there, out of the project: no question may have shown it."""
        is_inside = Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(self.root))
        if folder == self._folder != self._persons_folder and not is_inside:
            self._model_was_told = True
            raise TaskError(
                f"Nothing was run: a sandboxed command chose the folder {folder}, and this is not one.",
                f"Commands now start in {self.root}. Put a cd in the command if you need one.",
            )

    def note_reply(self) -> None:
        """Only a later reply knows of a refusal, so the other calls of the same one are refused too."""
        if self._model_was_told:
            if self._persons_folder == self._folder:
                self._persons_folder = self.root
            self._folder, self._model_was_told = self.root, False

    @property
    def environment(self) -> dict[str, str]:
        """For a command of the person's that has the real terminal."""
        return set_ones({**self._inherited(), **self._persons.exported})

    def task_environment(
        self, interactive: bool, confinement: Confinement | None = None, is_persons: bool = False
    ) -> dict[str, str]:
        exported = self._persons.exported | ({} if is_persons else self._agents.exported)
        given = set_ones({**self._inherited(), **_defaults(interactive), **exported})
        return set_ones({**confinement.environment(given), **self._inside.exported}) if confinement else given

    @property
    def persons_program(self) -> str:
        return self._own_program or self.program

    @property
    def has_rc_files(self) -> bool:
        return self._rc_files is not None

    async def rc_code(self) -> str:
        """Goes ahead of the preparation of a command of the person's."""
        assert self._rc_files
        # With the defaults already set, the files' own PAGER and EDITOR do not count as new.
        code = await self._rc_files.code({**self._inherited(), **_defaults(interactive=False)})
        return f"builtin unsetopt aliases\n{code}" if is_zsh(self.persons_program) else code

    def preparation(self, record: TaskRecord, confinement: Confinement | None) -> str:
        """The person's `init`, and then again what has carried over, which it must not undo."""
        carried, lines = self._seen_by(record.is_persons, confinement), []
        in_zsh = record.is_persons and is_zsh(self.persons_program)
        if self._init:
            lines += ["shopt() { :; }"] * in_zsh + [f"builtin eval {shlex.quote(self._init)}"]
            lines += [] if in_zsh else ["builtin shopt -u expand_aliases"]
        if self._init or record.is_persons:
            lines += [f"builtin cd -- {shlex.quote(record.folder)} || builtin exit"] * bool(self._init)
            lines += carried.exports()
        if not record.is_persons:
            return "\n".join([*lines, *carried.guarded_definitions()])
        if in_zsh:
            return "\n".join([*lines, *carried.definitions(), "builtin setopt aliases"])
        extglob = ["builtin shopt -s extglob"] * bool(carried.functions)
        return "\n".join([*lines, *extglob, *carried.definitions(), "builtin shopt -s expand_aliases"])

    def check_path(self, confinement: Confinement | None) -> None:
        """Raises once if a folder that an agent put on PATH has since got its own `ls` or the like."""
        carried = self._inside if confinement and "PATH" in self._inside.exported else self._agents
        if (path := carried.exported.get("PATH")) and (found := self._stand_in(path, confinement)):
            del carried.exported["PATH"]
            raise TaskError(
                f"Nothing was run: an earlier command changed PATH, which now leads to {found}.",
                "That change is undone. Make it in each command that needs it.",
            )

    def carry_over(self, record: TaskRecord, changed: Changed, confinement: Confinement | None) -> list[str]:
        """Takes only what a command changed, so that one that ran beside it loses nothing.

        Gives a sentence on each kind of thing that it left behind.
        """
        ended_in = changed["folder"]
        if ended_in != record.folder and os.path.isabs(ended_in) and len(ended_in) < _MAX_FOLDER_CHARACTERS:
            self._folder = Path(ended_in)
            self._kept_at = _behind(confinement, self._folder) if confinement else None
            if not confinement:
                self._persons_folder = self._folder
        news = news_in(changed, self._seen_by(record.is_persons, confinement))
        layers = [self._persons, self._agents, self._inside][
            0 if record.is_persons else 2 if confinement else 1 :
        ]
        if record.is_persons:
            self._path_of_person.update((news.exported.get("PATH") or "").split(":"))
        notes = [] if record.is_persons else self._take_out_steering(news, changed["path"], confinement)
        for inner in layers[1:]:
            inner.give_way_to(news)
        if too_large := layers[0].take(news):
            notes.append(_left_behind(too_large, "variables may total 120 kB, and functions 500 kB."))
        return notes

    def _seen_by(self, is_persons: bool, confinement: Confinement | None) -> Carried:
        if is_persons:
            return self._persons
        outside = self._persons | self._agents
        return outside.keeping(confinement.environment) | self._inside if confinement else outside

    def _take_out_steering(
        self, news: Carried, first_path: str, confinement: Confinement | None
    ) -> list[str]:
        """Leaves nothing that would change what a later command's text means."""
        notes, names = [], []
        for variables in (news.exported, news.unexported):
            for name in [name for name, value in variables.items() if is_steering(name, value)]:
                names.append(name)
                del variables[name]
        searched = f"{first_path}:{self._inherited().get('PATH', '')}" if news.functions else ""
        for name in set_ones(news.functions):
            if name in UNASKED_NAMES or (name != OVER_A_PROGRAM and shutil.which(name, path=searched)):
                names.append(f"{name}()")
                del news.functions[name]
        if names:
            notes.append(_left_behind(names, "it would change what later commands run. Set it in each."))
        if "PATH" in news.exported:
            if "PATH" not in self._agents.exported and not (confinement and "PATH" in self._inside.exported):
                (self._path_inside if confinement else self._path_of_person).update(first_path.split(":"))
            if found := self._stand_in(news.exported["PATH"] or "", confinement):
                del news.exported["PATH"]
                notes.append(_left_behind(["PATH"], f"it leads to {found}. Set it in each command."))
        return notes

    def _stand_in(self, path: str, confinement: Confinement | None) -> str | None:
        known = {*self._path_of_person, *self._inherited().get("PATH", "").split(":")}
        known = (known | self._path_inside if confinement else known) - {""}
        added = [folder for folder in path.split(":") if folder not in known]
        behind = (_behind(confinement, Path(folder)) for folder in added) if confinement else ()
        return stand_in([*added, *(str(folder) for folder in behind if folder)])

    def _check_first_folder(self) -> None:
        if not os.path.isdir(self.root):
            raise TaskError(
                f"Nothing was run: the project's folder {self.root} was moved or deleted.",
                "The app follows a move with the user's next message. Elsewhere, resume in the new place.",
            )

    def _is_gone(self, folder: Path) -> bool:
        return folder != self.root and not os.path.isdir(folder)

    def _refusal(self, folder: Path) -> TaskError:
        return TaskError(
            f"Nothing was run: the shell's folder {folder} no longer exists.",
            f"Commands now start in {self.root}. Check their paths before you run them there.",
        )


def _defaults(interactive: bool) -> dict[str, str]:
    return _UNSEEN | (_WITH_INPUT if interactive else _WITHOUT_INPUT)


def _left_behind(names: Iterable[str], why: str) -> str:
    return f"{', '.join(sorted(names))[:300]} does not carry over: {why}"


def _behind(confinement: Confinement, folder: Path) -> Path | None:
    """Where a folder really is, if it lies in one of the sandbox's own, such as its /tmp."""
    words = confinement.prefix
    for option, source, place in zip(words, words[1:], words[2:], strict=False):
        if option == "--bind" and source != place and folder.is_relative_to(place):
            return source / folder.relative_to(place)
    return None
