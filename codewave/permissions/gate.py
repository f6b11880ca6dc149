"""Carries out the policy's verdicts for one agent: passes a call, asks about it, or refuses it."""

import asyncio
import functools
import shlex
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from codewave.base.confinement import Confinement
from codewave.base.in_order import InOrder
from codewave.errors import Denied, FileError, UsageError
from codewave.events import Approval, ApprovalRequest, Approver, CallDenied, Choices, Listener, Warned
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
    hook_ruling,
    pausing,
)
from codewave.permissions.modes import OFFER, Modes
from codewave.permissions.policy import Policy
from codewave.permissions.verdict import Verdict


class Gate:
    """`asker` names a subagent or a workflow. A `read_only` gate refuses all but reads, in every mode.

    With `modes`, a project's first question offers auto.
    """

    def __init__(
        self,
        policy: Policy,
        approver: Approver | None,
        listener: Listener,
        asker: str | None = None,
        read_only: bool = False,
        modes: Modes | None = None,
    ) -> None:
        self._modes = modes
        self._policy = policy
        self.approver = approver
        self._listener = listener
        self._asker = asker
        self._read_only = read_only
        # Threads finish in any order, but calls that run side by side must begin in the order given.
        self._in_order = InOrder()

    async def check(self, action: Action) -> None:
        await self._pass(action, confinable=False)

    async def clear(self, action: RunCommand) -> Confinement | None:
        verdict = await self._pass(action, confinable=True)
        if not verdict.is_confined:
            return None
        try:
            return await self._in_order.run(lambda: self._policy.confinement(action, verdict))
        except UsageError:
            if self._policy.mode == "auto":
                raise
        await self.check(action)  # The other modes can do without a sandbox.
        return None

    async def inquire(self, tool: str, question: str, choices: Choices) -> tuple[str, ...] | None:
        """The labels that the person chose, or their own words. None if they would rather not say."""
        if self.approver is None:
            raise Denied("Nobody is here to answer a question.", "Do without the answer.")
        call_id = None if self._asker else calling.get()
        with pausing.get()():
            given = await self.approver(
                ApprovalRequest(tool, question, asker=self._asker, call_id=call_id, choices=choices)
            )
        # A program that approves all that it is asked has chosen nothing.
        return given.answer if given.choice != "deny" and (given.answer or choices.several) else None

    async def allows(self, action: Action) -> bool:
        """Without asking anyone."""
        return (await asyncio.to_thread(self._policy.judge, action)).kind == "allow"

    def hides(self, path: Path) -> bool:
        return self._policy.hides(path)

    def withholds(self, path: Path) -> bool:
        return self._policy.withholds(path)

    async def _pass(self, action: Action, confinable: bool) -> Verdict:
        judge = functools.partial(self._judge, action, confinable)
        while True:
            revision, verdict = self._policy.revision, await judge()
            if self._policy.revision != revision:  # A rule or the mode has changed meanwhile.
                continue
            if verdict.kind == "allow":
                return verdict
            if self.approver is None:
                cause = f"{verdict.why} That needs approval, and nobody is here to give it."
                raise self._denial(action, cause, _remedy(verdict))
            request = await self._request(action, confinable, verdict)
            with pausing.get()():
                approval = await self._ask(self.approver, request, verdict, revision, judge)
            if approval is None:
                continue
            await self._heed(action, request, approval)
            if (ruling := hook_ruling.get()) and ruling.tool == action.tool:
                ruling.question = ""  # A call may pass here more than once.
            # The mode may have changed meanwhile. A yes to a run in the sandbox is none to a run outside.
            if (final := await judge()).is_confined or not verdict.is_confined:
                return final

    async def _judge(self, action: Action, confinable: bool) -> Verdict:
        verdict = await self._in_order.run(lambda: self._policy.judge(action, confinable))
        if verdict.kind == "deny":
            raise self._denial(action, verdict.why)
        if self._read_only and verdict.changes:
            raise self._denial(action, "This agent may only read.", "Report what should be done instead.")
        if (ruling := hook_ruling.get()) is None or ruling.tool != action.tool:
            return verdict
        if ruling.question:
            why = f"A hook asks: {ruling.question} {verdict.why}".strip()
            return replace(verdict, kind="ask", why=why, rules=(), mode=None)
        # It lifts what bypass mode would, and no more. Like a rule, it was written for this machine.
        if ruling.allows and verdict.kind == "ask" and not _machine_of(action):
            lenient = await self._in_order.run(lambda: self._policy.judge(action, confinable, "bypass"))
            return replace(verdict, kind="allow") if lenient.kind == "allow" else verdict
        return verdict

    async def _request(self, action: Action, confinable: bool, verdict: Verdict) -> ApprovalRequest:
        offers = False
        # Only with a question that auto would not have asked.
        if self._modes and self._modes.may_offer and not ((ruling := hook_ruling.get()) and ruling.question):
            in_auto = await self._in_order.run(lambda: self._policy.judge(action, confinable, "auto"))
            offers = in_auto.kind == "allow"
        return ApprovalRequest(
            "@".join(filter(None, [action.tool, _machine_of(action)])),
            self._subject(action),
            " ".join([*self._effects(action), verdict.why]),
            action.diff if isinstance(action, EditPath) else None,
            verdict.rules,
            self._asker,
            None if self._asker else calling.get(),
            offer_auto=OFFER if offers else "",
            modes=await self._modes.after_plan() if self._modes and isinstance(action, AcceptPlan) else (),
        )

    async def _ask(
        self,
        approver: Approver,
        request: ApprovalRequest,
        verdict: Verdict,
        revision: int,
        judge: Callable[[], Awaitable[Verdict]],
    ) -> Approval | None:
        """None if a new rule or mode has outdated the question."""

        async def outdated() -> None:
            judged = revision
            while True:
                while self._policy.revision == judged:
                    await self._policy.changes.next()
                judged = self._policy.revision
                if await judge() != verdict:
                    return

        answer, watch = asyncio.ensure_future(approver(request)), asyncio.create_task(outdated())
        try:
            await asyncio.wait([answer, watch], return_when=asyncio.FIRST_COMPLETED)
            if watch.done():
                watch.result()  # It raises a denial.
            return answer.result() if answer.done() else None
        finally:
            answer.cancel()
            watch.cancel()
            await asyncio.gather(answer, watch, return_exceptions=True)

    async def _heed(self, action: Action, request: ApprovalRequest, approval: Approval) -> None:
        if approval.choice == "deny":
            if reason := approval.reason.strip():
                raise self._denial(action, f"The user denied this call, and said: {reason}")
            raise self._denial(action, "The user denied this call.", "Do not try it another way.")
        if approval.choice in ("session", "always") and request.always_rules:
            rules = request.always_rules if approval.rules is None else approval.rules
            try:
                await self._policy.add_rules("allow", rules, save=approval.choice == "always")
            except FileError as error:
                self._listener(Warned(f"The approval holds for this conversation only. {error}"))
        if self._modes and request.modes:
            self._modes.set(approval.mode if approval.mode in request.modes else request.modes[0])
        if self._modes and request.offer_auto:
            if approval.choice == "auto":
                self._modes.set("auto")
            await self._modes.remember(approval.choice == "auto" or bool(self._modes.takes_auto))

    def _denial(self, action: Action, cause: str, remedy: str = "") -> Denied:
        denial = Denied(cause, remedy)
        self._listener(CallDenied(action.tool, self._subject(action), str(denial)))
        return denial

    def _effects(self, action: Action) -> tuple[str, ...]:
        if isinstance(action, EditPath) and not action.diff:
            return ("The change itself cannot be shown.",)
        if not isinstance(action, RunCommand):
            return ()
        if action.folder == self._policy.project or action.machine:
            return action.effects
        return (f"It runs in {shown(self._policy.project, action.folder)}.", *action.effects)

    def _subject(self, action: Action) -> str:
        match action:
            case ReadPath(path=path) | EditPath(path=path):
                return shown(self._policy.project, path)
            case RunCommand(_, text) | UseOutsideTool(_, text) | FetchUrl(_, text) | AcceptPlan(_, text):
                return text
        return ""


async def clear_command(
    policy: Policy,
    command: str,
    folder: Path,
    approved: bool,
    network: bool = False,
    unsandboxed: bool = False,
    machine: str = "",
) -> Confinement | None:
    """Holds the rules against a command that starts when no call is there to ask about it."""

    async def answer(request: ApprovalRequest) -> Approval:
        if not approved:
            raise Denied(
                f"{request.why} That needs approval, which only the app can take.",
                "Run it again from /tasks there, or add an allow rule.",
            )
        return Approval("once")

    action = RunCommand("Bash", command, folder, (), network, unsandboxed, machine)
    return await Gate(policy, answer, lambda _event: None).clear(action)


def _machine_of(action: Action) -> str:
    return action.machine if isinstance(action, RunCommand) else ""


def _remedy(verdict: Verdict) -> str:
    if not verdict.mode:
        return "No flag lifts that. Spell the command out plainly, and keep clear of what the rule covers."
    flags = " ".join(f"--allow {shlex.quote(rule)}" for rule in verdict.rules)
    either = f"{flags} or " if flags else ""
    return f"The user can allow it by starting CodeWave with {either}--permission-mode {verdict.mode}."
