"""What becomes of an argument that a tool does not know: a refusal, or a note in the result."""

from collections.abc import Iterable, Iterator

from pydantic import BaseModel

from codewave.errors import ToolError

# These change nothing, so a call that is not quite what was meant does no harm.
_HARMLESS_TOOLS = {"Read", "Glob", "Grep", "WebFetch", "Skill", "TodoWrite", "TaskOutput", "ExitPlanMode"}
# Habits from other agents, without which a call does the same work. `cwd`, `append` or `isolation` are not.
_HARMLESS_ARGUMENTS = {"description", "explanation", "justification", "model", "dangerouslyDisableSandbox"}


def note_on_unknown(tool: str, arguments: BaseModel, known: Iterable[str]) -> str:
    """Empty where all are known. Raises where the call could do harm without one of them."""
    unknown = list(dict.fromkeys(_unknown(arguments)))
    if not unknown:
        return ""
    names = ", ".join(repr(name[:40]) for name in unknown[:10])
    if tool not in _HARMLESS_TOOLS and not _HARMLESS_ARGUMENTS.issuperset(unknown):
        raise ToolError(
            f"{tool} does not take {names}, so nothing was done.", f"It takes {', '.join(known)}."
        )
    return f"[{tool} does not take {names}, and ran without.]"


def _unknown(value: object) -> Iterator[str]:
    if isinstance(value, BaseModel):
        yield from value.model_extra or ()
        value = list(vars(value).values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _unknown(item)
