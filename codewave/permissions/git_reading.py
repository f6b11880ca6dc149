"""The uses of git that only read, and the files whose content they would show."""

import os
import re
from pathlib import Path

from codewave.base.patterns import lazy_pattern
from codewave.files.disk import real
from codewave.files.git import NoAnswer, run_git

_LISTS = {
    "branch": r"-[arv]+|--(?:all|list|remotes|verbose|show-current|no-color)",
    "remote": "-v|--verbose",
    "tag": "-l|--list",
}
_READS = {
    *("status", "log", "diff", "show", "blame", "grep", "shortlog", "describe"),
    *("rev-parse", "rev-list", "ls-files", "ls-tree", "merge-base"),
}
# Which commits and files are shown.
_SELECTION = lazy_pattern(
    r"--|-n?\d*|--(?:all|cached|staged|reverse|first-parent|no-merges|merges|follow|merge-base|no-index)"
    r"|-[iE]|--(?:branches|tags|remotes|topo-order|date-order)"
    r"|--(?:max-count|skip|since|until|after|before|author|grep|diff-filter)(?:=.*)?"
)
_NAMES_ONLY = lazy_pattern(
    r"--(?:stat|shortstat|numstat|name-only|name-status|summary|no-patch|quiet|raw)(?:=[\d,]+)?|-s"
)
_LINES = lazy_pattern(r"-[puW]|-U\d+|-[SG].*|--(?:patch|unified|word-diff|color-words|check)(?:=\w+)?")
_LOOKS = lazy_pattern(
    r"-[bwMRz]|--(?:oneline|graph|abbrev-commit|left-right|exit-code|relative|find-renames|ignore-[\w-]*space[\w-]*)"
    r"|--no-(?:color|ext-diff|decorate|prefix|renames)"
    r"|--(?:format|pretty|date|color|decorate)(?:=.*)?"
)
_OF_VERBS = {
    "status": r"-[sbz]*(?:u\w*)?|--(?:short|branch|porcelain|ignored|untracked-files)(?:=\w+)?",
    "blame": r"-[wse]|-L[\d,+]*|--(?:line-)?porcelain",
    "shortlog": r"-[sne]+",
    "describe": r"--(?:tags|always|long|dirty|abbrev=\d+)",
    "rev-parse": r"-q|--(?:abbrev-ref|short|verify|show-toplevel|show-prefix|git-dir|is-inside-work-tree)",
    "rev-list": r"--(?:count|left-right)",
    "ls-files": r"-[cdmo]+|--(?:others|modified|deleted|exclude-standard|error-unmatch|stage)",
    "ls-tree": r"-[rdlt]+",
    "merge-base": r"--is-ancestor",
}


def only_reads(arguments: list[str]) -> bool:
    verb, rest = _split(arguments)
    if verb == "stash":
        return rest == ["list"]
    if verb in _LISTS:
        return all(re.fullmatch(_LISTS[verb], argument) for argument in rest)
    return verb in _READS


def unusual_use(arguments: list[str]) -> str:
    """The word, if any, with which a reading command may show more than `shown_files` gives."""
    verb, rest = _split(arguments)
    if verb == "remote":  # With an option it shows addresses, which may hold a token.
        return "".join(rest[:1])
    if verb not in _READS:
        return ""
    known = [_SELECTION, _NAMES_ONLY, _LOOKS, re.compile(_OF_VERBS[verb]) if verb in _OF_VERBS else _LINES]
    options = (argument for argument in rest if argument.startswith("-"))
    unknown = (option for option in options if not any(kind.fullmatch(option) for kind in known))
    return verb if verb == "grep" else next(unknown, "")


def moved(arguments: list[str], folder: Path) -> tuple[list[str], Path]:
    """The arguments after `-C FOLDER`, and where git then works."""
    while arguments[:1] == ["-C"] and arguments[1:]:
        arguments, folder = arguments[2:], folder / os.path.expanduser(arguments[1])
    return arguments, folder


def is_embedded(folder: Path, project: Path) -> bool:
    """Whether git would use a repository that is plain files of the project, as a clone can bring."""
    for above in (folder := real(folder), *folder.parents):
        if (
            os.path.lexists(above / ".git")
            or above.name == ".git"
            or not above.parent.is_relative_to(project)
        ):
            return False
        if os.path.lexists(above / "HEAD"):
            return True
    return False


def compares_folders(arguments: list[str], top: Path | None, folder: Path) -> bool:
    """`git diff` acts as `diff -r` when told to, outside a repository, and for a path outside of one."""
    verb, rest = _split(arguments)
    if verb != "diff":
        return False
    return not top or "--no-index" in rest or any(not real(folder / a).is_relative_to(top) for a in rest)


def shown_files(arguments: list[str], top: Path, folder: Path) -> list[Path]:
    """Git itself lists them, for the same commits and paths. Raises NoAnswer where that cannot be told."""
    verb, rest = _split(arguments)
    operands = [argument for argument in rest if not argument.startswith("-")]
    if verb == "blame":
        return [folder / operand for operand in operands]
    if verb == "grep":
        return [folder / name for name in run_git(folder, "ls-files", "-z").split("\0") if name]
    if verb not in ("diff", "show", "log"):
        return []
    if verb == "show" and len(rest) == 1 and (named := re.fullmatch(r"[\w/.~^@-]*:([^:]+)", rest[0])):
        return [(folder if named[1].startswith(("./", "../")) else top) / named[1]]
    revisions = rest[: rest.index("--")] if "--" in rest else rest
    if verb != "log" and _names_an_object([r for r in revisions if r in operands], folder):
        raise NoAnswer
    if not (unusual_use(arguments) or any(map(_LINES.fullmatch, revisions))) and (
        verb == "log" or any(map(_NAMES_ONLY.fullmatch, revisions))
    ):
        return []
    chosen = [a for a in revisions if a in operands or _SELECTION.fullmatch(a) or a[:2] in ("-S", "-G")]
    listing = ["--name-only", "-z", "--no-renames", "--no-relative", "--no-textconv", "--ignore-submodules"]
    if verb != "diff":
        listing.append("--format=")
    names = run_git(folder, verb, *listing, *chosen, *rest[len(revisions) :]).split("\0")
    return [top / name for name in set(names) if name]


def _names_an_object(operands: list[str], folder: Path) -> bool:
    """A blob or a tree that is named by itself has no path to be judged by."""
    if any(":" in operand or "\n" in operand for operand in operands):
        return True
    names = "".join(f"{name}^{{}}\n" for operand in operands for name in re.split(r"\.{2,3}", operand))
    kinds = run_git(folder, "cat-file", "--batch-check=%(objecttype)", given=names) if names else ""
    return not {"blob", "tree"}.isdisjoint(kinds.split("\n"))


def _split(arguments: list[str]) -> tuple[str, list[str]]:
    verb, *rest = (arguments[1:] if arguments[:1] == ["--no-pager"] else arguments) or [""]
    return verb, rest
