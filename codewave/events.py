"""What front ends see of an agent, and the one question that it asks them."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import field
from pathlib import Path
from typing import Literal, dataclass_transform

from codewave.base.values import dataclass
from codewave.config import Effort, PermissionMode
from codewave.errors import Fault
from codewave.records import BackgroundTask, Notice, Record, ToolCall

AgentStatus = Literal["idle", "running", "terminating", "disposed"]


def new_id() -> str:
    return os.urandom(6).hex()


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Frozen:
    """A subclass is a frozen dataclass."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(frozen=True)(cls)


class Event(Frozen):
    """One change. The name of a subclass is its tag in JSON."""


class Outcome(Frozen):
    """How a turn ended. `text` is its last reply; `reason` says why it did not complete."""

    status: Literal["completed", "backgrounded", "cancelled", "failed", "limit"]
    text: str = ""
    reason: str = ""
    fault: Fault | None = None


class StatusChanged(Event):
    status: AgentStatus


class Queued(Frozen):
    id: str
    text: str


class QueueChanged(Event):
    """The prompts that wait for a turn, and the steering that waits for the next request."""

    prompts: tuple[Queued, ...] = ()
    steering: tuple[Queued, ...] = ()


class PromptsReturned(Event):
    """These were cancelled or taken back before their turn, and wait for a screen to claim them."""

    prompts: tuple[Queued, ...]


class TextDelta(Event):
    """Part of a reply. The whole follows as a `Recorded` reply, unless `Retrying` voids it."""

    text: str


class ReasoningDelta(Event):
    text: str


class Retrying(Event):
    """The request failed and is repeated after `seconds`. Its deltas so far are void."""

    reason: str
    attempt: int
    limit: int
    seconds: float


class Recorded(Event):
    """A record entered the session. Replaying a session's records as these rebuilds its chat."""

    record: Record


class WentBack(Event):
    """A rewind has left only so many records. If one was undone, `then` follow them."""

    records_left: int
    then: tuple[Record, ...] = ()


class Recalled(Event):
    """The records that the client's snapshot had left out."""

    records: tuple[Record, ...]


class CallStarted(Event):
    """A call of the last reply began. It ends with a `Recorded` result."""

    call: ToolCall


class CallProgress(Event):
    """The latest lines of a running call. They replace the ones before."""

    call_id: str
    text: str


class PromptsClaimed(Event):
    """A screen has taken these returned prompts into its box."""

    prompt_ids: tuple[str, ...]


class Renamed(Event):
    name: str


class Resynced(Event):
    """The client fell behind, and has a fresh snapshot in place of the events that it missed."""


class Disconnected(Event):
    """The client's last event. Unless the status is `disposed`, the host has died."""


class ReleasableChanged(Event):
    """Whether the turn waits for something that Ctrl-B would send to the background."""

    releasable: bool


class TurnEnded(Event):
    """`prompts` has the ids of those that it answered or cancelled."""

    outcome: Outcome
    prompts: tuple[str, ...] = ()


class CommandProgress(Event):
    """A `!command` began, printed or ended. Its `UserCommand` is recorded once no turn runs."""

    task: BackgroundTask
    output: str


class TaskChanged(Event):
    """A task went to the background, or a background task changed."""

    task: BackgroundTask


class Noticed(Event):
    """News of a background task, at once. The same notice is recorded once no turn runs."""

    notice: Notice


class CallDenied(Event):
    """A call of the agent or of one of its subagents was refused."""

    tool: str
    subject: str
    reason: str


class Compacting(Event):
    """The conversation is being summarised. A `Recorded` follows if that succeeds."""


class ModeChanged(Event):
    mode: PermissionMode


class Warned(Event):
    text: str


class ModelChanged(Event):
    model: str


class EffortChanged(Event):
    effort: Effort | None


class FilesChanged(Event):
    """An agent changed files, or a change was undone. `paths` may name only the first of them."""

    paths: tuple[Path, ...] = ()


class ProblemsChanged(Event):
    """A language server has something new to say of this file, or of any."""

    path: Path | None


class Option(Frozen):
    label: str
    description: str = ""


class Choices(Frozen):
    """What may answer a question: one option, `several` of them, or if it `takes_text` the person's words."""

    options: tuple[Option, ...] = ()
    several: bool = False
    takes_text: bool = True


class ApprovalRequest(Frozen):
    """`subject` is the whole command or the path. `asker` names a subagent or a workflow.

    `call_id` is that of the main agent's call that asks, if it is one. Without `always_rules`, neither
    "session" nor "always" is on offer. `offer_auto` is the sentence that offers auto mode, if it is on offer.
    `modes` are those in which an accepted plan can go on, the usual one first. With `choices`, it asks for no
    permission: `subject` is a question, and "once" comes with an `answer`.
    """

    tool: str
    subject: str
    why: str = ""
    diff: str | None = None
    always_rules: tuple[str, ...] = ()
    asker: str | None = None
    call_id: str | None = None
    id: str = field(default_factory=new_id, compare=False)
    offer_auto: str = ""
    modes: tuple[PermissionMode, ...] = ()
    choices: Choices | None = None


class Approval(Frozen):
    """`rules` take the place of the proposed ones. "auto" turns auto mode on for the project."""

    choice: Literal["once", "session", "always", "auto", "deny"]
    reason: str = ""
    rules: tuple[str, ...] | None = None
    mode: PermissionMode | None = None
    answer: tuple[str, ...] = ()


class ApprovalAsked(Event):
    request: ApprovalRequest


class ApprovalClosed(Event):
    """Without an `approval`, the question no longer matters."""

    approval_id: str
    approval: Approval | None = None


Listener = Callable[[Event], None]
# The awaiting task is cancelled when the question no longer matters.
Approver = Callable[[ApprovalRequest], Awaitable[Approval]]
