"""Claude Code's settings files, and the hooks and allow rules in them, in our terms. Every call blocks."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import field
from pathlib import Path
from typing import Any, get_args

from codewave.base.anchoring import PATH_RULE, anchored_rule
from codewave.base.locations import claude_home, down_to
from codewave.base.values import dataclass
from codewave.config import Folders, HookEvent, HookSettings
from codewave.errors import UsageError
from codewave.files import globs
from codewave.files.disk import real
from codewave.project.written import read_definition, validate

FILE_NAMES = ("settings.json", "settings.local.json")

_OUR_NAMES = {
    "MultiEdit": "Edit",
    "NotebookEdit": "Edit",
    "NotebookRead": "Read",
    "LS": "Glob",
    "Task": "Agent",
}
# A rule for one of these has nothing to stop or allow here.
_NOT_HERE = ("WebSearch", "PowerShell")
_HOOK_SECONDS, _PROMPT_HOOK_SECONDS, _MAX_HOOK_SECONDS = 600, 30, 86_400


@dataclass(frozen=True)
class Offer:
    """One thing that needs a yes: a hook, an allow rule, or else that the person's own hooks are off.

    `definition` is what the yes covers. It is the same from each package of a repository.
    """

    source: Path
    words: str
    definition: object
    hook: HookSettings | None = None
    rule: str | None = None


@dataclass
class ClaudeFolder:
    """`holder` is the folder of the repository that has it, and None for the person's own."""

    path: Path
    holder: Path | None
    offers: list[Offer] = field(default_factory=list)
    unused_hooks: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    disables_hooks: bool = False


def claude_folders(folders: Folders) -> list[ClaudeFolder]:
    """The person's own, and then the repository's from its root down."""
    own = ClaudeFolder(claude_home(), None)
    in_project = [ClaudeFolder(folder / ".claude", folder) for folder in down_to(folders.project)]
    found = [own, *(folder for folder in in_project if real(folder.path) != real(own.path))]
    for folder in found:
        for name in FILE_NAMES:
            try:
                _add_file(folder, folder.path / name, folders.project)
            except (UsageError, ValueError) as error:
                folder.unused.append(f"{folder.path / name}: {error}")
    # A project may turn off its own hooks, but one of the person's may be a guard.
    disabling = [folder for folder in found if folder.disables_hooks]
    for folder in found if own.disables_hooks else found[1:] if disabling else ():
        folder.unused_hooks += [f"{o.words}: disableAllHooks is set." for o in folder.offers if o.hook]
        folder.offers = [offer for offer in folder.offers if not offer.hook]
    for folder in disabling if any(offer.hook for offer in own.offers) else ():
        folder.offers.append(Offer(folder.path, f"Turn off your hooks of {own.path}", "disableAllHooks"))
    return found


def read_claude_file(path: Path) -> dict[str, Any]:
    """Raises a ValueError that says what is wrong with its content."""
    if not (text := read_definition(path).strip() if os.path.lexists(path) else ""):
        return {}
    import pyjson5  # People leave comments and last commas in these files.

    try:
        content = pyjson5.decode(text)
    except pyjson5.Json5Exception as error:
        raise ValueError(error.message) from None
    if not isinstance(content, dict) or not isinstance(content.get("permissions") or {}, dict):
        raise ValueError("it is not in the usual form")
    return content


def rules_in(content: dict[str, Any], kind: str) -> Iterator[str]:
    """With our names for the tools."""
    for rule in _listed((content.get("permissions") or {}).get(kind)):
        if (ours := _in_our_names(rule)).partition("(")[0] not in _NOT_HERE:
            yield ours


def _in_our_names(rule: object) -> str:
    tool, bracket, pattern = str(rule).strip().partition("(")
    if tool.startswith("Notebook") and not bracket:
        bracket, pattern = "(", "*.ipynb)"
    return f"{_OUR_NAMES.get(tool, tool)}{bracket}{pattern}"


