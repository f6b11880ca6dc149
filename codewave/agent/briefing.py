"""What a model is told beside the conversation: once in its system prompt, and after that in messages.

Providers cache a request's start, and some bind a model's thinking to it. So the system prompt is stored
with the session's first request and never changes.
"""

import hashlib
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence

from codewave.agent.session import Session
from codewave.agent.turn import Turn
from codewave.base.values import dataclass
from codewave.records import Context, Prefix, Record

# Gives texts by topic, before each request. A topic that is left out stands; an empty text withdraws it.
Source = Callable[[Sequence[Record]], Awaitable[Mapping[str, str]]]


def fixed(texts: Mapping[str, str]) -> Source:
    async def give(_history: Sequence[Record]) -> Mapping[str, str]:
        return texts

    return give


@dataclass(frozen=True)
class Briefing:
    """`opening` is asked for the first request alone. What is `passing` never joins the system prompt."""

    session: Session
    role: str
    opening: Sequence[Source]
    sources: Sequence[Source]
    passing: Sequence[Source]

    @property
    def system(self) -> str:
        return self.session.prefix.system if self.session.prefix else self.role

    async def update(self, turn: Turn, in_view: Callable[[Sequence[Record]], Collection[int]]) -> None:
        """Records what is new, has changed, or was lost to a compaction or a rewind."""
        texts = await _gathered(self.sources, turn.history)
        if (prefix := self.session.prefix) is None:
            parts = [self.role, *texts.values(), *(await _gathered(self.opening, turn.history)).values()]
            versions = {topic: _version(text) for topic, text in texts.items()}
            prefix = Prefix(system="\n\n".join(filter(None, parts)), versions=versions)
            self.session.fix_prefix(prefix)
        texts |= await _gathered(self.passing, turn.history)
        told = {
            r.topic: (at, r.version)
            for at, r in enumerate(turn.history)
            if isinstance(r, Context) and r.topic
        }
        visible = set(in_view(turn.history)) if told else set()
        for topic, text in texts.items():
            version, first = _version(text), prefix.versions.get(topic, "")
            place, last = told.get(topic, (None, first))
            if version != last or (version != first and place not in visible):
                news = _news(topic, text, replaces=bool(first or (last and version != last)))
                turn.record_context(Context(text=news, topic=topic, version=version))


async def _gathered(sources: Sequence[Source], history: Sequence[Record]) -> dict[str, str]:
    return {topic: text for source in sources for topic, text in (await source(history)).items()}


def _version(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16] if text else ""


def _news(topic: str, text: str, replaces: bool) -> str:
    if not text:
        return f"[From CodeWave: what you were told of {topic} no longer holds.]"
    return f"[From CodeWave{f', in place of what you were told of {topic}' * replaces}:]\n{text}"
