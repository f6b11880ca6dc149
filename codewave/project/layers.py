"""Merges the settings: the user's file, the repository's from its root down, variables, then flags."""

import math
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from codewave.base.anchoring import anchored_layer
from codewave.base.locations import down_to
from codewave.config import DEFINITIONS, Folders, Settings
from codewave.errors import UsageError
from codewave.project.written import read_toml, validate

FORMAT_VERSION = 1
PROJECT_FILE = ".codewave/config.toml"

_VARIABLES = {"CODEWAVE_MODEL": "model", "CODEWAVE_BASE_URL": "base_url", "CODEWAVE_API_KEY": "api_key"}
# A rule from one source must not drop those of another, least of all a deny.
_ACCUMULATING = ("allow", "ask", "deny", "add_dir", "writable", "hidden", "hooks")
# All that a project may set before it is trusted. It may lower one of the limits, but not raise it.
FREE_SETTINGS = ("version", "ask", "deny", "theme")
LIMITS = ("max_time", "max_turns", "max_cost", "max_subagents")


def load_settings(
    folders: Folders, flags: Mapping[str, Any], trusted: bool = False, trusted_above: Collection[Path] = ()
) -> tuple[Settings, list[str]]:
    """The merged settings, and warnings about what was left out of them. `trusted` is said of the project."""
    merged = user = read_settings_file(folders.settings / "config.toml")
    layers = {folder: _layer_of(folders, folder) for folder in down_to(folders.project)}
    variables = {key: os.environ[name] for name, key in _VARIABLES.items() if os.environ.get(name)}
    trusts_all, warnings = _trusts_all(user, flags), []
    above = frozenset(folder for folder in list(layers)[:-1] if trusts_all or folder in trusted_above)
    trusted = trusted or trusts_all

    for folder, layer in layers.items():
        is_above = folder != folders.project
        if not (folder in above if is_above else trusted) and (ignored := _needing_trust(user, layer)):
            layer = {key: value for key, value in layer.items() if key not in ignored}
            warnings.append(
                f"Ignored {', '.join(ignored)} in {folder / PROJECT_FILE}, "
                "because this folder is not trusted. Start with --trust to use them."
            )
        merged = _merge(merged, anchored_layer(layer, folder, folders.project) if is_above else layer)
    merged = _merge(_merge(merged, variables), {**_given(flags), "trust": trusted})
    settings = validate(Settings, merged, "The settings")
    settings._trusted_above = above
    return settings, warnings


def is_trust_given(folders: Folders, flags: Mapping[str, Any]) -> bool:
    """By `--trust` or the person's own settings. Unlike a stored yes, that covers what they have not seen."""
    return _trusts_all(read_settings_file(folders.settings / "config.toml"), flags)


def settings_needing_trust(folders: Folders) -> dict[str, Any]:
    """Those of the project's own settings that hold only once it is trusted."""
    user = read_settings_file(folders.settings / "config.toml")
    return _needing_trust(user, _layer_of(folders, folders.project))


def _given(flags: Mapping[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in flags.items() if value is not None}
    if isinstance(given.get("worktree"), str):  # The flag, which names a worktree, and not the table.
        del given["worktree"]
    return given


def _trusts_all(user: Mapping[str, Any], flags: Mapping[str, Any]) -> bool:
    return validate(Settings, _merge(user, _given(flags)), "The given options").trust


def _layer_of(folders: Folders, folder: Path) -> dict[str, Any]:
    path = folder / PROJECT_FILE
    return {} if path.parent == folders.settings else read_settings_file(path)


def _needing_trust(user: Mapping[str, Any], project: Mapping[str, Any]) -> dict[str, Any]:
    own, theirs = Settings.model_validate(user), Settings.model_validate(project)
    lowered = [
        key for key in LIMITS if key in project and getattr(theirs, key) <= (getattr(own, key) or math.inf)
    ]
    return {key: value for key, value in project.items() if key not in (*FREE_SETTINGS, *lowered)}


def read_settings_file(path: Path) -> dict[str, Any]:
    layer = read_toml(path) if os.path.lexists(path) else {}
    if isinstance(version := layer.get("version"), int) and version > FORMAT_VERSION:
        cause = f"{path} has format version {version}, newer than this CodeWave's {FORMAT_VERSION}."
        raise UsageError(cause, "Upgrade CodeWave.")
    validate(Settings, layer, path)
    return layer


def _merge(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(earlier)
    for key, value in later.items():
        if isinstance(value, Mapping) and isinstance(merged.get(key), Mapping):
            merged[key] = {**merged[key], **value} if key in DEFINITIONS else _merge(merged[key], value)
        elif key in _ACCUMULATING and isinstance(value, list | tuple):
            merged[key] = [*merged.get(key, ()), *value]
        else:
            merged[key] = value
    return merged
