"""What each request on the control socket does."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, unquote

from codewave.core.conversation import Conversation
from codewave.core.workspace import Workspace
from codewave.errors import CodeWaveError

if TYPE_CHECKING:
    from codewave.host.http import Answer

_WAITS = {"true": True, "1": True, "false": False, "0": False}


async def respond(workspace: Workspace, method: str, target: str) -> "Answer":
    path, _, query = target.partition("?")
    wait = dict(parse_qsl(query, keep_blank_values=True)).get("wait", "true")
    allowed = "POST"
    action: Callable[[], Awaitable[Answer]]
    match [unquote(part) for part in path.strip("/").split("/")]:
        case ["sessions"]:
            allowed, action = "GET", partial(_list_sessions, workspace)
        case ["cancel"]:
            action = partial(_cancel, list(workspace.conversations), wait)
        case ["sessions", session_id, "cancel"]:
            chosen = [c for c in workspace.conversations if c.id == session_id]
            if not chosen:
                return 404, {"error": f"Session {session_id[:80]!r} is not open here. See GET /sessions."}
            action = partial(_cancel, chosen, wait)
        case ["tasks", task_id, "stop" | "again" as verb]:
            owners = [c for c in workspace.conversations if any(t.id == task_id for t in c.tasks.current())]
            if not owners:
                return 404, {"error": f"Task {task_id[:80]!r} was not found. See codewave tasks list."}
            action = partial(_stop if verb == "stop" else _run_again, owners[0], task_id)
        case _:
            return 404, {"error": "There is no such path. Try GET /sessions or POST /cancel."}
    if method != allowed:
        return 405, {"error": f"Use {allowed} here.", "allow": allowed}
    try:
        return await action()
    except CodeWaveError as error:
        return 409, {"error": str(error)}


def _describe(conversations: list[Conversation]) -> list[dict[str, str]]:
    return [{"id": c.id, "status": c.agent.status} for c in conversations]


async def _list_sessions(workspace: Workspace) -> "Answer":
    return 200, {"sessions": _describe(workspace.conversations)}


async def _cancel(conversations: list[Conversation], wait: str) -> "Answer":
    if (waits := _WAITS.get(wait.lower())) is None:
        return 400, {"error": f"wait must be true or false, not {wait[:80]!r}."}
    stopping = [c for c in conversations if c.cancel() or c.agent.status == "terminating"]
    if waits:
        for conversation in stopping:
            await conversation.when_stopped()
    cancelled = [conversation.id for conversation in stopping]
    return 200 if waits else 202, {"cancelled": cancelled, "sessions": _describe(conversations)}


async def _stop(owner: Conversation, task_id: str) -> "Answer":
    await owner.tasks.stop(task_id)
    return 200, {}


async def _run_again(owner: Conversation, task_id: str) -> "Answer":
    # Any command that the agent runs can reach this socket, so a request is no approval.
    task = await owner.tasks.run_again(task_id, approved=False)
    return 200, {"task": task.model_dump(mode="json")}
