"""Chat Completions, as the many servers that are more or less compatible with it speak it."""

import json
import re
from collections.abc import Sequence

from codewave.llm.choice import ModelChoice
from codewave.llm.draft import CallDraft, Draft, Finish, Json, StreamError, openai_usage
from codewave.llm.request import Message, Request, data_url, join
from codewave.records import Reply, ToolResult, UserMessage

# Some servers refuse a user message straight after a tool result.
_BRIDGE = Reply(text="I have the tool results.")
# Gemini refuses an unsigned call, and has this value for calls that another model made.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_FINISHES: dict[Finish, str] = {
    "whole": r"stop|stop_sequence|end_turn|eos|eos_token|completed?|tool_calls?|tool_use|function_call",
    "cut": r"length|model_length|max_tokens|model_context_window_exceeded",
    "refused": r"content_filter.*|safety|sensitive|refusal|recitation|prohibited_content|blocklist|spii",
    "broken": r".*error|abort|insufficient_system_resource|function_call_filter.*|malformed_.*"
    r"|unexpected_tool_call",
}


def body(request: Request, choice: ModelChoice) -> Json:
    messages = [_message(message, choice) for message in _bridged(request.messages)]
    if choice.provider == "deepseek" or any("reasoning_content" in message for message in messages):
        # Servers that want reasoning back want the field on every assistant message.
        messages = [{"reasoning_content": ""} | m if m["role"] == "assistant" else m for m in messages]
    if request.system.strip():
        messages.insert(0, {"role": "system", "content": request.system})
    sent: Json = {"messages": messages, "stream_options": {"include_usage": True}}
    if request.tools:
        functions = (
            {"name": t.name, "description": t.description, "parameters": t.schema} for t in request.tools
        )
        sent["tools"] = [{"type": "function", "function": function} for function in functions]
    if choice.max_output_tokens:
        # OpenAI's reasoning models refuse the older name, and many other servers know no other.
        sent["max_completion_tokens" if choice.is_openai else "max_tokens"] = choice.max_output_tokens
    if request.cache_key and choice.is_openai:
        sent["prompt_cache_key"] = request.cache_key
    if choice.effort and choice.provider == "openrouter":
        sent["reasoning"] = {"effort": choice.effort}
    elif choice.effort:
        sent["reasoning_effort"] = choice.effort
    if choice.label.startswith(("openrouter:anthropic/", "openrouter:~anthropic/")):
        sent["cache_control"] = {"type": "ephemeral"}
    return sent


def _bridged(messages: Sequence[Message]) -> list[Message]:
    """A tool message holds only text, so the images of results follow them in a user message."""
    bridged: list[Message] = []
    shown: UserMessage | None = None
    for message in messages:
        if isinstance(message, ToolResult):
            if message.images:
                caption = UserMessage(text=f"The image from call {message.call_id}:", images=message.images)
                shown = join(shown, caption) if shown else caption
        elif isinstance(message, UserMessage):
            if bridged and isinstance(bridged[-1], ToolResult):
                bridged.append(_BRIDGE)
            message, shown = join(shown, message) if shown else message, None
        elif shown:
            bridged += [_BRIDGE, shown]
            shown = None
        bridged.append(message)
    return [*bridged, _BRIDGE, shown] if shown else bridged


def _message(message: Message, choice: ModelChoice) -> Json:
    if isinstance(message, ToolResult):
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    if isinstance(message, Reply):
        return _assistant(message, choice)
    images = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in message.images]
    content = [{"type": "text", "text": message.text}, *images] if images else message.text
    return {"role": "user", "content": content}


def _assistant(reply: Reply, choice: ModelChoice) -> Json:
    data = reply.provider_data
    sent: Json = {"role": "assistant", "content": reply.text if reply.text.strip() else None}
    if "reasoning_details" in data:
        sent["reasoning_details"] = data["reasoning_details"]
    elif "reasoning_field" in data:
        sent[data["reasoning_field"]] = reply.reasoning
    signatures = data.get("signatures") or ({"0": _UNSIGNED} if choice.provider == "google" else {})
    for index, call in enumerate(reply.calls):
        function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
        signature = {"extra_content": signatures[str(index)]} if str(index) in signatures else {}
        sent.setdefault("tool_calls", []).append(
            {"id": call.id, "type": "function", "function": function} | signature
        )
    return sent