def hook_in_words(hook: HookSettings) -> str:
    only = ", ".join(filter(None, [hook.matcher.strip("*") and hook.matcher, hook.only_if]))
    return f"Run at {hook.event}{only and f' ({only})'}: {hook.command}"


def _add_file(folder: ClaudeFolder, path: Path, project: Path) -> None:
    content = read_claude_file(path)
    if isinstance(disables := content.get("disableAllHooks"), bool):
        folder.disables_hooks = disables
    for event, matcher, handler in _handlers(content.get("hooks")):
        try:
            hook = _hook(event, matcher, handler, folder.holder or project, project)
        except (UsageError, ValueError) as error:
            folder.unused_hooks.append(f"A {event} hook in {path}: {error}")
        else:
            definition = [event, matcher, handler["command"], handler.get("args"), handler.get("if")]
            folder.offers.append(Offer(path, hook_in_words(hook), definition, hook=hook))
    for rule in rules_in(content, "allow"):
        ours = _from_the_project(rule, folder, project)
        folder.offers.append(Offer(path, f"Allow without asking: {rule}", rule, rule=ours))
    keys = [key for key in content if key not in ("$schema", "hooks", "disableAllHooks", "permissions")]
    keys += [key for key in content.get("permissions") or () if key not in ("allow", "ask", "deny")]
    if keys:
        folder.unused.append(f"{', '.join(keys)} in {path}: only hooks and rules are read from it.")


def _from_the_project(rule: str, folder: ClaudeFolder, project: Path) -> str:
    """There, one leading slash is the folder that the settings are for, and two are the disk's root."""
    if (parts := PATH_RULE.fullmatch(rule)) and parts[2][0] == "/" and parts[2][:2] != "//":
        rule = f"{parts[1]}({'.' if folder.holder else globs.escape(str(folder.path))}{parts[2]})"
    return anchored_rule(rule, folder.holder or project, project)


def _handlers(hooks: object) -> Iterator[tuple[str, object, Any]]:
    for event, groups in hooks.items() if isinstance(hooks, dict) else [("misplaced", hooks)]:
        for group in _listed(groups):
            if isinstance(group, dict) and "hooks" in group:
                yield from ((event, group.get("matcher") or "", each) for each in _listed(group["hooks"]))
            else:
                yield event, "", None


def _hook(event: str, matcher: object, handler: object, holder: Path, project: Path) -> HookSettings:
    if not isinstance(handler, dict):
        raise ValueError('write it as "EVENT": [{"hooks": [{"type": "command", "command": "..."}]}].')
    if event not in get_args(HookEvent):
        raise ValueError("CodeWave has no such event.")
    if (kind := handler.get("type")) != "command":
        raise ValueError(f"its type is {kind}, and CodeWave runs only commands.")
    if handler.get("asyncRewake"):
        raise ValueError('CodeWave has no "asyncRewake".')
    command = handler.get("command")
    if isinstance(command, str) and isinstance(arguments := handler.get("args"), list):
        words = (shlex.quote(str(word)) for word in (command, *arguments))
        command = " ".join(words).replace("${CLAUDE_PROJECT_DIR}", "'\"$CLAUDE_PROJECT_DIR\"'")
    elif handler.get("shell", "bash") != "bash":
        raise ValueError("CodeWave runs hooks only in bash.")
    seconds = handler.get("timeout") or (
        _PROMPT_HOOK_SECONDS if event == "UserPromptSubmit" else _HOOK_SECONDS
    )
    fields = {
        "event": event,
        "matcher": matcher,
        "command": command,
        "timeout": min(seconds, _MAX_HOOK_SECONDS) if isinstance(seconds, int | float) else seconds,
        "if": _in_our_names(handler.get("if") or ""),
        "async": handler.get("async") or False,
        "folder": None if holder == project else holder,
    }
    return validate(HookSettings, fields, "in it")


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
