"""Settings: the user's file, the repository's from its root down, variables, then flags. The later wins."""

import difflib
import functools
import hashlib
import math
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

import platformdirs
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from codewave.base.anchoring import anchored_layer
from codewave.base.credentials import credentials_in
from codewave.base.locations import down_to
from codewave.base.values import dataclass
from codewave.errors import UsageError

PermissionMode = Literal["default", "accept-edits", "plan", "auto", "bypass"]
RuleKind = Literal["deny", "ask", "allow"]
OutputFormat = Literal["text", "json", "stream-json"]
Effort = Literal["low", "medium", "high", "xhigh", "max"]
WireName = Literal["chat", "responses", "messages"]
HookEvent = Literal["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "Notification"]

FORMAT_VERSION = 1
PROJECT_FILE = ".codewave/config.toml"
MAX_DEFINITION_BYTES = 1_000_000

_VARIABLES = {"CODEWAVE_MODEL": "model", "CODEWAVE_BASE_URL": "base_url", "CODEWAVE_API_KEY": "api_key"}
# A rule from one source must not drop those of another, least of all a deny.
_ACCUMULATING = ("allow", "ask", "deny", "add_dir", "writable", "hidden", "hooks")
# Half of one definition must not join half of another, as a token would another server's address.
_DEFINITIONS = ("agents", "mcp", "languages", "machines")
# All that a project may set before it is trusted. It may lower one of the limits, but not raise it.
FREE_SETTINGS = ("version", "ask", "deny", "theme")
LIMITS = ("max_time", "max_turns", "max_cost", "max_subagents")
_SBATCH_OPTIONS_TAKEN = re.compile(
    r"--(?:array|wait|wrap|output|error|chdir|job-name|clusters?|test-only|quiet)(?:=|$)|-[aWoeDJMQ]"
)
# What a copy from a web page or a chat brings along, in a line that looks right.
_PASTED_MARKS = {
    "\xa0": "That line holds a no-break space; type a plain one.",
    "“": "That line holds curly quotes; type plain ones.",
    "```": "Remove the Markdown fence.",
}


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
        return credentials_in(self.env, [" ".join(self.command)])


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
        named = {**self.env, **self.headers, "client_secret": own}
        return credentials_in(named, [" ".join(self.command), self.url or ""])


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


def load_settings(
    folders: Folders, flags: Mapping[str, Any], trusted: bool = False, trusted_above: Collection[Path] = ()
) -> tuple[Settings, list[str]]:
    """The merged settings, and warnings about what was left out of them. `trusted` is said of the project."""
    merged = user = read_settings_file(folders.settings / "config.toml")
    layers = {folder: _layer_of(folders, folder) for folder in down_to(folders.project)}
    variables = {key: os.environ[name] for name, key in _VARIABLES.items() if os.environ.get(name)}
    trusts_all, warnings = _trusts_all(user, flags), []
    above = frozenset(folder for folder in list(layers)[:-1] if trusts_all or folder in trusted_above)
    trusted = trusted or trusts_all

    for folder, layer in layers.items():
        is_above = folder != folders.project
        if not (folder in above if is_above else trusted) and (ignored := _needing_trust(user, layer)):
            layer = {key: value for key, value in layer.items() if key not in ignored}
            warnings.append(
                f"Ignored {', '.join(ignored)} in {folder / PROJECT_FILE}, "
                "because this folder is not trusted. Start with --trust to use them."
            )
        merged = _merge(merged, anchored_layer(layer, folder, folders.project) if is_above else layer)
    merged = _merge(_merge(merged, variables), {**_given(flags), "trust": trusted})
    settings = validate(Settings, merged, "The settings")
    settings._trusted_above = above
    return settings, warnings


def is_trust_given(folders: Folders, flags: Mapping[str, Any]) -> bool:
    """By `--trust` or the person's own settings. Unlike a stored yes, that covers what they have not seen."""
    return _trusts_all(read_settings_file(folders.settings / "config.toml"), flags)


def settings_needing_trust(folders: Folders) -> dict[str, Any]:
    """Those of the project's own settings that hold only once it is trusted."""
    user = read_settings_file(folders.settings / "config.toml")
    return _needing_trust(user, _layer_of(folders, folders.project))


def _given(flags: Mapping[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in flags.items() if value is not None}
    if isinstance(given.get("worktree"), str):  # The flag, which names a worktree, and not the table.
        del given["worktree"]
    return given


def _trusts_all(user: Mapping[str, Any], flags: Mapping[str, Any]) -> bool:
    return validate(Settings, _merge(user, _given(flags)), "The given options").trust


def _layer_of(folders: Folders, folder: Path) -> dict[str, Any]:
    path = folder / PROJECT_FILE
    return {} if path.parent == folders.settings else read_settings_file(path)


def _needing_trust(user: Mapping[str, Any], project: Mapping[str, Any]) -> dict[str, Any]:
    own, theirs = Settings.model_validate(user), Settings.model_validate(project)
    lowered = [
        key for key in LIMITS if key in project and getattr(theirs, key) <= (getattr(own, key) or math.inf)
    ]
    return {key: value for key, value in project.items() if key not in (*FREE_SETTINGS, *lowered)}


def read_definition(path: Path) -> str:
    """The text of a small file that a person wrote: settings, a theme, a workflow or an agent type."""
    try:
        if not path.is_file() or path.stat().st_size > MAX_DEFINITION_BYTES:
            raise UsageError(f"{path} is not a regular file of at most 1 MB.", "Replace or remove it.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text.", "Save it with the UTF-8 encoding.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check its permissions.") from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_definition(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1] if number else ""
        remedy = next((hint for mark, hint in _PASTED_MARKS.items() if mark in line), "Correct that line.")
        where = str(error).replace("end of document", f"line {len(text.splitlines())}, the last")
        raise UsageError(f"{path} is not valid TOML: {where}.", remedy) from None
    except RecursionError:
        raise UsageError(f"{path} nests its values too deeply.", "Flatten them.") from None


Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], data: object, source: str | Path) -> Model:
    """Checks what a person wrote. The error names the source, the key and the nearest real key."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        fault = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        raise UsageError(f"{source}: unknown key {key}.", _remedy_for_unknown(model, fault["loc"]))
    if fault["type"] == "tuple_type":
        raise UsageError(f"{source}: {key} is wrong: it takes a list.", 'Write it like ["first", "second"].')
    problem = fault["msg"].removeprefix("Value error, ").rstrip(".")
    raise UsageError(f"{source}: {key or 'the content'} is wrong: {problem}.", "Correct it.")


def _remedy_for_unknown(model: type[BaseModel], location: tuple[int | str, ...]) -> str:
    name, table, top = str(location[-1]), location[:-1], _keys_at(model, ())
    here = _keys_at(model, table)
    # A line added at the end of a TOML file lands in its last table.
    if table and name in top and not difflib.get_close_matches(name, here, 1, 0.8):
        return f"Move {name} above the first [table] heading."
    if name == "args" and "command" in here:
        return 'Put the arguments in command, as ["program", "argument"].'
    homes = [key for key in top if key not in _DEFINITIONS and name in _keys_at(model, (key,))]
    if model is Settings and homes and not table:
        return f"Move {name} under [{homes[0]}]."
    nearest = difflib.get_close_matches(name, here, 1, 0)
    return f"Did you mean {nearest[0]}?" if nearest else "Remove it."


def _keys_at(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    for part in location:
        if field := model.model_fields.get(str(part)):
            kinds = (field.annotation, *get_args(field.annotation))
            model = next((k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def read_settings_file(path: Path) -> dict[str, Any]:
    layer = read_toml(path) if os.path.lexists(path) else {}
    if isinstance(version := layer.get("version"), int) and version > FORMAT_VERSION:
        cause = f"{path} has format version {version}, newer than this CodeWave's {FORMAT_VERSION}."
        raise UsageError(cause, "Upgrade CodeWave.")
    validate(Settings, layer, path)
    return layer


def _merge(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(earlier)
    for key, value in later.items():
        if isinstance(value, Mapping) and isinstance(merged.get(key), Mapping):
            merged[key] = {**merged[key], **value} if key in _DEFINITIONS else _merge(merged[key], value)
        elif key in _ACCUMULATING and isinstance(value, list | tuple):
            merged[key] = [*merged.get(key, ()), *value]
        else:
            merged[key] = value
    return merged
