"""Puts the agent's questions to the editor as permission requests."""

import asyncio
import re
import secrets
from pathlib import Path

from acp import RequestError, schema
from pydantic import ValidationError

from codewave.acp_server import calls
from codewave.acp_server.editor import Editor
from codewave.acp_server.stdio import Json
from codewave.acp_server.updates import Updates
from codewave.base.markdown import escaped, fenced, one_line
from codewave.core.conversation import Conversation
from codewave.events import Approval, ApprovalRequest

# A client with rules of its own judges a call by these arguments.
_SUBJECTS = {"Bash": "command", "WebFetch": "url"}


class Approvals:
    def __init__(self, client: Editor, conversation: Conversation, updates: Updates, root: Path) -> None:
        self._client, self._conversation, self._updates, self._root = client, conversation, updates, root

    async def ask(self, request: ApprovalRequest) -> Approval:
        if (call_id := self._call_behind(request)) is None:
            return await self._ask_for_task(request)
        if (approval := await self._request(request, call_id)) is None:
            # The editor says that the turn is cancelled, perhaps a moment before its `session/cancel`.
            self._conversation.agent.cancel()
            raise asyncio.CancelledError
        if approval.choice != "deny":
            self._client.update("tool_call_update", toolCallId=call_id, status="in_progress")
        return approval

    def _call_behind(self, request: ApprovalRequest) -> str | None:
        running = [] if request.asker else self._updates.running_calls()
        # An outside agent's call is asked about under another name, just after it began.
        outside = request.tool.startswith("acp__")
        alike = running[-1:] if outside else [c for c in running if _family(c.name) == _family(request.tool)]
        path = calls.absolute(request.subject, self._root)
        same = [c for c in alike if c.subject == request.subject or calls.path_of(c, self._root) == path]
        return next((call.id for call in same or alike), None)

    async def _ask_for_task(self, request: ApprovalRequest) -> Approval:
        """The editor does not see the calls of subagents and workflows, so the question gets its own."""
        call_id, approval = f"approval-{secrets.token_hex(4)}", None
        facts = calls.meta(tool=request.tool)
        if argument := _SUBJECTS.get(request.tool):
            facts["rawInput"] = {argument: request.subject}
        self._client.update("tool_call", **self._describe(request, call_id), **facts)
        try:
            approval = await self._request(request, call_id)
            if approval is None:
                # A cancel makes the editor dismiss every question, but a background task goes on.
                await self._conversation.when_stopped()
                approval = await self._request(request, call_id)
            return approval or Approval("deny")
        finally:
            if approval or self._conversation.agent.status != "terminating":
                status = "completed" if approval and approval.choice != "deny" else "failed"
                self._client.update("tool_call_update", toolCallId=call_id, status=status)

    async def _request(self, request: ApprovalRequest, call_id: str) -> Approval | None:
        """None if the editor dismissed the question."""
        options = [{"optionId": "once", "name": "Allow once", "kind": "allow_once"}]
        if request.always_rules:
            name = f"Always allow {', '.join(request.always_rules)}"
            options.append({"optionId": "always", "name": name, "kind": "allow_always"})
        options.append({"optionId": "deny", "name": "Deny", "kind": "reject_once"})
        try:
            answer = await self._client.request(
                "session/request_permission", toolCall=self._describe(request, call_id), options=options
            )
            outcome = schema.RequestPermissionResponse.model_validate(answer).outcome
        except (RequestError, ValidationError):
            return Approval("deny", "(The editor could not put the question to the user.)")
        if outcome.outcome == "cancelled":
            return None
        if outcome.option_id == "always":
            return Approval("always")
        return Approval("once" if outcome.option_id == "once" else "deny")

    def _describe(self, request: ApprovalRequest, call_id: str) -> Json:
        fields = {"toolCallId": call_id, **calls.heading(request.tool, request.subject), "status": "pending"}
        if request.asker:
            fields["title"] = f"{one_line(request.asker)}: {fields['title']}"
        if request.diff:
            shown = calls.diffs(request.diff, calls.absolute(request.subject, self._root))
            # Such as a change of encoding, which the editor's own diff would not show.
            shown += [
                calls.content(escaped(said)) for said in re.findall(r"(?m)^@@ .*? @@ (.+)", request.diff)
            ]
        elif request.tool == "ExitPlanMode":
            shown = [calls.content(request.subject)]  # The model wrote it as Markdown.
        else:  # The title may be cut short, and the person must see all that they approve.
            shown = [calls.content(fenced(request.subject))] if request.subject else []
        if request.why:
            shown.append(calls.content(escaped(request.why)))
        return {**fields, "content": shown}


def _family(tool: str) -> str:
    return "Edit" if tool == "Write" else tool
