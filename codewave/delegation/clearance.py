"""Holds the rules against a command that starts when no call is there to ask about it."""

from pathlib import Path

from codewave.errors import Denied
from codewave.events import Approval, ApprovalRequest
from codewave.permissions.actions import RunCommand
from codewave.permissions.gate import Gate
from codewave.permissions.policy import Policy
from codewave.tasks.scope import ShellCommand


async def clear(policy: Policy, command: ShellCommand, folder: Path, approved: bool) -> None:
    async def answer(request: ApprovalRequest) -> Approval:
        if not approved:
            raise Denied(
                f"{request.why} That needs approval, which only the app can take.",
                "Run it again from /tasks there, or add an allow rule.",
            )
        return Approval("once")

    await Gate(policy, answer, lambda _event: None).check(RunCommand("Bash", command.text, folder))
