"""An outside agent's tool call, in our terms."""

import json
import re
import shlex
from pathlib import Path
from secrets import token_hex
from typing import Any, Literal

from acp import schema

from codewave.agent.turn import RunningCall
from codewave.base.patterns import lazy_pattern
from codewave.base.text import plain
from codewave.base.values import dataclass
from codewave.engines.acp.prompt import shortened
from codewave.engines.acp.quirks import Quirks
from codewave.files.diff import unified_diff
from codewave.files.disk import shown
from codewave.records import ToolCall

MAX_TEXT_CHARACTERS = 30_000

_KEPT_OUTPUT = MAX_TEXT_CHARACTERS - 1000
_MAX_DIFFED_CHARACTERS = 1_000_000
# In any other form, the agent might read another host than we do.
_PLAIN_URL = lazy_pattern(r"https?://[A-Za-z0-9.-]+(:\d+)?([/?#]|\Z)")
# How Gemini CLI names the folder of a command.
_IN_FOLDER = lazy_pattern(r"\[in (.*?)\](?: \(| \[background\]\Z|\Z)", re.DOTALL)
_FIELDS = ("title", "name", "kind", "status", "content", "locations", "raw_input", "raw_output")
_NAMES = {"execute": "Bash", "fetch": "WebFetch", "switch_mode": "SwitchMode", "other": "Tool"}

Report = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate


@dataclass
class OutsideCall:
    """`state` is the sum of the agent's reports. `id` is ours, since theirs may repeat in a session."""

    state: schema.ToolCallUpdate
    quirks: Quirks
    id: str = ""
    running: RunningCall | None = None
    our_tool: str = ""  # Where the agent is a CodeWave too.

    permission: Literal["unasked", "withheld", "given"] = "unasked"
    printed: str = ""  # The end of what a terminal of the agent's own has shown.

    def take(self, report: Report, *, asking: bool = False) -> None:
        changed = {name: value for name in _FIELDS if (value := getattr(report, name)) is not None}
        if asking:  # A question may repeat only part of the call, such as the command without its folder.
            self.permission = "withheld"
            changed["locations"] = report.locations or self.state.locations
            if isinstance(report.raw_input, dict):
                changed["raw_input"] = self.arguments | report.raw_input
        self.state = self.state.model_copy(update=changed)
        match report.field_meta:
            case {"codewave": {"tool": str(name)}}:
                self.our_tool = name
            case {"terminal_output_delta": {"data": str(data)}} | {"terminal_output": {"data": str(data)}}:
                self.printed += data
                if len(self.printed) > _KEPT_OUTPUT:
                    self.printed = f"[The start is left out.]\n{self.printed[-_KEPT_OUTPUT:]}"

    @property
    def has_ended(self) -> bool:
        return self.state.status in ("completed", "failed")

    @property
    def awaits_arguments(self) -> bool:
        """Agents announce a call while their model is still writing it."""
        lacks_command = self.state.kind == "execute" and not (self.command or self.terminals)
        return self.state.status in (None, "pending") and (self.state.raw_input == {} or lacks_command)

    @property
    def is_running_command(self) -> bool:
        began = self.permission == "given" or (
            self.permission == "unasked" and self.state.status == "in_progress"
        )
        return self.state.kind == "execute" and began and not self.has_ended

    @property
    def arguments(self) -> dict[str, Any]:
        given = self.state.raw_input
        return given if isinstance(given, dict) else {} if given is None else {"input": given}

    @property
    def command(self) -> str:
        if self.state.kind != "execute":
            return ""
        command = self.arguments.get("command", self.quirks.title_is_command and self.state.title)
        if isinstance(command, list):
            return shlex.join(map(str, command))
        return command if isinstance(command, str) else ""

    @property
    def folder(self) -> str:
        """Where its command runs."""
        if self.quirks.title_is_command and (named := _IN_FOLDER.match(self.text)):
            return named[1]
        return str(self.arguments.get("workdir") or self.arguments.get("cwd") or ".")

    @property
    def url(self) -> str:
        url = self.arguments.get("url") if self.state.kind == "fetch" else None
        return url if isinstance(url, str) and _PLAIN_URL.match(url) else ""

    @property
    def edits(self) -> list[schema.FileEditToolCallContent]:
        return [part for part in self.state.content or () if isinstance(part, schema.FileEditToolCallContent)]

    @property
    def paths(self) -> list[str]:
        places = (location.path for location in self.state.locations or ())
        return list(dict.fromkeys([*(edit.path for edit in self.edits), *places]))

    @property
    def terminals(self) -> list[str]:
        parts = self.state.content or ()
        return [part.terminal_id for part in parts if isinstance(part, schema.TerminalToolCallContent)]

    @property
    def text(self) -> str:
        parts = self.state.content or ()
        text = "\n".join(text_of(p.content) for p in parts if isinstance(p, schema.ContentToolCallContent))
        if self.printed:
            return f"{plain(self.printed).rstrip()}\n{text}".rstrip()
        if not text and not self.terminals and (raw := self.state.raw_output) is not None:
            return _as_text(raw)
        return text

    def diff(self, project: Path) -> str:
        return "".join(diff_of(edit, project) for edit in self.edits)

    def as_ours(self, project: Path) -> ToolCall:
        self.id = new_call_id()
        kind = self.state.kind or "other"
        name = self.our_tool or self.state.name or _NAMES.get(kind, kind.capitalize())
        arguments = {key: _bounded(value) for key, value in self.arguments.items()}
        if self.command:
            arguments["command"] = _bounded(self.command)
        elif self.paths and kind not in ("search", "execute"):
            arguments.setdefault("file_path", shown(project, Path(self.paths[0])))
        if not ToolCall(id=self.id, name=name, arguments=arguments).subject:
            arguments["description"] = _bounded(self.state.title or "")
        return ToolCall(id=self.id, name=name[:64], arguments=arguments)


def new_call_id() -> str:
    return f"acp_{token_hex(8)}"


def diff_of(edit: schema.FileEditToolCallContent, project: Path) -> str:
    if len(edit.old_text or "") + len(edit.new_text) > _MAX_DIFFED_CHARACTERS:
        return ""
    return unified_diff(edit.old_text, edit.new_text, shown(project, Path(edit.path)))


def text_of(block: object) -> str:
    match block:
        case schema.TextContentBlock(text=text):
            return text
        case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(text=text)):
            return text
        case schema.ResourceContentBlock(name=name, uri=uri):
            return f"[{name}]({uri})"
    return "[An image, a sound or a binary file is left out.]"


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _bounded(value: object) -> object:
    text = _as_text(value)
    return value if len(text) <= MAX_TEXT_CHARACTERS else shortened(text, MAX_TEXT_CHARACTERS)
