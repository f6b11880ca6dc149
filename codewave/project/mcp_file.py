"""A project's `.mcp.json`, in the form that other agents read too."""

import os
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from codewave.base.patterns import lazy_pattern
from codewave.config import McpServerSettings
from codewave.errors import UsageError
from codewave.project.written import read_definition, validate

_VARIABLE = lazy_pattern(r"\$\{(\w+)(?::-([^}]*))?\}")


class _OAuth(BaseModel):
    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)

    client_id: str = Field("", alias="clientId")
    client_secret: str = Field("", alias="clientSecret")
    callback_port: int = Field(0, alias="callbackPort")


class _Entry(BaseModel):
    """Other agents keep keys of their own here, so unknown ones are ignored."""

    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)

    type: Literal["stdio", "http", "streamable-http"] | None = None
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)
    url: str = ""
    headers: dict[str, str] = Field(default_factory=dict)
    oauth: _OAuth | bool | None = None
    disabled: bool = False


def load_mcp_file(project: Path, trusted: bool = True) -> tuple[dict[str, McpServerSettings], list[str]]:
    """The servers, and what is wrong with those that were left out."""
    path = project / ".mcp.json"
    if not trusted and os.path.lexists(path):
        return {}, [f"Ignored {path}, because this folder is not trusted. Start with --trust to use it."]
    try:
        entries = read_entries(path) if os.path.lexists(path) else {}
    except UsageError as error:
        return {}, [str(error)]
    servers, problems = {}, []
    for name, content in entries.items():
        source = f"{path}, server {name}"
        try:
            if not (entry := validate(_Entry, content, source)).disabled:
                servers[name] = _settings(entry, source)
        except UsageError as error:
            problems.append(str(error))
    return servers, problems


def read_entries(path: Path) -> dict[str, Any]:
    """The servers as they are written, by name."""
    import pyjson5  # People leave comments and last commas in this file.

    text = read_definition(path)
    try:
        content = pyjson5.decode(text if text.strip() else '{"mcpServers": {}}')
    except pyjson5.Json5NestingTooDeep:
        raise UsageError(f"{path} nests its values too deeply.", "Flatten them.") from None
    except pyjson5.Json5Exception as error:
        near = re.search(r"near (\d+)", message := error.message or "")
        line = text.count("\n", 0, int(near[1]) - 1 if near else None) + 1
        fault = re.sub(r" near \d+", "", message)
        raise UsageError(
            f"{path} is not valid JSON: {fault}, on line {line}.", "Correct that line."
        ) from None
    if not isinstance(content, dict) or not isinstance(entries := content.get("mcpServers"), dict):
        raise UsageError(f"{path} has no mcpServers object.", 'Write it as {"mcpServers": {"NAME": {...}}}.')
    return entries


def _settings(entry: _Entry, source: str) -> McpServerSettings:
    def value_of(variable: re.Match[str]) -> str:
        name, default = variable.groups()
        if default is None and name not in os.environ:
            remedy = f"Set it, or give a default as ${{{name}:-VALUE}}."
            raise UsageError(f"{source}: the variable {name} is not set.", remedy)
        return os.environ.get(name) or default or ""

    def expanded(text: str) -> str:
        return _VARIABLE.sub(value_of, text)

    fields: dict[str, object] = {
        "command": [expanded(word) for word in (entry.command, *entry.args)] if entry.command else [],
        "env": {name: expanded(value) for name, value in entry.env.items()},
        "url": expanded(entry.url) or None,
        "headers": {name: expanded(value) for name, value in entry.headers.items()},
    }
    if isinstance(oauth := entry.oauth, _OAuth):
        fields["oauth"] = {
            "client_id": expanded(oauth.client_id) or None,
            "client_secret": expanded(oauth.client_secret) or None,
            "callback_port": oauth.callback_port,
        }
    return validate(McpServerSettings, fields, source)
