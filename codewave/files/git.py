"""Asks git about a folder without running anything that its repository names. Every function blocks."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

GIT_SECONDS = 5
_MAX_SUBMODULES = 50

# Git has dozens of settings that name a program or a file, and gains more. So this lists the others.
_INERT = re.compile(
    r"core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks"
    r"|autocrlf|safecrlf|eol|longpaths|sparsecheckout(?:cone)?|untrackedcache|quotepath|whitespace"
    # No command that only reads uses these three, or a hook other than the one that is looked for.
    r"|editor|sshcommand|hookspath)"
    r"|(?:user|branch|pull|push|fetch|rebase|rerere|commit|tag|init|color|advice|gc|maintenance|index|pack"
    r"|alias|credential|http|url|gui|gitflow|github)\..+"
    r"|remote\.(?:pushdefault|.+\.(?:url|pushurl|fetch|push|tagopt|prune|gh-resolved))"
    r"|submodule\.(?:active|recurse|.+\.(?:url|active|branch))|merge\.(?:ff|conflictstyle)"
    r"|extensions\.(?:objectformat|worktreeconfig|refstorage)|lfs\.(?:repositoryformatversion|.+\.access)",
    re.DOTALL,
)
_OFF = {"core.fsmonitor": "false", "core.hooksPath": os.devnull, "log.showSignature": "false"}
# A partial clone fetches what it lacks, through a program that its settings choose.
_NO_FETCH = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}


class NoAnswer(Exception):
    """Git is missing, failed, or took too long."""


def ask_git(folder: Path, *arguments: str) -> str:
    """For `status` and for commands that show no content. Empty where git gives no answer."""
    try:
        settings = list(_settings(folder))
        off = {}
        if any(own and not _INERT.fullmatch(key) for own, key in settings):
            # The person's own filters too, since those read the repository's settings.
            filters = {key.rpartition(".")[0] for _, key in settings if key.startswith("filter.")}
            off = {
                f"{name}.{key}": "" for name in filters for key in ("clean", "smudge", "process", "required")
            }
        if arguments[0] == "status":  # Or it would run in each submodule, under that one's settings.
            arguments = ("status", "--ignore-submodules=dirty", *arguments[1:])
        return run_git(folder, *arguments, settings=_OFF | off)
    except NoAnswer:
        return ""


def run_git(folder: Path, *arguments: str, given: str = "", settings: Mapping[str, str] = _OFF) -> str:
    """Filters and diff drivers stay on, so use it for content only where `foreign_program` finds none."""
    # A relative folder on PATH would let the project bring its own git.
    program = shutil.which("git", path=os.pathsep.join(filter(os.path.isabs, os.get_exec_path())))
    # Not `-c`, which would cut a filter's name at an equals sign.
    variables = {"GIT_CONFIG_COUNT": str(len(settings)), **_NO_FETCH}
    for number, (key, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    if program is None:
        raise NoAnswer
    try:
        done = subprocess.run(
            [program, "--no-optional-locks", *arguments],
            cwd=folder,
            env={**os.environ, **variables},
            input=os.fsencode(given),
            capture_output=True,
            timeout=GIT_SECONDS,
            check=True,
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        raise NoAnswer from None
    return os.fsdecode(done.stdout)


def work_tree(folder: Path) -> Path | None:
    """None outside a repository. Raises NoAnswer in one that has no work tree, as a clone can bring."""
    marks = (".git", "HEAD")
    if not any(os.path.lexists(above / mark) for above in (folder, *folder.parents) for mark in marks):
        return None
    return Path(run_git(folder, "rev-parse", "--show-toplevel").removesuffix("\n"))


def foreign_program(folder: Path) -> str:
    """What a plain `git status` or `git diff` might run or read there. Empty if nothing. Raises NoAnswer."""
    pending = [folder]
    for _ in range(_MAX_SUBMODULES):
        if not pending:
            return ""
        if (top := work_tree(here := pending.pop())) is None:
            continue
        if found := _foreign_in(here, top):
            return found
        entries = run_git(top, "ls-files", "--stage", "-z").split("\0")
        modules = [top / entry.partition("\t")[2] for entry in entries if entry.startswith("160000")]
        pending += [module for module in modules if os.path.lexists(module / ".git")]
    return "too many submodules to check" if pending else ""


def _foreign_in(folder: Path, top: Path) -> str:
    asked = ("--git-dir", "--git-common-dir", "--git-path", "hooks/post-index-change")
    lines = run_git(folder, "rev-parse", *asked, settings={}).split("\n")
    if len(lines) != len(asked):
        raise NoAnswer
    own, common, hook = (Path(os.path.realpath(folder / line)) for line in lines[:-1])
    is_submodule = "/.git/modules/" in str(own) and top.is_relative_to(str(own).partition("/.git/")[0])
    for is_own, key in _settings(folder):
        if is_own and not _INERT.fullmatch(key) and not (is_submodule and key == "core.worktree"):
            return f"the setting {key}"
    if os.path.lexists(hook):
        return "a post-index-change hook"
    is_linked = own.parent == common / "worktrees" and _points_at(own / "gitdir", top / ".git")
    return "" if common == top / ".git" or is_submodule or is_linked else f"its data in {common}"


def _points_at(pointer: Path, target: Path) -> bool:
    try:
        return pointer.is_file() and target.samefile(
            pointer.parent / os.fsdecode(pointer.read_bytes().strip())
        )
    except (OSError, ValueError):
        return False


def _settings(folder: Path) -> Iterator[tuple[bool, str]]:
    """Each key, and whether the repository set it rather than the person."""
    fields = run_git(folder, "config", "--list", "--name-only", "--show-scope", "-z", settings={}).split("\0")
    for scope, key in zip(fields[::2], fields[1::2], strict=False):
        yield scope not in ("system", "global", "command"), key
