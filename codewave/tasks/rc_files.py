"""The aliases and functions of the person's bash or zsh, read once from its rc files.

A shell of its own reads them, so that what they print, ask or start stays out of every command.
"""

import asyncio
import contextlib
import os
import shlex
import signal
import sys
from collections.abc import Mapping
from pathlib import Path

from codewave.errors import TaskError
from codewave.tasks.keeper.state import is_zsh
from codewave.tasks.stdio_program import StdioProgram

READ_SECONDS = 5.0

_SECONDS_AFTER_A_NUDGE = 1.0
_MAX_BYTES = 3_000_000

# Each writes sections of code that end in a NUL, and an empty one last. Of the variables, only new ones
# are taken: the app has the others from the shell that started it, perhaps with an environment activated.
_BASH_BEFORE = "__codewave_known=$'\\n'$(compgen -v)$'\\n'"
_BASH_REPORT = (
    "builtin set +eu; local IFS=$'\\n' __codewave_name; builtin printf 'p%s\\0: ;' \"$PATH\"; "
    "for __codewave_name in $(builtin compgen -v); do case $__codewave_name in "
    "__codewave*|BASH*|FUNCNAME|PIPESTATUS|OLDPWD) ;; "
    "*) [[ $__codewave_known == *$'\\n'$__codewave_name$'\\n'* ]] || builtin declare -p $__codewave_name;; "
    "esac; done; builtin printf '\\0builtin shopt -s extglob\\n'; builtin declare -f; "
    "builtin printf '\\0: ;'; "
    "builtin shopt -p globstar nullglob dotglob nocaseglob; builtin alias -p; builtin printf '\\0\\0'"
)
_ZSH_BEFORE = "__codewave_known=(${(k)parameters})"
_ZSH_REPORT = (
    "local __codewave_name __codewave_options=': ;'; "
    "for __codewave_name in extendedglob nomatch nullglob globdots caseglob shwordsplit; do "
    "[[ -o $__codewave_name ]] || __codewave_name=no$__codewave_name; "
    '__codewave_options+="setopt $__codewave_name;"; done; '
    "builtin emulate -L zsh; builtin printf 'p%s\\0' \"$PATH\"; builtin typeset -p fpath; "
    "for __codewave_name in ${${(k)parameters}:|__codewave_known}; do "
    "[[ $__codewave_name = __codewave* || $parameters[$__codewave_name] = *special* ]] "
    "|| builtin typeset -p -- $__codewave_name; done; "
    "builtin printf '\\0%s' $__codewave_options; builtin printf '\\0: ;'; builtin functions; "
    "builtin printf '\\0: ;'; builtin alias -L; builtin alias -sL; builtin printf '\\0\\0'"
)
# `exec tmux` and `tmux; exit` must not end the reading.
_READING = (
    "HISTFILE=; exec 8>&1 </dev/null >/dev/null 2>&1; printf '%s\\n' $$ >&8; {before}; "
    "__codewave_report() {{ builtin unset -f exec exit logout __codewave_report; {report}; }}; "
    "trap '__codewave_report >&8' USR1; exec() {{ :; }}; exit() {{ :; }}; logout() {{ :; }}\n"
    "{sources}\n"
    "HISTFILE=; __codewave_report >&8"
)


def persons_shell(environment: Mapping[str, str]) -> str | None:
    program = environment.get("SHELL", "")
    is_known = is_zsh(program) or os.path.basename(program).startswith("bash")
    return program if is_known and os.path.isabs(program) and os.access(program, os.X_OK) else None


