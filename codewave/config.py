"""The settings that there are, and the folders that CodeWave uses."""

import functools
import hashlib
import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self

import platformdirs
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    SecretStr,
    field_validator,
    model_validator,
)

from codewave.base.credentials import SHORTEST_SECRET, credentials_in
from codewave.base.patterns import lazy_pattern
from codewave.base.values import dataclass
from codewave.errors import UsageError

PermissionMode = Literal["default", "accept-edits", "plan", "auto", "bypass"]
RuleKind = Literal["deny", "ask", "allow"]
OutputFormat = Literal["text", "json", "stream-json"]
Effort = Literal["low", "medium", "high", "xhigh", "max"]
WireName = Literal["chat", "responses", "messages"]
HookEvent = Literal["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "Notification"]

# Half of one definition must not join half of another, as a token would another server's address.
DEFINITIONS = ("agents", "mcp", "languages", "machines")
_SBATCH_OPTIONS_TAKEN = lazy_pattern(
    r"--(?:array|wait|wrap|output|error|chdir|job-name|clusters?|test-only|quiet)(?:=|$)|-[aWoeDJMQ]"
)


class Strict(BaseModel):
    """A table that a person writes, in which an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class TaskSettings(Strict):
    timeout: float = Field(120, gt=0)
    log_limit_mb: float = Field(100, ge=0.01)
    on_exit: Literal["ask", "stop", "keep"] = "ask"
    prune_after_days: float = Field(14, ge=0)
    prune_above_mb: float = Field(2000, ge=0)


class RetrySettings(Strict):
    limit: int = Field(6, ge=0, le=100)
    first_delay: float = Field(1, ge=0, le=30)
    stall_timeout: float = Field(300, gt=0, le=86_400)


class HostSettings(Strict):
    linger: float = Field(3600, ge=0)


class ShellSettings(Strict):
    init: str = ""


class SandboxSettings(Strict):
    writable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()


class LanguageSettings(Strict):
    command: tuple[str, ...] = Field(min_length=1)
    files: tuple[Annotated[str, Field(min_length=1)], ...] = Field(min_length=1)


class WorktreeSettings(Strict):
    setup: str = ""


class HookSettings(Strict):
    event: HookEvent
    matcher: str = ""
    command: str = Field(min_length=1)
    timeout: float = Field(60, gt=0, le=86_400)
    only_if: str = Field("", alias="if", description="A permission rule that the call must match.")
    is_async: bool = Field(False, alias="async", description="Nothing waits for it, so it decides nothing.")
    folder: Path | None = Field(None, description="Where it runs, if not in the project.")

    @field_validator("matcher")
    @classmethod
    def _is_a_pattern(cls, matcher: str) -> str:
        try:
            re.compile("" if matcher == "*" else matcher)
        except re.error as error:
            raise ValueError(f"it is no regular expression ({error})") from None
        return matcher

    @model_validator(mode="after")
    def _has_a_call_to_match(self) -> Self:
        if self.only_if and not self.event.endswith("ToolUse"):
            raise ValueError(f'"if" matches calls, and {self.event} has none')
        return self


class MachineSettings(Strict):
    ssh: str | None = Field(None, pattern=r"^[^-\s]\S*$")
    ssh_options: tuple[str, ...] = ()
    folder: str = ""
    sync: bool = False
    slurm: tuple[str, ...] | None = None

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        if not self.ssh and self.slurm is None:
            raise ValueError("it needs ssh, slurm or both")
        if self.sync and not self.folder:
            raise ValueError("sync needs a folder")
        if taken := next(filter(_SBATCH_OPTIONS_TAKEN.match, self.slurm or ()), None):
            raise ValueError(f"slurm cannot have {taken}, since CodeWave follows one job and its output")
        return self


class OutsideAgentSettings(Strict):
    command: tuple[str, ...] = Field(min_length=1)
    env: dict[str, str] = Field(default_factory=dict)

    @functools.cached_property
    def secrets(self) -> set[str]:
        return credentials_in(self.env, self.command)


class OAuthSettings(Strict):
    """For an authorisation server that registers no clients by itself."""

    client_id: str | None = None
    client_secret: SecretStr | None = None
    callback_port: int = Field(0, ge=0, le=65_535)


class McpServerSettings(Strict):
    command: tuple[str, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)
    url: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    oauth: OAuthSettings = Field(default_factory=OAuthSettings.model_construct)
    folder: Path | None = Field(None, description="Where its command starts, if not in the project.")

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("it needs exactly one of command and url")
        return self

    @functools.cached_property
    def secrets(self) -> set[str]:
        own = given.get_secret_value() if (given := self.oauth.client_secret) else ""
        found = credentials_in(self.env | self.headers, self.command, self.url or "")
        return found | {own} if len(own) >= SHORTEST_SECRET else found


class Settings(Strict):
    version: int = Field(1, ge=1)
    model: str | None = None
    base_url: str | None = None
    wire: WireName | None = None
    api_key: SecretStr | None = None
    max_output_tokens: int | None = Field(None, gt=0)
    context_window: int | None = Field(None, gt=0)
    effort: Effort | None = None
    retry: RetrySettings = Field(default_factory=RetrySettings.model_construct)

    permission_mode: PermissionMode = "default"
    allow: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    add_dir: tuple[Path, ...] = ()
    trust: bool = False

    resume: str | None = None
    continue_last: bool = Field(False, alias="continue")
    output_format: OutputFormat = "text"
    max_time: float | None = Field(None, gt=0)
    max_turns: int | None = Field(None, gt=0)
    max_cost: float | None = Field(None, gt=0)

    cancel_timeout: float = Field(10, gt=0)
    max_subagents: int = Field(8, gt=0)
    tasks: TaskSettings = Field(default_factory=TaskSettings.model_construct)
    host: HostSettings = Field(default_factory=HostSettings.model_construct)
    shell: ShellSettings = Field(default_factory=ShellSettings.model_construct)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings.model_construct)
    worktree: WorktreeSettings = Field(default_factory=WorktreeSettings.model_construct)
    agents: dict[str, OutsideAgentSettings] = Field(default_factory=dict)
    mcp: dict[str, McpServerSettings] = Field(default_factory=dict)
    languages: dict[str, LanguageSettings] = Field(default_factory=dict)
    # A count in the pattern would take 27 ms to compile, at every start.
    machines: dict[Annotated[str, Field(pattern=r"^[\w.-]+$", max_length=40)], MachineSettings] = Field(
        default_factory=dict
    )
    hooks: tuple[HookSettings, ...] = ()

    theme: str = "dark"
    keys: dict[str, str | tuple[str, ...]] = Field(default_factory=dict)
    escape_hold_ms: float | None = Field(None, ge=0, le=1000)
    attention: Literal["notification", "bell", "off"] = "notification"

    _trusted_above: frozenset[Path] = PrivateAttr(frozenset())

    @property
    def trusted_above(self) -> frozenset[Path]:
        """The trusted folders between the repository's root and the project. No file can set it."""
        return self._trusted_above


@dataclass(frozen=True)
class Folders:
    project: Path
    settings: Path
    state: Path

    @classmethod
    def of(cls, project: str | os.PathLike[str]) -> "Folders":
        root = Path(os.path.expanduser(project)).resolve()
        if not root.is_dir():
            raise UsageError(f"{project} is not a folder.", "Name the project's folder, or run inside it.")
        if home := os.environ.get("CODEWAVE_HOME"):
            folder = Path(os.path.expanduser(home)).resolve()
            return cls(root, folder, folder)
        return cls(root, platformdirs.user_config_path("codewave"), platformdirs.user_state_path("codewave"))

    @property
    def project_settings(self) -> Path:
        return self.project / ".codewave"

    @property
    def worktrees(self) -> Path:
        """Holds checkouts, which are the person's work and none of CodeWave's own files."""
        return self.state / "worktrees"

    @property
    def sessions(self) -> Path:
        """Holds one folder for each of this project's sessions."""
        name = re.sub(r"[^A-Za-z0-9_-]+", "-", self.project.name)[:32]
        digest = hashlib.sha256(os.fsencode(self.project)).hexdigest()[:10]
        return self.state / "projects" / f"{name}-{digest}"
