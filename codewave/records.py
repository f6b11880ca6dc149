"""The facts that are stored and shown: tasks, and the records of a conversation."""

import functools
import sys
import time
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from codewave.base.values import dataclass

TaskType = Literal["shell", "subagent", "workflow"]
TaskStatus = Literal["running", "completed", "failed", "killed"]
StepStatus = Literal["pending", "running", "completed", "failed", "killed", "skipped"]
ConversationState = Literal["working", "waiting", "idle"]
MachineState = Literal["connecting", "syncing", "pending", "unreachable", "stopping"]
Stopper = Literal["user", "model", "app"]
# The path and the SHA-256 of each file that a record showed to the model, or told it was written.
FileVersions = tuple[tuple[str, Annotated[str, Field(pattern="^[0-9a-f]{64}$")]], ...]

ENDED = "ended"
MATCHED = "matched"
LOST = "It was lost"


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def format_duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f}s"
    minutes, whole = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h {minutes:02}m" if hours else f"{minutes}m {whole:02}s" if minutes else f"{whole}s"


@functools.cache
def _shared(names: frozenset[str]) -> set[str]:
    return set(names)


class Stored(BaseModel):
    """Immutable, with camelCase names in JSON. Times are milliseconds since the epoch."""

    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
    )

    def model_post_init(self, _context: object) -> None:
        # The set of given fields is two fifths of a short record's memory, and a frozen one never changes it.
        object.__setattr__(self, "__pydantic_fields_set__", _shared(frozenset(self.model_fields_set)))

    def having(self, **fields: object) -> Self:
        """Itself, unless a field differs."""
        same = all(getattr(self, name) == value for name, value in fields.items())
        return self if same else self.model_copy(update=fields)


class WorkflowStep(Stored):
    id: str
    status: StepStatus = "pending"
    needs: tuple[str, ...] = ()
    run: str | None = None
    prompt: str | None = None
    machine: str | None = None
    start_time: int | None = None
    end_time: int | None = None
    exit_code: int | None = None
    output_path: str | None = None


class BackgroundTask(Stored):
    """A command, a subagent or a workflow at one moment."""

    id: str
    type: TaskType
    status: TaskStatus = "running"
    description: str = ""
    command: str | None = None
    start_time: int
    end_time: int | None = None
    exit_code: int | None = None
    output_path: str
    ports: tuple[int, ...] = ()
    waiting_for: Literal["slot", "approval", "input"] | None = None
    session_id: str = ""
    reason: str | None = Field(None, description="Why it failed or was stopped, beyond its exit code.")
    stopped_by: Stopper | None = None
    service: bool = False
    keep: bool = False
    interactive: bool = False
    leftover: bool = Field(False, description="It holds the processes that a finished command left running.")
    sandbox: Literal["offline", "online"] | None = Field(
        None, description="It runs in the sandbox. Only sandboxed commands reach an offline one's ports."
    )
    machine: str | None = Field(None, description="The machine that it runs on, if it is not this one.")
    machine_state: MachineState | None = Field(None, description="What holds a running task up there.")
    machine_note: str | None = Field(None, description="More on that, such as Slurm's reason.")
    cpu_percent: float | None = None
    memory_bytes: int | None = None
    steps: tuple[WorkflowStep, ...] = ()

    @property
    def running(self) -> bool:
        return self.status == "running"

    @property
    def is_lost_command(self) -> bool:
        """Its processes may have outlived their keeper."""
        return self.type == "shell" and (self.reason or "").startswith(LOST)

    @property
    def title(self) -> str:
        return self.description or self.command or self.id

    @property
    def seconds(self) -> float:
        return max(0, (self.end_time or now_ms()) - self.start_time) / 1000


class Usage(Stored):
    """`input_tokens` counts the whole request, cached tokens included."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: getattr(self, name) + getattr(other, name) for name in Usage.model_fields})


class Image(Stored):
    media_type: str
    base64: str


class ToolCall(Stored):
    """`fault` says why the call must not run, such as arguments that were not JSON."""

    id: str
    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    fault: str | None = None

    @property
    def subject(self) -> str:
        """The argument that best says what the call is about."""
        match self.arguments.get("questions"):
            case [{"question": str(first)}, *_]:
                return first
        keys = ("command", "file_path", "pattern", "description", "task_id", "url")
        return next((str(self.arguments[key]) for key in keys if self.arguments.get(key)), "")

    @property
    def todos(self) -> list[tuple[str, str]] | None:
        """The text and status of each entry, if it writes the to-do list."""
        todos = self.arguments.get("todos") if self.name == "TodoWrite" else None
        if not isinstance(todos, list) or not all(isinstance(todo, dict) for todo in todos):
            return None
        return [(str(todo.get("content", "")), str(todo.get("status", "pending"))) for todo in todos]


class UserMessage(Stored):
    kind: Literal["user"] = "user"
    text: str
    attached: str = Field("", description="The text of the files that it mentions.")
    images: tuple[Image, ...] = ()
    seen: FileVersions = ()


class Context(Stored):
    """Text that a program injected for the next turn."""

    kind: Literal["context"] = "context"
    text: str
    line: str = Field("", description="What a person is shown in its place.")
    topic: str = Field("", description="What it briefs the model on. People are not shown it.")
    version: str = Field("", description="A hash of what holds on that topic.")


class Prefix(Stored):
    """A session's system prompt, and the version of each topic in it. It is in the log, but no record."""

    kind: Literal["prefix"] = "prefix"
    system: str
    versions: dict[str, str] = Field(default_factory=dict)


