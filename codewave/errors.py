"""Failures that a person or a model is meant to read."""

from typing import ClassVar, Literal

Grant = Literal["git", "languages"]
# The failures that a front end may treat in a way of its own.
Fault = Literal["refusal", "output_limit", "key"]

NO_MODEL = (
    "No model is set.",
    "Set CODEWAVE_MODEL or --model to provider:name, such as anthropic:claude-sonnet-5-6"
    " or openai:gpt-6.2-sol.",
)


class CodeWaveError(Exception):
    """Names a cause and, where there is one, the remedy."""

    exit_code = 1
    fault: ClassVar[Fault | None] = None

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = cause
        self.remedy = remedy


class UsageError(CodeWaveError):
    """A flag, a setting or a file that a person wrote is wrong."""

    exit_code = 2


class KeyMissing(UsageError):
    fault = "key"


class NeedsTrust(UsageError):
    """It would run the project's code. A front end can ask the person for the `grant`, and try again."""

    grant: ClassVar[Grant]


class GitNeedsTrust(NeedsTrust):
    grant = "git"


class LanguagesNeedTrust(NeedsTrust):
    grant = "languages"


class SessionError(CodeWaveError):
    """A session cannot be opened."""


class ModelError(CodeWaveError):
    """The model gave no usable reply."""


class ReplyRefused(ModelError):
    """The model, or its safety filter, declined to answer."""

    fault = "refusal"


class OutputLimitReached(ModelError):
    """The reply was cut before it said anything."""

    fault = "output_limit"


class KeyRefused(ModelError):
    """The server wants a key, or another one."""

    fault = "key"


class ContextTooLong(ModelError):
    """The conversation no longer fits the model's window."""


class LimitReached(CodeWaveError):
    """A limit on turns or cost forbids another model request."""


class ToolError(CodeWaveError):
    """A tool call failed. The text becomes the call's error result."""


class FileError(CodeWaveError):
    """A file cannot be read or changed as asked."""


class TaskError(CodeWaveError):
    """A task does not exist, or cannot do what was asked of it."""


class AgentTerminating(CodeWaveError):
    """The agent is still stopping a cancelled turn."""

    def __init__(self) -> None:
        super().__init__("The agent is stopping a cancelled turn.", "Await when_idle(), then send again.")


class AgentDisposed(CodeWaveError):
    """The agent's owner has ended it."""

    def __init__(self) -> None:
        super().__init__("The agent has been disposed.", "Create another with workspace.create_agent().")


class Denied(ToolError):
    """A rule, the mode or the person refused a call."""
