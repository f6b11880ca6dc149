"""What a server offers, in terms that need no SDK."""

from codewave.base.values import dataclass
from codewave.llm.request import ToolSpec


@dataclass(frozen=True)
class Prompt:
    """`required` names some of the `arguments`."""

    name: str
    description: str
    arguments: tuple[str, ...]
    required: tuple[str, ...]


@dataclass(frozen=True)
class Offer:
    tools: tuple[ToolSpec, ...] = ()
    prompts: tuple[Prompt, ...] = ()
    instructions: str = ""
