"""What a folder's own settings would do, and whether the person has agreed to it.

Trust is given to those settings and not to the folder's name, so a pull that adds or changes one asks again.
"""

import contextlib
import hashlib
import json
import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from codewave.base.locations import down_to
from codewave.config import Folders, HookSettings
from codewave.errors import CodeWaveError
from codewave.project.agent_types import types_needing_trust
from codewave.project.claude_settings import hook_in_words
from codewave.project.layers import settings_needing_trust
from codewave.project.mcp_file import read_entries
from codewave.project.saving import read_record, update_record
from codewave.project.written import read_definition

# An entry of that version is a bare list of digests, of these settings alone.
_ASKED_IN_VERSION_1 = (
    *("model", "base_url", "api_key", "permission_mode", "allow"),
    *("add_dir", "trust", "agents", "mcp", "shell"),
)
_MODES = {
    "accept-edits": "Edit files without asking",
    "auto": "Edit files, and run commands in the sandbox, without asking",
    "bypass": "Run any command and edit any file without asking",
}


def needs_trust(folders: Folders) -> list[str]:
    """In plain words, each thing that the folder, or one above it, may do only once it is trusted.

    Of those above, only the ones that are not trusted yet.
    """
    reasons = []
    for each in _from_the_root(folders)[:-1]:
        if (powers := _powers(each)) and not _is_agreed(each):
            where = os.path.relpath(each.project, folders.project)
            reasons += [f"From {where}: {words}" for words in powers.values()]
    return list(dict.fromkeys([*reasons, *_powers(folders).values()]))


def trusted_folders(folders: Folders) -> list[Path]:
    """From the repository's root down. One that asks for nothing is as trusted as the one above it."""
    trusted: list[Path] = []
    for each in _from_the_root(folders):
        if _is_agreed(each) or (each.project.parent in trusted and not _powers(each)):
            trusted.append(each.project)
    return trusted


def is_trusted(folders: Folders) -> bool:
    """Whether the person has agreed to everything that the project's own folder now asks for."""
    return folders.project in trusted_folders(folders)


def is_trust_settled(folders: Folders) -> bool:
    """Whether nothing from the repository's root down waits for a yes."""
    return all(not _powers(each) or _is_agreed(each) for each in _from_the_root(folders))


def remember_trust(folders: Folders) -> None:
    """Agrees to what the folder and those above it ask for now. Raises a FileError if it cannot be stored."""
    _store(*filter(_powers, _from_the_root(folders)[:-1]), folders)


def _from_the_root(folders: Folders) -> list[Folders]:
    """Each has an entry of its own, so a yes for the root serves all of its packages."""
    return [replace(folders, project=folder) for folder in down_to(folders.project)]


def _is_agreed(folders: Folders) -> bool:
    try:
        agreed = read_record(_record(folders)).get(str(folders.project))
    except CodeWaveError:
        return False
    match agreed:
        case {"version": 2, "digests": list(digests)}:
            return all(digest in digests for digest in _powers(folders))
        case list(digests) if all(digest in digests for digest in _powers(folders, _ASKED_IN_VERSION_1)):
            with contextlib.suppress(CodeWaveError):
                _store(folders)  # The other settings held too, and from now on a change to them asks.
            return True
    return False


def _store(*agreed: Folders) -> None:
    update_record(
        _record(agreed[0]),
        {str(each.project): {"version": 2, "digests": list(_powers(each))} for each in agreed},
    )


def _record(folders: Folders) -> Path:
    return folders.state / "trust.json"


def _powers(folders: Folders, only: Sequence[str] | None = None) -> dict[str, str]:
    """The words for each, by a digest of all that defines it. Rewording one does not ask again."""
    found = [*_from_settings(folders, only), *_from_mcp_file(folders.project / ".mcp.json")]
    found += [
        (
            f"Send the work of the subagent {kind.name} to the model {kind.model}",
            ["subagent", kind.name, kind.model],
        )
        for kind in types_needing_trust(folders)
    ]
    return {digest_of(definition): visible(words) for words, definition in found}


def digest_of(definition: object) -> str:
    try:
        return hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()
    except RecursionError:
        return os.urandom(32).hex()  # What cannot be compared is never trusted again.


def _from_settings(folders: Folders, only: Sequence[str] | None) -> Iterator[tuple[str, object]]:
    try:
        settings = settings_needing_trust(folders)
    except CodeWaveError:
        return  # Such a file is never used, and loading it says why.
    for key, setting in settings.items():
        if only is None or key in only:
            yield from ((words, [key, value]) for words, value in _from_setting(key, setting))


def _from_setting(key: str, value: Any) -> list[tuple[str, object]]:
    match key:
        case "model":
            return [(f"Send your prompts and code to the model {value}", value)]
        case "base_url":
            return [(f"Send your prompts, code and API key to {value}", value)]
        case "api_key":
            return [("Use an API key of its own, whose owner may see your prompts and code", value)]
        case "permission_mode" if value in _MODES:
            return [(_MODES[value], value)]
        case "allow":
            return [(f"Allow without asking: {rule}", rule) for rule in value]
        case "add_dir":
            return [(f"Treat as part of the project: {folder}", folder) for folder in value]
        case "sandbox" if value.get("writable"):
            return [(f"Let sandboxed commands write in: {', '.join(value['writable'])}", value)]
        case "shell" if value.get("init"):
            return [(f"Run before every command: {value['init']}", value)]
        case "worktree" if value.get("setup"):
            return [(f"Run in each new worktree: {value['setup']}", value)]
        case "hooks":
            return [(hook_in_words(HookSettings(**hook)) + _started_in(hook), hook) for hook in value]
        case "machines":
            return [
                (f"Use the machine {name}: {json.dumps(table)}", [name, table])
                for name, table in value.items()
            ]
        case "agents":
            return [_program("outside agent", name, table) for name, table in value.items()]
        case "languages":
            return [_program("language server", name, table) for name, table in value.items()]
        case "mcp":
            return [_program("MCP server", name, table) for name, table in value.items()]
    return [(f"Set {key} to {json.dumps(value)}", value)]


def _from_mcp_file(path: Path) -> list[tuple[str, object]]:
    """Variables stay as they are written, since their values may be secret."""
    try:
        text = read_definition(path).strip() if os.path.lexists(path) else ""
    except CodeWaveError:
        return []
    try:
        servers = read_entries(path) if text else {}
    except CodeWaveError:
        return [("Start whatever .mcp.json names; it is not in the usual form", text)]
    found = []
    for name, table in servers.items():
        try:
            if table.get("disabled") is not True:
                found.append(_program("MCP server", name, table))
        except (TypeError, AttributeError):
            found.append((f"Start the MCP server {name}: {table}", [name, table]))
    return found


def _program(kind: str, name: str, table: dict[str, Any]) -> tuple[str, object]:
    if not (command := table.get("command")):
        headers = "".join(f", sending {key}: {value}" for key, value in (table.get("headers") or {}).items())
        return f"Connect to the {kind} {name} at {table.get('url')}{headers}", [name, table]
    words = [*([command] if isinstance(command, str) else command), *(table.get("args") or ())]
    variables = [f"{key}={shlex.quote(str(value))}" for key, value in (table.get("env") or {}).items()]
    line = " ".join([*variables, shlex.join(map(str, words))])
    return f"Run the {kind} {name}: {line}{_started_in(table)}", [name, table]


def _started_in(table: dict[str, Any]) -> str:
    return f" (in {table['folder']})" if table.get("folder") else ""


def visible(text: str) -> str:
    """A line break or an escape sequence could hide part of a command."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
