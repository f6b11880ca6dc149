"""A tool call, its result and its diff in the protocol's terms."""

import os
import re
from pathlib import Path

from codewave.acp_server.stdio import Json
from codewave.base.markdown import fenced, one_line
from codewave.base.patterns import lazy_pattern
from codewave.files.diff import split_lines
from codewave.files.hunks import LEFT_OUT
from codewave.records import ToolCall, ToolResult

_KINDS = {
    "Bash": "execute",
    "Read": "read",
    "Edit": "edit",
    "Write": "edit",
    "Glob": "search",
    "Grep": "search",
    "WebFetch": "fetch",
    "TodoWrite": "think",
    "ExitPlanMode": "switch_mode",
}
_HUNK = lazy_pattern(r"^@@ -\S+ \+(\d+).*\n", re.MULTILINE)


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def content(markdown: str) -> Json:
    return {"type": "content", "content": text_block(markdown)}


def meta(**fields: object) -> Json:
    return {"_meta": {"codewave": fields}}


def facts(message: object) -> Json:
    """The `_meta.codewave` of something that the editor sent."""
    match getattr(message, "field_meta", None):
        case {"codewave": dict(fields)}:
            return fields
    return {}


def heading(tool: str, subject: str) -> Json:
    # A client may remember "always" by the title, so that of an MCP tool holds no arguments.
    title = tool if tool.startswith("mcp__") else one_line(f"{tool} {subject}")
    return {"title": title, "kind": _KINDS.get(tool, "other")}


def describe(call: ToolCall, root: Path) -> Json:
    fields = {"toolCallId": call.id, **heading(call.name, call.subject), "rawInput": call.arguments}
    if path := path_of(call, root):
        fields["locations"] = [{"path": path}]
    return fields


def conclude(call: ToolCall, result: ToolResult, root: Path) -> Json:
    if result.diff and (path := path_of(call, root)):
        shown = diffs(result.diff, path)
        if rest := LEFT_OUT.search(result.diff):
            shown.append(content(rest[1]))
    else:
        shown = [content(fenced(result.text))] if result.text else []
    return {
        "toolCallId": call.id,
        "status": "failed" if result.is_error else "completed",
        "content": shown,
        "rawOutput": result.text,
        **meta(result=result.status),
    }


def path_of(call: ToolCall, root: Path) -> str | None:
    given = call.arguments.get("file_path")
    return absolute(given, root) if isinstance(given, str) and given else None


def absolute(path: str, root: Path) -> str:
    return os.path.normpath(root / os.path.expanduser(path))


def diffs(unified: str, path: str) -> list[Json]:
    """One for each changed part of the file, with the lines around it."""
    is_new = unified.startswith("--- /dev/null")
    _, *parts = _HUNK.split(unified)
    found = []
    for start, hunk in zip(parts[::2] or ["1"], parts[1::2] or [""], strict=True):
        old, new = None if is_new else _side(hunk, "-"), _side(hunk, "+")
        found.append({"type": "diff", "path": path, "oldText": old, "newText": new, **meta(line=int(start))})
    return found


def plan(call: ToolCall) -> list[Json]:
    """The entries of a `TodoWrite` call that succeeded."""
    todos = call.arguments.get("todos")
    return [
        {
            "content": str(todo.get("content", "")),
            "priority": "medium",
            "status": todo["status"] if todo.get("status") in ("in_progress", "completed") else "pending",
        }
        for todo in (todos if isinstance(todos, list) else ())
        if isinstance(todo, dict)
    ]


def _side(hunk: str, mark: str) -> str:
    lines = split_lines(hunk)
    return "".join(
        line[1:-1] if following.startswith("\\") else line[1:]
        for line, following in zip(lines, [*lines[1:], ""], strict=False)
        if line[0] in (" ", mark)
    )
