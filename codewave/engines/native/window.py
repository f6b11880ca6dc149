"""How full a model's window is, and whether its server drops what does not fit without saying so."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from codewave.errors import ContextTooLong, ModelError
from codewave.events import Listener
from codewave.llm.model import Model, Spent
from codewave.llm.request import Message, Request
from codewave.records import Compacted, Record, Reply, SubagentUsage, Usage, UserMessage

BYTES_PER_TOKEN = 4

_IMAGE_TOKENS = 1600
# No server cuts a prompt to less than this, so a lower count says nothing about a window.
_LEAST_CUT = 1000
_TELLING_GROWTH = 1000
# Text that packs well has fewer tokens than we estimate, but not this few.
_LEAST_GROWTH_SHARE = 1 / 8
_LEAST_WHOLE_SHARE = 0.8


class _Step(NamedTuple):
    """A request's tokens as its server counted them, and our estimate of what was new in it."""

    counted: int
    added: int


async def reply_to_whole(
    model: Model, request: Request, records: Sequence[Record], listener: Listener, spent: Spent
) -> Reply:
    """Raises rather than give a reply from a model that saw only part of the request."""
    served = await model.limits.require_room(prefix_tokens(request))
    if served.cuts_in_silence and served.window and tokens_in(request, records) > served.window:
        cause = f"The conversation is too long for the {served.window:,} tokens of {model.choice.label}."
        raise ContextTooLong(cause, await model.limits.remedy(served.window))
    reply = await model.reply(request, listener, spent)
    steps = list(_steps(request, records, reply)) if model.choice.is_local else []
    if not _has_stopped_growing(steps):
        return reply
    sent, counted = prefix_tokens(request) + _text_tokens(request.messages), reply.usage.input_tokens
    # Counts also fall where a server leaves out earlier reasoning, but never far below the text itself.
    lacks_text = counted < sent * _LEAST_WHOLE_SHARE or _stays_at_a_window(steps[0], steps[1])
    if not lacks_text or (served.window and served.window > 2 * sent):
        return reply
    await spent(SubagentUsage(model=reply.model, usage=reply.usage))
    cause = (
        f"{model.choice.host} is cutting the conversation: its count of tokens has stopped growing,"
        f" at {counted:,}. The model saw only part of it."
    )
    raise ModelError(cause, await model.limits.remedy(sent))


def prefix_tokens(request: Request) -> int:
    return (len(request.system) + len(str(request.tools))) // BYTES_PER_TOKEN


def tokens_in(request: Request, records: Sequence[Record]) -> int:
    """The server's last count since any compaction, plus an estimate of what came after it."""
    counted = next(
        (r for r in reversed(records) if isinstance(r, Compacted | Reply) and r.usage.input_tokens), None
    )
    added = 0
    for message in reversed(request.messages):
        if isinstance(counted, Reply) and message is counted:
            return counted.usage.input_tokens + counted.usage.output_tokens + added
        added += estimate([message])
    return added + prefix_tokens(request)


def estimate(messages: Sequence[Message]) -> int:
    images = sum(len(message.images) for message in messages if not isinstance(message, Reply))
    return _text_tokens(messages) + images * _IMAGE_TOKENS


def as_text(message: Message) -> str:
    if isinstance(message, Reply):
        calls = (
            f"Call {call.name}: {json.dumps(call.arguments, ensure_ascii=False)}" for call in message.calls
        )
        return "\n".join([f"Agent: {message.text}", *calls])
    return f"{'User' if isinstance(message, UserMessage) else 'Result'}: {message.text}"


def _text_tokens(messages: Iterable[Message]) -> int:
    return sum(len(as_text(message).encode(errors="replace")) // BYTES_PER_TOKEN for message in messages)


def _steps(request: Request, records: Sequence[Record], reply: Reply) -> Iterator[_Step]:
    """This model's latest requests, newest first, as far back as a verdict needs and no compaction lies."""
    earlier = (r for r in reversed(records) if isinstance(r, Compacted | Reply) and r.model)
    usage, added, grown, replies = reply.usage, 0, 0, 0
    for message in reversed(request.messages):
        added += _text_tokens([message])
        if not (isinstance(message, Reply) and message.model):  # An interrupted reply has no count.
            continue
        if message is not next(earlier, None) or message.model != reply.model:
            break
        yield _Step(_counted(usage), added)
        usage, added, grown, replies = message.usage, 0, grown + added, replies + 1
        if replies > 1 and grown >= _TELLING_GROWTH:
            break
    yield _Step(_counted(usage), 0)


def _counted(usage: Usage) -> int:
    """Nothing, from a server that plainly leaves its cached tokens out."""
    return 0 if usage.cache_read_tokens > usage.input_tokens else usage.input_tokens


def _has_stopped_growing(steps: Sequence[_Step]) -> bool:
    """One low count may be chance, so it takes two, unless the count stands still."""
    grown = 0
    for place, (step, before) in enumerate(itertools.pairwise(steps)):
        if min(step.counted, before.counted) < _LEAST_CUT or _may_count_only_news(step, before):
            return False
        grown += step.added
        lags = steps[0].counted - before.counted < grown * _LEAST_GROWTH_SHARE
        if lags and grown >= _TELLING_GROWTH and (place or _stands_still(step, before)):
            return True
    return False


def _may_count_only_news(step: _Step, before: _Step) -> bool:
    """Some servers count only what their cache lacked. Their count moves with the size of the news."""
    has_other_size = abs(step.added - before.added) > step.added / 4
    if _stays_at_a_window(step, before) or (has_other_size and _stands_still(step, before)):
        return False
    return step.added / 2 <= step.counted <= step.added * 2


def _stands_still(step: _Step, before: _Step) -> bool:
    return abs(step.counted - before.counted) <= step.counted * 0.03


def _stays_at_a_window(step: _Step, before: _Step) -> bool:
    """Windows have round sizes, of which a server may keep a few tokens for itself."""
    return step.counted == before.counted and -step.counted % 1024 <= 8