class Reader(Draft):
    def __init__(self) -> None:
        super().__init__()
        self._data: Json = {}
        self._by_index: dict[int | None, CallDraft] = {}
        self._by_id: dict[tuple[int | None, str], CallDraft] = {}

    def read(self, event: Json) -> None:
        if usage := event.get("usage"):
            self.usage = openai_usage(usage, "prompt_tokens", "completion_tokens")
        for choice in event.get("choices") or ():
            # A server that cannot stream sends a whole message. Some that can repeat it at the end.
            unstreamed = "delta" not in choice and not self.calls and not str(self.text)
            self._read_delta(choice.get("message" if unstreamed else "delta") or {})
            if (reason := str(choice.get("finish_reason") or "null")).lower() != "null":
                if choice.get("error"):
                    raise StreamError(choice)
                self._stop(reason)

    def provider_data(self) -> Json:
        return self._data

    def _stop(self, reason: str) -> None:
        # A gateway may close every stream with a "stop" of its own, whatever the model said before.
        if self.finish in (None, "whole"):
            known = (finish for finish, words in _FINISHES.items() if re.fullmatch(words, reason.lower()))
            self.finish, self.reason = next(known, "unknown"), reason

    def _read_delta(self, delta: Json) -> None:
        for name in ("reasoning_content", "reasoning"):
            if delta.get(name) and isinstance(delta[name], str):
                self._data["reasoning_field"] = name
                self.add_reasoning(delta[name])
                break
        content = delta.get("content") or delta.get("refusal")
        self.add_text(
            "".join(part.get("text", "") for part in content) if isinstance(content, list) else content
        )
        for detail in delta.get("reasoning_details") or ():
            self._read_detail(detail)
        for piece in delta.get("tool_calls") or ():
            self._read_call(piece)

    def _read_detail(self, detail: Json) -> None:
        """OpenRouter streams a signed block in pieces, and wants it back whole."""
        details = self._data.setdefault("reasoning_details", [])
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        if key and details and all(details[-1].get(name) == detail.get(name) for name in ("type", "index")):
            whole = (details[-1].get(key) or "") + (detail.get(key) or "")
            details[-1] |= {name: value for name, value in detail.items() if value} | {key: whole}
        else:
            details.append(detail)

    def _read_call(self, piece: Json) -> None:
        function = piece.get("function") or {}
        index, call_id = piece.get("index"), str(piece.get("id") or "")
        name, arguments = str(function.get("name") or ""), function.get("arguments")
        call = self._by_id.get((index, call_id)) or self._by_index.get(index)
        same_place = index is not None and call is not None and call_id in ("", call.id)
        if call and same_place and not call.pieces and name not in ("", call.name):
            call.name += name  # The name, too, may come in pieces.
        elif call is None or (name and call.name and (name != call.name or call_id not in ("", call.id))):
            call = self._begin(call_id, name)
        elif arguments == "{}" and not name and _is_whole(call):
            arguments = None  # Some servers close each call with it.
        elif _starts_object(arguments) and _is_whole(call):
            # With no new id, a second object is the same call sent again, or else another call.
            if (call_id and call.pieces and "".join(call.pieces) == arguments) or not call.parse():
                call.pieces.clear()
            else:
                call = self._begin(call_id, call.name)
        call.id, call.name = call.id or call_id, call.name or name
        call.add(arguments)
        self._by_index[index] = call
        if call_id:
            self._by_id[index, call_id] = call
        if signature := piece.get("extra_content"):
            position = next(place for place, known in enumerate(self.calls) if known is call)
            self._data.setdefault("signatures", {})[str(position)] = signature

    def _begin(self, call_id: str, name: str) -> CallDraft:
        self.calls.append(CallDraft(call_id, name))
        return self.calls[-1]


def _starts_object(arguments: object) -> bool:
    return isinstance(arguments, dict) or (isinstance(arguments, str) and arguments.startswith("{"))


def _is_whole(call: CallDraft) -> bool:
    if not call.pieces or not call.pieces[-1].rstrip().endswith("}"):
        return False
    try:
        call.parse()
    except (ValueError, RecursionError):
        return False
    return True
