"""Puts the agent's questions to the editor as permission requests."""

import asyncio
import re
from pathlib import Path

from acp import RequestError, schema
from pydantic import ValidationError

from codewave.acp_server import calls
from codewave.acp_server.editor import Editor
from codewave.acp_server.stdio import Json
from codewave.base.markdown import escaped, fenced, one_line
from codewave.events import Approval, ApprovalAsked, ApprovalClosed, ApprovalRequest, Event
from codewave.protocol.client import Client
from codewave.protocol.requests import AnswerApproval, Cancel, WhenStopped

# A client with rules of its own judges a call by these arguments.
_SUBJECTS = {"Bash": "command", "WebFetch": "url"}


class Approvals:
    def __init__(self, editor: Editor, client: Client, root: Path) -> None:
        self.asking: dict[asyncio.Task[None], str] = {}
        self._editor, self._client, self._root = editor, client, root

    def hear(self, event: Event) -> None:
        match event:
            case ApprovalAsked(request):
                self.asking[task := asyncio.create_task(self._ask(request))] = request.id
                task.add_done_callback(self.asking.pop)
            case ApprovalClosed(approval_id):
                for task, asked in self.asking.items():
                    if asked == approval_id and task is not asyncio.current_task():
                        task.cancel()  # If the editor still shows the question, this withdraws it.

    async def _ask(self, request: ApprovalRequest) -> None:
        activity, approval = self._client.snapshot.activity, None
        call = activity.calls.get(request.call_id or "")
        # The editor sees neither a subagent's calls nor a workflow's commands, so each gets its own row.
        row = call.id if call and call.name != "Workflow" else f"approval-{request.id}"
        if has_own_row := row != request.call_id:
            facts = calls.meta(tool=request.tool)
            if argument := _SUBJECTS.get(request.tool):
                facts["rawInput"] = {argument: request.subject}
            self._editor.update("tool_call", **self._describe(request, row), **facts)
        try:
            approval = await self._request(request, row)
            if approval is None and call:
                # The editor says that the turn is cancelled, perhaps a moment before its `session/cancel`.
                await self._client.request(Cancel())
                return
            if approval is None:
                # A cancel makes the editor dismiss every question, but a background task goes on.
                await self._client.request(WhenStopped())
                approval = await self._request(request, row) or Approval("deny")
            await self._client.request(AnswerApproval(request.id, approval))
        finally:
            if has_own_row and (approval or activity.status != "terminating"):
                status = "completed" if approval and approval.choice != "deny" else "failed"
                self._editor.update("tool_call_update", toolCallId=row, status=status)
            elif row in activity.calls and activity.status == "running" and approval != Approval("deny"):
                self._editor.update("tool_call_update", toolCallId=row, status="in_progress")

    async def _request(self, request: ApprovalRequest, call_id: str) -> Approval | None:
        """None if the editor dismissed the question."""
        options = [{"optionId": "once", "name": "Allow once", "kind": "allow_once"}]
        if request.always_rules:
            name = f"Always allow {', '.join(request.always_rules)}"
            options.append({"optionId": "always", "name": name, "kind": "allow_always"})
        options.append({"optionId": "deny", "name": "Deny", "kind": "reject_once"})
        try:
            answer = await self._editor.request(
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
