"""Puts the agent's questions to the editor as permission requests."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from acp import RequestError, schema
from pydantic import ValidationError

from codewave.acp_server import calls, questions
from codewave.acp_server.editor import Editor, EditorGone
from codewave.acp_server.stdio import Json
from codewave.base.markdown import escaped, fenced, one_line
from codewave.errors import CodeWaveError, SessionError
from codewave.events import Approval, ApprovalAsked, ApprovalClosed, ApprovalRequest, Event
from codewave.protocol.client import Client
from codewave.protocol.requests import AnswerApproval, Cancel, WhenStopped
from codewave.records import Stored

# A client with rules of its own judges a call by these arguments.
_SUBJECTS = {"Bash": "command", "WebFetch": "url"}
_KINDS = {"once": "allow_once", "deny": "reject_once"}


class _Typed(Stored):
    """What the person may add to a choice."""

    reason: str = ""
    rules: tuple[str, ...] | None = None


def _denies(approval: Approval | None) -> bool:
    return approval is not None and approval.choice == "deny"


class Approvals:
    def __init__(self, editor: Editor, client: Client, root: Path, warn: Callable[[str], None]) -> None:
        self.asking: dict[asyncio.Task[None], str] = {}
        self._answered_elsewhere: dict[str, Approval | None] = {}
        self._editor, self._client, self._root, self._warn = editor, client, root, warn

    def hear(self, event: Event) -> None:
        match event:
            case ApprovalAsked(request) if request.id not in self.asking.values():
                self.asking[task := asyncio.create_task(self._ask(request))] = request.id
                task.add_done_callback(self.asking.pop)
            case ApprovalClosed(approval_id, approval):
                for task, asked in self.asking.items():
                    if asked == approval_id and task is not asyncio.current_task():
                        self._answered_elsewhere[approval_id] = approval
                        task.cancel()  # If the editor still shows the question, this withdraws it.

    def catch_up(self) -> None:
        """Asks what is open and withdraws what is not, for an editor that has missed events."""
        still_open = self._client.snapshot.activity.approvals
        for approval_id in set(self.asking.values()) - still_open.keys():
            self.hear(ApprovalClosed(approval_id))
        for request in still_open.values():
            self.hear(ApprovalAsked(request))

    async def withdraw(self) -> None:
        """The questions stay open, for another screen."""
        for task in self.asking:
            task.cancel()
        await asyncio.gather(*self.asking, return_exceptions=True)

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
            while not await self._is_taken(request, approval):
                if approval.rules is None:  # Rules that the person typed can be put right.
                    request = replace(request, offer_auto="", always_rules=())
                approval = await self._request(request, row) or Approval("deny")
        except (EditorGone, SessionError):  # Nobody has answered, so the question stays as it is.
            approval = None
        finally:
            activity = self._client.snapshot.activity
            approval = self._answered_elsewhere.pop(request.id, approval)
            if has_own_row and (approval or activity.status != "terminating"):
                status = "completed" if approval and not _denies(approval) else "failed"
                self._editor.update("tool_call_update", toolCallId=row, status=status)
            elif row in activity.calls and activity.status == "running" and not _denies(approval):
                self._editor.update("tool_call_update", toolCallId=row, status="in_progress")

    async def _is_taken(self, request: ApprovalRequest, approval: Approval) -> bool:
        try:
            await self._client.request(AnswerApproval(request.id, approval))
        except SessionError:
            raise
        except CodeWaveError as refusal:  # Such as auto mode where there is no sandbox.
            self._warn(str(refusal))
            return False
        return True

    async def _request(self, request: ApprovalRequest, call_id: str) -> Approval | None:
        """None if the editor dismissed the question."""
        if request.choices:
            return await questions.ask(self._editor, request, request.choices, call_id)
        names: dict[Literal["once", "session", "always", "auto", "deny"], str] = {"once": "Allow once"}
        if rules := ", ".join(request.always_rules):
            # A client that picks by kind takes the first, so "always" comes ahead of the others of its kind.
            names |= {"always": f"Always allow {rules}", "session": f"Allow {rules} for this session"}
        if request.offer_auto:
            names["auto"] = "Use auto mode"
        names["deny"] = "Deny"
        if request.modes:
            names |= {"once": f"Accept, and go on in {request.modes[0]} mode", "deny": "Keep planning"}
        options = [
            {"optionId": choice, "name": name, "kind": _KINDS.get(choice, "allow_always")}
            for choice, name in names.items()
        ]
        options[1:1] = [
            {"optionId": f"mode:{mode}", "name": f"Accept, and go on in {mode} mode", "kind": "allow_once"}
            for mode in request.modes[1:]
        ]
        try:
            answer = await self._editor.request(
                "session/request_permission",
                toolCall=self._describe(request, call_id),
                options=options,
                **(calls.meta(rules=list(request.always_rules)) if rules else {}),
            )
            response = schema.RequestPermissionResponse.model_validate(answer)
            outcome, typed = response.outcome, _Typed.model_validate(calls.facts(response))
        except (RequestError, ValidationError):
            return Approval("deny", "(The editor could not put the question to the user.)")
        if outcome.outcome == "cancelled":
            return None
        if mode := next((mode for mode in request.modes if f"mode:{mode}" == outcome.option_id), None):
            return Approval("once", mode=mode)
        choice = next((choice for choice in names if choice == outcome.option_id), None)
        if choice is None or choice == "deny":
            return Approval("deny", typed.reason.strip())
        is_edited = choice in ("session", "always") and typed.rules != request.always_rules
        return Approval(choice, rules=typed.rules if is_edited else None)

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
        if request.offer_auto:  # An option's name is a button's label, with no room for a sentence.
            shown.append(calls.content(escaped(request.offer_auto)))
        return {**fields, "content": shown}
