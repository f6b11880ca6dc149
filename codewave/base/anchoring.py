"""Rewrites what a folder above the project says, so that its relative paths mean the same in the project."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

PATH_RULE = re.compile(r"\s*(Read|Glob|Grep|Edit|Write)\s*\(\s*(\S.*?)\s*\)\s*", re.DOTALL)


def anchored_rule(rule: str, folder: Path, project: Path) -> str:
    """It stays relative, so that it moves into a worktree as the project's own allow rules do."""
    if folder == project or not (parts := PATH_RULE.fullmatch(rule)) or parts[2][0] in "/~!":
        return rule
    tool, pattern = parts.groups()
    is_bare_name = "/" not in pattern.rstrip("/") and pattern.rstrip("/") not in (".", "..")
    return f"{tool}({os.path.relpath(folder, project)}/{'**/' * is_bare_name}{pattern.removeprefix('./')})"


def anchored_layer(layer: Mapping[str, Any], folder: Path, project: Path) -> dict[str, Any]:
    """Without its deny and ask rules, which are read where they stand."""

    def located(names: list[str]) -> list[str]:
        return [os.path.normpath(folder / os.path.expanduser(name)) for name in names]

    def started_there(table: Mapping[str, Any]) -> dict[str, Any]:
        return {**table, "folder": located([table.get("folder", ".")])[0]}

    def with_program(table: Mapping[str, Any]) -> dict[str, Any]:
        program, *arguments = table["command"]
        return {**table, "command": [*(located([program]) if "/" in program else [program]), *arguments]}

    def anchored(key: str, value: Any) -> object:
        match key:
            case "allow":
                return [anchored_rule(rule, folder, project) for rule in value]
            case "add_dir":
                return located(value)
            case "sandbox":
                return {name: located(paths) for name, paths in value.items()}
            case "hooks":
                return list(map(started_there, value))
            case "mcp":
                return {name: started_there(table) for name, table in value.items()}
            case "agents" | "languages":
                return {name: with_program(table) for name, table in value.items()}
        return value

    return {key: anchored(key, value) for key, value in layer.items() if key not in ("deny", "ask")}
