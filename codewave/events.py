"""What front ends see of an agent, and the one question that it asks them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from codewave.config import PermissionMode
from codewave.records import BackgroundTask, Notice, Record, ToolCall

AgentStatus = Literal["idle", "running", "terminating", "disposed"]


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
class QueueChanged:
    """The prompts that wait for a turn, and the steering that waits for the next request."""

    prompts: tuple[str, ...]
    steering: tuple[str, ...]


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
    outcome: Outcome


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
)
Listener = Callable[[Event], None]


@dataclass(frozen=True)
class ApprovalRequest:
    """`subject` is the whole command or the path. `asker` names a subagent or a workflow."""

    tool: str
    subject: str
    why: str = ""
    diff: str | None = None
    always_rules: tuple[str, ...] = ()
    asker: str | None = None


@dataclass(frozen=True)
class Approval:
    choice: Literal["once", "always", "deny"]
    reason: str = ""


# The awaiting task is cancelled when the question no longer matters.
Approver = Callable[[ApprovalRequest], Awaitable[Approval]]
