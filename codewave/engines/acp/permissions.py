"""Puts an outside agent's requests to our permission rules."""

import asyncio
import json
import re
from collections.abc import Sequence
from pathlib import Path

from acp import schema

from codewave.base.confinement import Confinement
from codewave.engines.acp.calls import OutsideCall, diff_of
from codewave.engines.acp.engine import Loan
from codewave.errors import Denied
from codewave.events import ApprovalRequest
from codewave.files.disk import locate
from codewave.files.replace import flatten
from codewave.permissions.actions import Action, EditPath, FetchUrl, ReadPath, RunCommand, UseOutsideTool

_OUR_TOOLS = {
    "execute": "Bash",
    "fetch": "WebFetch",
    "read": "Read",
    **dict.fromkeys(("edit", "delete", "move"), "Edit"),
}


class Permissions:
    """An agent may ask first and then have us do the same thing. That is one question, not two."""

    def __init__(self, loan: Loan) -> None:
        self._loan = loan
        self._granted: list[Action] = []
        self._edits: list[schema.FileEditToolCallContent] = []

    def begin_turn(self) -> None:
        self._granted, self._edits = [], []

    async def choose(self, call: OutsideCall, options: Sequence[schema.PermissionOption]) -> str:
        """The id of the option that allows the call. Raises a `CodeWaveError` if it is refused."""
        actions = await asyncio.to_thread(self._actions, call)
        for action in actions:
            await self._loan.permit.check(action)
        # "Always" is kept in our rules: told so, the agent would stop asking, and denies would not hold.
        option = option_of(options, "allow_once") or await self._confirm_always(call, options)
        call.permission = "given"
        self._granted += actions
        self._edits += call.edits
        return option.option_id

    async def check_command(self, line: str, with_variables: str, folder: Path) -> Confinement | None:
        """One that was granted before runs as it was asked about: unconfined."""
        if not self._spend(RunCommand("Bash", line, folder)):
            return await self._loan.permit.clear(RunCommand("Bash", with_variables, folder))
        if variables := with_variables.removesuffix(line).removesuffix("; "):
            effect = (
                f"These variables were not part of the question about {line}, and can change what it does."
            )
            await self._loan.permit.check(RunCommand("Bash", variables, folder, (effect,)))
        return None

    async def check_read(self, path: Path) -> None:
        if not self._spend(action := ReadPath("Read", path)):
            await self._loan.permit.check(action)

    async def check_write(self, path: Path, before: str, after: str, diff: str) -> None:
        for edit in self._edits:
            same_file = locate(self._loan.project, edit.path) == path
            if same_file and self._loan.mode() != "plan" and _makes(edit, before, after):
                self._edits.remove(edit)
                return
        await self._loan.permit.check(EditPath("Write", path, diff))

    def _spend(self, action: Action) -> bool:
        if granted := action in self._granted and self._loan.mode() != "plan":
            self._granted.remove(action)
        return granted

    def _actions(self, call: OutsideCall) -> list[Action]:
        project, state = self._loan.project, call.state
        if call.command:
            return [RunCommand("Bash", call.command, locate(project, call.folder))]
        if call.url:
            return [FetchUrl("WebFetch", call.url)]
        if call.edits or (state.kind == "edit" and call.paths):
            diffs = dict.fromkeys(call.paths, "")
            for edit in call.edits:
                diffs[edit.path] += diff_of(edit, project)
            return [EditPath("Edit", locate(project, path), diff) for path, diff in diffs.items()]
        if state.kind == "read" and call.paths:
            return [ReadPath("Read", locate(project, path)) for path in call.paths]
        tool = f"acp__{_word(self._loan.name)}__{_word(state.name or state.title or 'tool')}"
        title = state.title or ""
        details = json.dumps(call.arguments, ensure_ascii=False) if call.arguments else call.text
        is_placed = call.paths and state.kind not in ("execute", "fetch")
        acts_as = "" if is_placed else _OUR_TOOLS.get(state.kind or "", "")
        asked = UseOutsideTool(tool, title if details in title else f"{title}\n{details}".strip(), acts_as)
        if state.kind in ("delete", "move"):
            return [*(EditPath("Edit", locate(project, path), "") for path in call.paths), asked]
        if state.kind == "search":
            return [*(ReadPath("Grep", locate(project, path)) for path in call.paths), asked]
        return [asked]

    async def _confirm_always(
        self, call: OutsideCall, options: Sequence[schema.PermissionOption]
    ) -> schema.PermissionOption:
        option, approver = option_of(options, "allow_always"), self._loan.approver
        why = "The agent can only be allowed this for good, and may then stop asking."
        if option and self._loan.mode() == "bypass":
            return option
        if option and approver:
            approval = await approver(ApprovalRequest(self._loan.label, call.state.title or option.name, why))
            if approval.choice != "deny":
                return option
        raise Denied("The agent offered no way to allow this just once.")


def option_of(options: Sequence[schema.PermissionOption], kind: str) -> schema.PermissionOption | None:
    return next((option for option in options if option.kind == kind), None)


def _makes(edit: schema.FileEditToolCallContent, before: str, after: str) -> bool:
    """A diff holds either whole files or just the replaced part."""
    old, new = flatten(edit.old_text or ""), flatten(edit.new_text)
    if not old:
        return after == new
    return old in before and after in (before.replace(old, new, 1), before.replace(old, new))


def _word(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9-]+", "_", text).strip("_")[:200] or "tool"