class RcFiles:
    def __init__(self, program: str) -> None:
        self._program = program
        self._code, self._read_at = "", list[tuple[Path, int]]()
        self._one_at_a_time = asyncio.Lock()

    async def code(self, environment: Mapping[str, str]) -> str:
        """What defines them in another shell. The files are read again once one has changed."""
        async with self._one_at_a_time:
            home = Path(environment.get("HOME") or Path.home())
            files, versions = await asyncio.to_thread(self._find, home, environment)
            if versions == self._read_at:
                return self._code
            data, problem = await self._read(files, home, environment) if files else (b"", "")
            self._code, self._read_at = _code(data, environment.get("PATH", "")), versions
            if not problem:
                return self._code
            note = f"[Reading {files[-1]} {problem}, so some aliases and functions may be missing.]"
            return f"builtin printf '%s\\n' {shlex.quote(note)} >&2\n{self._code}"

    def _find(self, home: Path, environment: Mapping[str, str]) -> tuple[list[Path], list[tuple[Path, int]]]:
        """The files to read, and the time of each that counts. On macOS, terminals start login shells."""
        is_login = sys.platform == "darwin"
        if is_zsh(self._program):
            folder = Path(environment.get("ZDOTDIR") or home)
            names = (".zshenv", *[".zprofile"] * is_login, ".zshrc")
            watched = files = [folder / name for name in names]
        else:
            choices = [home / ".bashrc", home / ".bash_profile"][:: -1 if is_login else 1]
            files = [path for path in choices if os.path.isfile(path)][:1]
            watched = [*choices, home / ".bash_aliases"]
        versions = []
        for path in watched:
            with contextlib.suppress(OSError):
                versions.append((path, path.stat().st_mtime_ns))
        return list(filter(os.path.isfile, files)), versions

    async def _read(self, files: list[Path], home: Path, environment: Mapping[str, str]) -> tuple[bytes, str]:
        """The shell's report, and what went wrong."""
        sources = "\n".join(f"builtin source {shlex.quote(str(path))}" for path in files)
        options, before, report = ["--norc", "--noediting"], _BASH_BEFORE, _BASH_REPORT
        if is_zsh(self._program):
            options, before, report = ["-f", "+m", "+Z"], _ZSH_BEFORE, _ZSH_REPORT
            if files[-1].name != ".zshrc":  # Its .zshenv may say where that is.
                sources += '\nbuiltin source "${ZDOTDIR:-$HOME}/.zshrc"'
        script = _READING.format(before=before, report=report, sources=sources)
        command = [self._program, *options, "-i", "-c", script]
        try:
            async with StdioProgram.running(command, home, environment) as shell:
                try:
                    return await _report(shell.streams[1])
                finally:
                    shell.kill()
        except TaskError as error:
            return b"", f"failed ({error.cause})"


async def _report(output: asyncio.StreamReader) -> tuple[bytes, str]:
    """Past the time limit, what the shell waits for is ended. If that is not enough, it tells what it has."""
    data, problem = bytearray(), ""
    for seconds, is_last_call in ((READ_SECONDS, False), *((_SECONDS_AFTER_A_NUDGE, True),) * 2):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while (end := data.find(b"\0\0")) < 0:
                    if len(data) > _MAX_BYTES:
                        return b"", "gave more than 3 MB of definitions"
                    if not (more := await output.read(1 << 18)):
                        return b"", "ended the shell"
                    data += more
                return bytes(data[:end].partition(b"\n")[2]), problem
        problem = f"took more than {READ_SECONDS:g} s"
        if (pid := data.partition(b"\n")[0]).isdigit():
            await asyncio.to_thread(_nudge, int(pid), is_last_call)
    return b"", problem


def _nudge(pid: int, to_report: bool) -> None:
    import psutil

    with contextlib.suppress(psutil.Error):
        shell = psutil.Process(pid)
        if os.getpid() not in (parent.pid for parent in shell.parents()):
            return
        children = shell.children(recursive=True)
        if to_report:
            shell.send_signal(signal.SIGUSR1)
        for child in children:
            with contextlib.suppress(psutil.Error):
                child.kill()


def _code(report: bytes, given_path: str) -> str:
    """Each section stands alone, so that a fault in one spares the others."""
    if not report:
        return ""
    path, *sections = os.fsdecode(report).split("\0")
    given = given_path.split(":")
    whole_path = ":".join([*given, *(folder for folder in path[1:].split(":") if folder not in given)])
    lines = [f"builtin eval {shlex.quote(section)} >/dev/null 2>&1" for section in sections]
    return "\n".join([*lines, f"PATH={shlex.quote(whole_path)}"])
