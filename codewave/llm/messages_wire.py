"""Anthropic Messages."""

from codewave.base.patterns import lazy_pattern
from codewave.llm.choice import ModelChoice
from codewave.llm.draft import CallDraft, Draft, Finish, Json
from codewave.llm.limits import expected_output_limit
from codewave.llm.request import Request, in_order
from codewave.records import Reply, ToolCall, ToolResult, Usage, UserMessage

_CACHE_POINT = {"cache_control": {"type": "ephemeral"}}
# Models before 4.6 take a budget of thinking tokens instead of an effort.
_TAKES_BUDGET = lazy_pattern(r"claude-(3|[a-z]+-4-([015]\b|20))")
_BUDGETS = {"low": 2_000, "medium": 8_000, "high": 16_000, "xhigh": 24_000, "max": 24_000}
_LEAST_BUDGET = 1024
_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("end_turn", "tool_use", "stop_sequence"), "whole"),
    "schema_enforcement_failed": "broken",
    "max_tokens": "cut",
    "model_context_window_exceeded": "cut",
    "refusal": "refused",
}


def body(request: Request, choice: ModelChoice) -> Json:
    messages: list[Json] = []
    for message in request.messages:
        if isinstance(message, Reply):
            messages.append({"role": "assistant", "content": in_order(message, _text, _call, _is_foreign)})
            continue
        if not messages or messages[-1]["role"] != "user":
            messages.append({"role": "user", "content": []})
        messages[-1]["content"] += (
            [_result(message)] if isinstance(message, ToolResult) else _content(message)
        )
    # The last point writes this request to the cache; the one before is where the previous request ended.
    for turn in [turn for turn in messages if turn["role"] == "user"][-2:]:
        turn["content"][-1] |= _CACHE_POINT

    limit = choice.max_output_tokens or expected_output_limit(choice.name)
    sent: Json = {"messages": messages, "max_tokens": limit} | _thinking(choice, limit)
    if request.system.strip():
        sent["system"] = [_text(request.system) | _CACHE_POINT]
    if request.tools:
        sent["tools"] = [
            {"name": t.name, "description": t.description, "input_schema": t.schema} for t in request.tools
        ]
    return sent


def _thinking(choice: ModelChoice, limit: int) -> Json:
    if not choice.effort:
        return {}
    if not _TAKES_BUDGET.search(choice.name):
        return {
            "thinking": {"type": "adaptive", "display": "summarized"},
            "output_config": {"effort": choice.effort},
        }
    budget = min(_BUDGETS[choice.effort], limit * 3 // 4)
    return {"thinking": {"type": "enabled", "budget_tokens": budget}} if budget >= _LEAST_BUDGET else {}


def _is_foreign(part: Json) -> bool:
    return "phase" in part or part.get("sealed", {}).get("type") == "reasoning"


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _call(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}


def _content(message: UserMessage | ToolResult) -> list[Json]:
    sources = (
        {"type": "base64", "media_type": image.media_type, "data": image.base64} for image in message.images
    )
    return [_text(message.text), *({"type": "image", "source": source} for source in sources)]


def _result(result: ToolResult) -> Json:
    content = _content(result) if result.images else result.text
    return {
        "type": "tool_result",
        "tool_use_id": result.call_id,
        "content": content,
        "is_error": result.is_error,
    }


class Reader(Draft):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, tuple[Json, list[str]]] = {}
        self._counts: Json = {}

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._read_delta(*self._blocks[event["index"]], event["delta"])
            case "content_block_start":
                self._start(event["index"], event["content_block"])
            case "message_start":
                self._count(event["message"].get("usage") or {})
            case "message_delta":
                self._count(event.get("usage") or {})
                if reason := event["delta"].get("stop_reason"):
                    self._stop(reason)
            case "message_stop":
                self.ended = True

    def provider_data(self) -> Json:
        layout: list[Json] = []
        for block, pieces in self._blocks.values():
            if block["type"] == "text":
                layout.append({"text": "".join(pieces)})
            elif block["type"] == "tool_use":
                layout.append({"call": sum("call" in part for part in layout)})
            elif block["type"] == "thinking":
                layout.append({"sealed": {"signature": ""} | block | {"thinking": "".join(pieces)}})
            elif block["type"] == "redacted_thinking":
                layout.append({"sealed": block})
        return {"layout": layout} if any("sealed" in part for part in layout) else {}

    def _start(self, index: int, block: Json) -> None:
        pieces: list[str] = []
        self._blocks[index] = block, pieces
        if block["type"] == "tool_use":
            self.calls.append(CallDraft(str(block.get("id") or ""), str(block.get("name") or ""), pieces))
        else:
            self._read_delta(block, pieces, {name: block.get(name) for name in ("text", "thinking")})

    def _read_delta(self, block: Json, pieces: list[str], delta: Json) -> None:
        self.add_text(delta.get("text"))
        self.add_reasoning(delta.get("thinking"))
        if piece := delta.get("text") or delta.get("thinking") or delta.get("partial_json"):
            pieces.append(str(piece))
        if signature := delta.get("signature"):
            block["signature"] = signature

    def _stop(self, reason: str) -> None:
        self.finish, self.reason = _FINISHES.get(reason, "unknown"), str(reason)
        blocks = (block for block, _ in self._blocks.values() if block["type"] == "tool_use")
        for call, block in zip(self.calls, blocks, strict=True):
            if not call.pieces:
                call.add(block.get("input"))

    def _count(self, usage: Json) -> None:
        """Later counts replace earlier ones. Anthropic's `input_tokens` leaves out the cached tokens."""
        self._counts |= {name: count for name, count in usage.items() if count is not None}
        read = self._counts.get("cache_read_input_tokens", 0)
        written = self._counts.get("cache_creation_input_tokens", 0)
        self.usage = Usage(
            input_tokens=self._counts.get("input_tokens", 0) + read + written,
            output_tokens=self._counts.get("output_tokens", 0),
            cache_read_tokens=read,
            cache_write_tokens=written,
        )