class UserCommand(Stored):
    """A finished `!command`."""

    kind: Literal["command"] = "command"
    task: BackgroundTask
    output: str


class Reply(Stored):
    """One answer of the model. `provider_data` goes back only to the provider that `model` names."""

    kind: Literal["reply"] = "reply"
    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    model: Annotated[str, AfterValidator(sys.intern)] = ""
    usage: Usage = Field(default_factory=Usage)
    interrupted: bool = False
    truncated: bool = False
    provider_data: dict[str, Any] = Field(default_factory=dict)


class ToolResult(Stored):
    """`heard` holds the (task id, event) pairs that this result told the model of."""

    kind: Literal["result"] = "result"
    call_id: str
    text: str
    status: Literal["ok", "error", "denied", "interrupted", "skipped", "background"] = "ok"
    seconds: float = 0
    diff: str | None = None
    images: tuple[Image, ...] = ()
    heard: tuple[tuple[str, str], ...] = ()
    seen: FileVersions = ()

    @property
    def is_error(self) -> bool:
        return self.status not in ("ok", "background")


class Notice(Stored):
    """News of a background task. `event` is ENDED, MATCHED, or `input:N` for its Nth wait for input."""

    kind: Literal["notice"] = "notice"
    task: BackgroundTask
    event: str = ENDED
    detail: str = Field("", description="The last output, the answer, the matching line or the prompt.")
    error_tail: str = ""
    already_heard: bool = Field(False, description="A tool result told the model first; only shown.")

    @property
    def key(self) -> tuple[str, str]:
        return self.task.id, self.event


class Interruption(Stored):
    """A turn that did not run to its end."""

    kind: Literal["interruption"] = "interruption"
    status: Literal["cancelled", "failed", "limit"]
    reason: str


class SubagentUsage(Stored):
    kind: Literal["usage"] = "usage"
    model: str
    usage: Usage


class Compacted(Stored):
    """From here on the model gets these texts instead of all before, except the records at `kept`."""

    kind: Literal["compacted"] = "compacted"
    summary: str
    carried: str = ""
    kept: tuple[int, ...] = ()
    model: str = ""
    usage: Usage = Field(default_factory=Usage)


class Rewound(Stored):
    """The conversation goes back to just before the log's prompt of this number, counted from 1.

    One that is `undone` brings back what the last rewind took away.
    """

    kind: Literal["rewound"] = "rewound"
    prompt: int
    undone: bool = False


@dataclass(frozen=True)
class SessionSummary:
    id: str
    title: str
    updated_ms: int
    name: str = ""
    project: str = ""
    was_interrupted: bool = False


@dataclass(frozen=True)
class LiveConversation:
    """What its host has last said of it. `title` is its first prompt; lines are those added and removed."""

    id: str
    project: str
    pid: int
    name: str = ""
    title: str = ""
    status: ConversationState = "idle"
    last_line: str = ""
    question: str = ""
    running_tasks: int = 0
    lines_changed: tuple[int, int] = (0, 0)
    dollars: float = 0
    started_ms: int = 0
    updated_ms: int = 0
    is_closing: bool = False
    # When its work last came to an end, and the status of the turn that ended it.
    finished_ms: int = 0
    outcome: str = ""

    @property
    def label(self) -> str:
        return self.name or self.title or self.id


@dataclass(frozen=True)
class UnmergedWorktree:
    name: str
    branch: str
    path: Path
    session_id: str


@dataclass(frozen=True)
class ChangedFile:
    """The sum of some edits to one file. Each version is a hash; an empty one means no file."""

    path: Path
    first_prompt: int
    before: str
    after: str
    remark: str = ""


@dataclass(frozen=True)
class Restoration:
    """What an undo would do to a file. If it `is_contested`, that discards someone else's change."""

    path: Path
    action: Literal["restore", "remove", "bring back"]
    is_contested: bool


Paid = Reply | SubagentUsage | Compacted
Record = Annotated[
    UserMessage
    | Context
    | UserCommand
    | Reply
    | ToolResult
    | Notice
    | Interruption
    | SubagentUsage
    | Compacted
    | Rewound,
    Field(discriminator="kind"),
]
