"""Carries out the policy's verdicts for one agent: passes a call, asks about it, or refuses it."""

import asyncio
import shlex
from pathlib import Path

from codewave.base.concurrency import despite_cancel
from codewave.errors import Denied, FileError
from codewave.events import Approval, ApprovalRequest, Approver, CallDenied, Listener, Warned
from codewave.files.disk import shown
from codewave.permissions.actions import (
    AcceptPlan,
    Action,
    EditPath,
    FetchUrl,
    ReadPath,
    RunCommand,
    UseOutsideTool,
    calling,
)
from codewave.permissions.policy import Policy
from codewave.permissions.verdict import Verdict


class Gate:
    """`asker` names a subagent or a workflow. A `read_only` gate refuses all but reads, in every mode."""

    def __init__(
        self,
        policy: Policy,
        approver: Approver | None,
        listener: Listener,
        asker: str | None = None,
        read_only: bool = False,
    ) -> None:
        self._policy = policy
        self.approver = approver
        self._listener = listener
        self._asker = asker
        self._read_only = read_only
        # Threads finish in any order, but calls that run side by side must begin in the order given.
        self._in_order = asyncio.Lock()

    async def check(self, action: Action) -> None:
        verdict = await self._judge(action)
        if verdict.kind == "allow":
            return
        if self.approver is None:
            raise self._denial(
                action,
                f"{verdict.why} That needs approval, and nobody is here to give it.",
                _remedy(verdict),
            )
        diff = action.diff if isinstance(action, EditPath) else None
        why = " ".join([*self._effects(action), verdict.why])
        call_id = None if self._asker else calling.get()
        approval = await self.approver(
            ApprovalRequest(
                action.tool, self._subject(action), why, diff, verdict.rules, self._asker, call_id
            )
        )
        if approval.choice == "deny":
            reason = approval.reason.strip()
            if reason:
                raise self._denial(action, f"The user denied this call, and said: {reason}")
            raise self._denial(action, "The user denied this call.", "Do not try it another way.")
        if approval.choice == "always" and verdict.rules:
            await self._remember(verdict.rules)
        await self._judge(action)  # The mode may have turned to plan while the question was open.

    async def clear(self, action: RunCommand) -> None:
        await self.check(action)

    def hides(self, path: Path) -> bool:
        return self._policy.hides(path)

    def withholds(self, path: Path) -> bool:
        return self._policy.withholds(path)

    async def _judge(self, action: Action) -> Verdict:
        async with self._in_order:
            verdict = await asyncio.to_thread(self._policy.judge, action)
        if verdict.kind == "deny":
            raise self._denial(action, verdict.why)
        if self._read_only and verdict.changes:
            raise self._denial(action, "This agent may only read.", "Report what should be done instead.")
        return verdict

    async def _remember(self, rules: tuple[str, ...]) -> None:
        try:
            await despite_cancel(asyncio.to_thread(self._policy.allow_always, rules))
        except FileError as error:
            self._listener(Warned(f"The approval holds for this conversation only. {error}"))

    def _denial(self, action: Action, cause: str, remedy: str = "") -> Denied:
        denial = Denied(cause, remedy)
        self._listener(CallDenied(action.tool, self._subject(action), str(denial)))
        return denial

    def _effects(self, action: Action) -> tuple[str, ...]:
        if isinstance(action, EditPath) and not action.diff:
            return ("The change itself cannot be shown.",)
        if not isinstance(action, RunCommand):
            return ()
        if action.folder == self._policy.project:
            return action.effects
        return (f"It runs in {shown(self._policy.project, action.folder)}.", *action.effects)

    def _subject(self, action: Action) -> str:
        match action:
            case ReadPath(path=path) | EditPath(path=path):
                return shown(self._policy.project, path)
            case RunCommand(_, text) | UseOutsideTool(_, text) | FetchUrl(_, text) | AcceptPlan(_, text):
                return text
        return ""


async def clear_command(policy: Policy, command: str, folder: Path, approved: bool) -> None:
    """Holds the rules against a command that starts when no call is there to ask about it."""

    async def answer(request: ApprovalRequest) -> Approval:
        if not approved:
            raise Denied(
                f"{request.why} That needs approval, which only the app can take.",
                "Run it again from /tasks there, or add an allow rule.",
            )
        return Approval("once")

    await Gate(policy, answer, lambda _event: None).check(RunCommand("Bash", command, folder))


def _remedy(verdict: Verdict) -> str:
    if not verdict.mode:
        return "No flag lifts that. Spell the command out plainly, and keep clear of what the rule covers."
    flags = " ".join(f"--allow {shlex.quote(rule)}" for rule in verdict.rules)
    either = f"{flags} or " if flags else ""
    return f"The user can allow it by starting CodeWave with {either}--permission-mode {verdict.mode}."
