"""What front ends see of an agent, and the one question that it asks them."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from codewave.config import Effort, PermissionMode
from codewave.records import BackgroundTask, Notice, Record, ToolCall

AgentStatus = Literal["idle", "running", "terminating", "disposed"]


def new_id() -> str:
    return os.urandom(6).hex()


@dataclass(frozen=True)
class Outcome:
    """How a turn ended. `text` is its last reply; `reason` says why it did not complete."""

    status: Literal["completed", "backgrounded", "cancelled", "failed", "limit"]
    text: str = ""
    reason: str = ""


@dataclass(frozen=True)
class StatusChanged:
    status: AgentStatus


@dataclass(frozen=True)
class Queued:
    id: str
    text: str


@dataclass(frozen=True)
class QueueChanged:
    """The prompts that wait for a turn, and the steering that waits for the next request."""

    prompts: tuple[Queued, ...] = ()
    steering: tuple[Queued, ...] = ()


@dataclass(frozen=True)
class PromptsReturned:
    """These were cancelled or taken back before their turn, and so were never sent."""

    prompts: tuple[Queued, ...]


@dataclass(frozen=True)
class TextDelta:
    """Part of a reply. The whole follows as a `Recorded` reply, unless `Retrying` voids it."""

    text: str


@dataclass(frozen=True)
class ReasoningDelta:
    text: str


@dataclass(frozen=True)
class Retrying:
    """The request failed and is repeated after `seconds`. Its deltas so far are void."""

    reason: str
    attempt: int
    limit: int
    seconds: float


@dataclass(frozen=True)
class Recorded:
    """A record entered the session. Replaying a session's records as these rebuilds its chat."""

    record: Record


@dataclass(frozen=True)
class WentBack:
    """A rewind has left only so many records."""

    records_left: int


@dataclass(frozen=True)
class CallStarted:
    """A call of the last reply began. It ends with a `Recorded` result."""

    call: ToolCall


@dataclass(frozen=True)
class CallProgress:
    """The latest lines of a running call. They replace the ones before."""

    call_id: str
    text: str


@dataclass(frozen=True)
class ReleasableChanged:
    """Whether the turn waits for something that Ctrl-B would send to the background."""

    releasable: bool


@dataclass(frozen=True)
class TurnEnded:
    """`prompts` has the ids of those that it answered or cancelled."""

    outcome: Outcome
    prompts: tuple[str, ...] = ()


@dataclass(frozen=True)
class CommandProgress:
    """A `!command` began, printed or ended. Its `UserCommand` is recorded once no turn runs."""

    task: BackgroundTask
    output: str


@dataclass(frozen=True)
class TaskChanged:
    """A task went to the background, or a background task changed."""

    task: BackgroundTask


@dataclass(frozen=True)
class Noticed:
    """News of a background task, at once. The same notice is recorded once no turn runs."""

    notice: Notice


@dataclass(frozen=True)
class CallDenied:
    """A call of the agent or of one of its subagents was refused."""

    tool: str
    subject: str
    reason: str


@dataclass(frozen=True)
class Compacting:
    """The conversation is being summarised. A `Recorded` follows if that succeeds."""


@dataclass(frozen=True)
class ModeChanged:
    mode: PermissionMode


@dataclass(frozen=True)
class Warned:
    text: str


@dataclass(frozen=True)
class ModelChanged:
    model: str


@dataclass(frozen=True)
class EffortChanged:
    effort: Effort | None


@dataclass(frozen=True)
class FilesChanged:
    """An agent edited a file, or an edit was undone."""


@dataclass(frozen=True)
class ApprovalRequest:
    """`subject` is the whole command or the path. `asker` names a subagent or a workflow.

    `call_id` is that of the main agent's call that asks, if it is one.
    """

    tool: str
    subject: str
    why: str = ""
    diff: str | None = None
    always_rules: tuple[str, ...] = ()
    asker: str | None = None
    call_id: str | None = None
    id: str = field(default_factory=new_id, compare=False)


@dataclass(frozen=True)
class Approval:
    choice: Literal["once", "always", "deny"]
    reason: str = ""


@dataclass(frozen=True)
class ApprovalAsked:
    request: ApprovalRequest


@dataclass(frozen=True)
class ApprovalClosed:
    """Someone has answered, or the question no longer matters."""

    approval_id: str


Event = (
    StatusChanged
    | QueueChanged
    | TextDelta
    | ReasoningDelta
    | Retrying
    | Recorded
    | CallStarted
    | CallProgress
    | ReleasableChanged
    | TurnEnded
    | CommandProgress
    | TaskChanged
    | Noticed
    | CallDenied
    | Compacting
    | ModeChanged
    | Warned
    | PromptsReturned
    | WentBack
    | ModelChanged
    | EffortChanged
    | FilesChanged
    | ApprovalAsked
    | ApprovalClosed
)
Listener = Callable[[Event], None]
# The awaiting task is cancelled when the question no longer matters.
Approver = Callable[[ApprovalRequest], Awaitable[Approval]]
