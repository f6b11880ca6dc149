"""OpenAI Responses, with nothing stored on the server."""

import json

from codewave.llm.choice import ModelChoice
from codewave.llm.draft import CallDraft, Draft, Json, StreamError, openai_usage
from codewave.llm.request import Request, data_url, in_order
from codewave.records import Reply, ToolCall, ToolResult, UserMessage

# These have no reasoning, and refuse a request that asks for it.
_WITHOUT_REASONING = ("gpt-3", "gpt-4", "chatgpt-")


def body(request: Request, choice: ModelChoice) -> Json:
    items: list[Json] = []
    for message in request.messages:
        if isinstance(message, Reply):
            items += in_order(message, _text, _call, _is_foreign)
        elif isinstance(message, ToolResult):
            output = _content(message) if message.images else message.text
            items.append({"type": "function_call_output", "call_id": message.call_id, "output": output})
        else:
            items.append({"type": "message", "role": "user", "content": _content(message)})

    sent: Json = {"input": items, "store": False}
    if request.system.strip():
        sent["instructions"] = request.system
    if request.tools:
        # A strict schema, which is this wire's default, would make every parameter required.
        loose = {"type": "function", "strict": False}
        sent["tools"] = [
            loose | {"name": t.name, "description": t.description, "parameters": t.schema}
            for t in request.tools
        ]
    if request.cache_key:
        sent["prompt_cache_key"] = request.cache_key
    if choice.max_output_tokens:
        sent["max_output_tokens"] = choice.max_output_tokens
    if not choice.name.startswith(_WITHOUT_REASONING):
        sent["include"] = ["reasoning.encrypted_content"]
        if choice.effort:
            sent["reasoning"] = {"effort": choice.effort, "summary": "auto"}
    return sent


def _is_foreign(part: Json) -> bool:
    return "sealed" in part and part["sealed"].get("type") != "reasoning"


def _text(text: str) -> Json:
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


def _call(call: ToolCall) -> Json:
    arguments = json.dumps(call.arguments, ensure_ascii=False)
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}


def _content(message: UserMessage | ToolResult) -> list[Json]:
    images = (
        {"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in message.images
    )
    return [{"type": "input_text", "text": message.text}, *images]


class Reader(Draft):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[Json] = []
        self._layout: list[Json] = []

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self.add_text(event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self.add_reasoning(event["delta"])
            case "response.reasoning_summary_part.added" if str(self.reasoning):
                self.add_reasoning("\n\n")
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete":
                self._end(event["response"], event["type"] == "response.completed")
            case "response.failed":
                self._count(event["response"])
                raise StreamError(event["response"].get("error") or {"message": "the response failed"})

    def provider_data(self) -> Json:
        needed = any("sealed" in part or "phase" in part for part in self._layout)
        return {"layout": self._layout} if needed else {}

    def _end(self, response: Json, completed: bool) -> None:
        for item in response.get("output") or self._items:
            self._read_item(item)
        if not str(self.text):
            self.add_text("".join(part.get("text", "") for part in self._layout))
        self._count(response)
        self.reason = str((response.get("incomplete_details") or {}).get("reason") or "")
        self.finish = "whole" if completed else "refused" if self.reason == "content_filter" else "cut"
        self.ended = True

    def _count(self, response: Json) -> None:
        self.usage = openai_usage(response.get("usage") or {}, "input_tokens", "output_tokens")

    def _read_item(self, item: Json) -> None:
        if item["type"] == "function_call":
            self._layout.append({"call": len(self.calls)})
            self.calls.append(CallDraft(str(item.get("call_id") or ""), str(item.get("name") or "")))
            self.calls[-1].add(item.get("arguments"))
        elif item["type"] == "message":
            text = "".join(part.get("text") or part.get("refusal") or "" for part in item["content"])
            self._layout.append({"text": text} | ({"phase": item["phase"]} if item.get("phase") else {}))
        elif item["type"] == "reasoning" and (item.get("encrypted_content") or item.get("content")):
            # An id would make the server look for an item that it did not store.
            kept = ("type", "summary", "content", "encrypted_content")
            self._layout.append({"sealed": {name: item[name] for name in kept if item.get(name) is not None}})
