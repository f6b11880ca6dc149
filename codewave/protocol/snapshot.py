"""All that a front end needs to show a conversation, and how each event changes that."""

from dataclasses import field, replace
from pathlib import Path

from codewave import events
from codewave.base.values import dataclass
from codewave.config import Effort, PermissionMode
from codewave.protocol.mcp import CommandsChanged
from codewave.protocol.recent import start_of_recent
from codewave.protocol.slash import SlashCommand
from codewave.records import (
    BackgroundTask,
    Compacted,
    ConversationState,
    Paid,
    Record,
    Reply,
    Rewound,
    ToolCall,
    ToolResult,
    Usage,
    UserCommand,
    UserMessage,
)


@dataclass
class Activity:
    """What is under way, and so in no record yet. The dicts go by id, oldest first."""

    status: events.AgentStatus = "idle"
    queue: events.QueueChanged = field(default_factory=events.QueueChanged)
    reasoning: list[str] = field(default_factory=list)
    reply: list[str] = field(default_factory=list)
    retrying: events.Retrying | None = None
    compacting: bool = False
    releasable: bool = False
    calls: dict[str, ToolCall] = field(default_factory=dict)
    progress: dict[str, str] = field(default_factory=dict)
    commands: dict[str, events.CommandProgress] = field(default_factory=dict)
    approvals: dict[str, events.ApprovalRequest] = field(default_factory=dict)
    returned: dict[str, str] = field(default_factory=dict)

    @property
    def unsent(self) -> list[events.Queued]:
        returned = (events.Queued(*prompt) for prompt in self.returned.items())
        return [*returned, *self.queue.steering, *self.queue.prompts]

    def apply(self, event: events.Event) -> None:
        match event:
            case events.TextDelta(text) | events.ReasoningDelta(text):
                (self.reply if isinstance(event, events.TextDelta) else self.reasoning).append(text)
                self.retrying, self.compacting = None, False
            case events.Retrying():
                self.reasoning, self.reply, self.retrying = [], [], event
            case events.Recorded(Reply() | Compacted()) | events.TurnEnded():
                self.reasoning, self.reply, self.retrying, self.compacting = [], [], None, False
            case events.Compacting():
                self.compacting = True
            case events.StatusChanged(status):
                self.status = status
            case events.QueueChanged():
                self.queue = event
            case events.ReleasableChanged(releasable):
                self.releasable = releasable
            case events.CallStarted(call):
                self.calls[call.id] = call
            case events.CallProgress(call_id, text) if call_id in self.calls:
                self.progress[call_id] = text
            case events.Recorded(ToolResult(call_id=call_id)):
                self.calls.pop(call_id, None)
                self.progress.pop(call_id, None)
            case events.CommandProgress(task):
                self.commands[task.id] = event
            case events.Recorded(UserCommand(task=task)):
                self.commands.pop(task.id, None)
            case events.ApprovalAsked(request):
                self.approvals[request.id] = request
            case events.ApprovalClosed(approval_id):
                del self.approvals[approval_id]
            case events.PromptsReturned(prompts):
                self.returned.update((prompt.id, prompt.text) for prompt in prompts)
            case events.PromptsClaimed(prompt_ids):
                self.returned = {each: text for each, text in self.returned.items() if each not in prompt_ids}

    def copy(self) -> "Activity":
        held = {name: value.copy() for name, value in vars(self).items() if isinstance(value, list | dict)}
        return replace(self, **held)  # type: ignore[arg-type]

    def as_events(self) -> list[events.Event]:
        """What a chat that was built from the records still lacks."""
        return [
            *self.commands.values(),
            *(events.CallStarted(call) for call in self.calls.values()),
            *(events.CallProgress(call_id, text) for call_id, text in self.progress.items()),
            *(events.ApprovalAsked(request) for request in self.approvals.values()),
            *[events.ReasoningDelta("".join(self.reasoning))] * bool(self.reasoning),
            *[events.TextDelta("".join(self.reply))] * bool(self.reply),
        ]


@dataclass
class Snapshot:
    """`folder` is where it works. `usage` counts what was rewound too. `warnings` are from its opening.

    `left_out` counts the records ahead of `records`, which the host holds until they are recalled.
    """

    session_id: str
    name: str
    folder: Path
    records: list[Record]
    usage: Usage
    tasks_by_id: dict[str, BackgroundTask]
    model: str | None
    mode: PermissionMode
    effort: Effort | None
    own_commands: dict[str, SlashCommand]
    warnings: tuple[str, ...]
    activity: Activity
    left_out: int = 0
    first_prompt_left_out: str = ""

    @property
    def first_prompt(self) -> str:
        prompts = (record.text for record in self.records if isinstance(record, UserMessage))
        return self.first_prompt_left_out or next(prompts, "")

    @property
    def tasks(self) -> list[BackgroundTask]:
        """The background tasks, oldest first."""
        return sorted(self.tasks_by_id.values(), key=lambda task: task.start_time)

    @property
    def context_tokens(self) -> int:
        """As of the last reply. After a summary, the size is unknown until the next."""
        for record in reversed(self.records):
            if isinstance(record, Compacted):
                break
            if isinstance(record, Reply) and record.usage.input_tokens:
                return record.usage.input_tokens + record.usage.output_tokens
        return 0

    @property
    def state(self) -> ConversationState:
        """It is working while a turn, a command or a task that will end by itself runs."""
        running = [task for task in self.tasks_by_id.values() if task.running]
        if self.activity.approvals or any(task.waiting_for == "input" for task in running):
            return "waiting"
        is_busy = self.activity.status in ("running", "terminating") or self.activity.commands
        return "working" if is_busy or any(not (t.service or t.leftover) for t in running) else "idle"

    def copy(self, recent: int | None = None) -> "Snapshot":
        """With about so many of the `recent` records, or with all."""
        start = start_of_recent(self.records, recent, self.activity.calls) if recent else 0
        return replace(
            self,
            records=self.records[start:],
            left_out=start,
            first_prompt_left_out=self.first_prompt if start else "",
            tasks_by_id=self.tasks_by_id.copy(),
            activity=self.activity.copy(),
        )

    def apply(self, event: events.Event) -> None:
        self.activity.apply(event)
        match event:
            case events.Recorded(record) if not isinstance(record, Rewound):
                self.records.append(record)
                if isinstance(record, Paid) and record.model:
                    self.usage += record.usage
            case events.WentBack(records_left, then):
                self.records[records_left:] = then
                self.left_out, self.first_prompt_left_out = 0, ""  # A host then sends all.
            case events.Recalled(records):
                self.records[:0] = records
                self.left_out, self.first_prompt_left_out = 0, ""
            case events.TaskChanged(task):
                self.tasks_by_id[task.id] = task
            case CommandsChanged(commands):
                self.own_commands = commands
            case events.Renamed(name):
                self.name = name
            case events.ModelChanged(model):
                self.model = model
            case events.ModeChanged(mode):
                self.mode = mode
            case events.EffortChanged(effort):
                self.effort = effort
