"""Asks git about a folder without running anything that its repository names. Every function blocks."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from codewave.base.patterns import lazy_pattern

GIT_SECONDS = 5
_MAX_SUBMODULES = 50

# Git has dozens of settings that name a program or a file, and gains more. So this lists the others.
_INERT = lazy_pattern(
    r"core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks"
    r"|autocrlf|safecrlf|eol|longpaths|sparsecheckout(?:cone)?|untrackedcache|quotepath|whitespace"
    r"|excludesfile|abbrev|commentchar|compression|preloadindex|sharedrepository"
    # Reading starts no editor and no connection. Where the other two lead is checked.
    r"|editor|sshcommand|hookspath|worktree)"
    r"|(?:user|branch|pull|push|fetch|rebase|rerere|commit|tag|init|color|advice|index|pack"
    r"|alias|credential|http|url|gui|gitflow|github|difftool|mergetool|feature|column)\..+"
    r"|gc\.(?:auto|autodetach|autopacklimit|pruneexpire|reflogexpire\w*)|maintenance\.(?:auto|strategy)"
    r"|remote\.(?:pushdefault|.+\.(?:url|pushurl|fetch|push|tagopt|prune|gh-resolved))"
    r"|submodule\.(?:active|recurse|.+\.(?:url|active|branch))|merge\.(?:ff|conflictstyle|tool)"
    r"|diff\.(?:algorithm|tool|renames|colormoved|noprefix)|status\.(?:showuntrackedfiles|short|branch)|gpg\.format"
    r"|extensions\.(?:objectformat|worktreeconfig|refstorage)|lfs\.(?:repositoryformatversion|.+\.access)",
    re.DOTALL,
)
_OFF = {"core.hooksPath": os.devnull, "log.showSignature": "false"}
# A partial clone fetches what it lacks, through a program that its settings choose.
_NO_FETCH = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}


class NoAnswer(Exception):
    """Git is missing, failed, or took too long."""


def ask_git(folder: Path, *arguments: str) -> str:
    """About a repository. Empty where git gives no answer."""
    try:
        return run_git(folder, *arguments) if "GIT_DIR" in os.environ or _may_be_in_repository(folder) else ""
    except NoAnswer:
        return ""


def run_git(folder: Path, *arguments: str, given: str = "") -> str:
    """For commands that list names. One that shows content could still start a diff driver."""
    settings, off = list(_settings(folder)), dict(_OFF)
    if any(is_own and not _INERT.fullmatch(key) for is_own, key in settings):
        # The person's own filters too, since those read the repository's settings.
        filters = {key.rpartition(".")[0] for _, key in settings if key.startswith("filter.")}
        off |= {f"{name}.{key}": "" for name in filters for key in ("clean", "smudge", "process", "required")}
        if filters and _git(folder, ("config", "core.hooksPath"), off).strip() != os.devnull:
            raise NoAnswer  # Git before 2.31 takes no settings from the environment.
    if arguments[0] == "status":  # Or it would run in each submodule, under that one's settings.
        arguments = ("status", "--ignore-submodules=dirty", *arguments[1:])
    return _git(folder, arguments, off, given)


def work_tree(folder: Path) -> Path | None:
    """None outside a repository. Raises NoAnswer in one whose data is not in or linked to its `.git`."""
    if not _may_be_in_repository(folder):
        return None
    lines = _git(folder, ("rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir"), {}).split("\n")
    if len(lines) != 4:
        raise NoAnswer
    top, own, common = (Path(os.path.realpath(folder / line)) for line in lines[:-1])
    above, is_module, _ = str(common).partition("/.git/modules/")
    is_linked = own.parent == common / "worktrees" and _points_at(own / "gitdir", top / ".git")
    if common == top / ".git" or is_linked or (is_module and top.is_relative_to(above)):
        return top
    raise NoAnswer


def foreign_setting(top: Path) -> str:
    """Names what could make a plain `git status` or `git diff` run a program there. Raises NoAnswer."""
    pending = [top]
    for _ in range(_MAX_SUBMODULES):
        here = pending.pop()
        if keys := [key for is_own, key in _settings(here) if is_own and not _INERT.fullmatch(key)]:
            return f"the setting {keys[0]}"
        hook = _git(here, ("rev-parse", "--git-path", "hooks/post-index-change"), {}).removesuffix("\n")
        if os.path.lexists(here / hook):
            return "a post-index-change hook"
        entries = _git(here, ("ls-files", "--stage", "-z"), _OFF).split("\0")
        modules = [here / entry.partition("\t")[2] for entry in entries if entry.startswith("160000")]
        pending += filter(None, [work_tree(m) for m in modules if os.path.lexists(m / ".git")])
        if not pending:
            return ""
    return "too many submodules to check"


def foreign_program(top: Path) -> str:
    """Names what a checkout, a commit or a merge could run there. Raises NoAnswer."""
    if (True, "core.hookspath") in _settings(top):
        return "the setting core.hookspath"
    hooks, common = _git(top, ("rev-parse", "--git-path", "hooks", "--git-common-dir"), {}).split("\n")[:2]
    if any((top / hooks).is_relative_to(folder) for folder in (top, top / common)):
        for hook in sorted((top / hooks).glob("*")):
            if hook.suffix != ".sample":
                return f"the hook {hook.name}"
    return foreign_setting(top)


def find_git() -> str | None:
    """A relative folder on PATH would let the project bring its own git."""
    return shutil.which("git", path=os.pathsep.join(filter(os.path.isabs, os.get_exec_path())))


def _git(folder: Path, arguments: Sequence[str], settings: Mapping[str, str], given: str = "") -> str:
    if (program := find_git()) is None:
        raise NoAnswer
    # Not `-c`, which would cut a filter's name at an equals sign. Entries that are already there stay.
    variables = {**os.environ, **_NO_FETCH}
    try:
        for number, (key, value) in enumerate(settings.items(), int(variables.get("GIT_CONFIG_COUNT") or 0)):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
            variables["GIT_CONFIG_COUNT"] = str(number + 1)
        done = subprocess.run(
            [program, "--no-optional-locks", *(("-c", "core.fsmonitor=") if settings else ()), *arguments],
            cwd=folder,
            env=variables,
            input=os.fsencode(given),
            capture_output=True,
            timeout=GIT_SECONDS,
            check=True,
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        raise NoAnswer from None
    return os.fsdecode(done.stdout)


def _may_be_in_repository(folder: Path) -> bool:
    """Whether git could find a repository from here. Asking it takes far longer."""
    real = Path(os.path.realpath(folder))
    return any(os.path.lexists(above / n) for above in (real, *real.parents) for n in (".git", "HEAD"))


def _points_at(pointer: Path, target: Path) -> bool:
    try:
        return pointer.is_file() and target.samefile(
            pointer.parent / os.fsdecode(pointer.read_bytes().strip())
        )
    except (OSError, ValueError):
        return False


def _settings(folder: Path) -> Iterator[tuple[bool, str]]:
    """Each key, and whether the repository set it rather than the person."""
    fields = _git(folder, ("config", "--list", "--name-only", "--show-scope", "-z"), {}).split("\0")
    for scope, key in zip(fields[::2], fields[1::2], strict=False):
        yield scope not in ("system", "global", "command"), key
