"""The server's side of each wire: how it reads a history, and how it streams a reply."""

import itertools
import json
from typing import NamedTuple

# Comes before each chunk of a reply and before its end: the places where a stream can be held.
BOUNDARY = object()
_numbers = itertools.count(1)


class Row(NamedTuple):
    """One part of a history. `role` is system, user, assistant, call or tool."""

    role: str
    text: str
    call_id: str | None = None


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content or () if "text" in part)


def _is_empty(content):
    if isinstance(content, str):
        return not content.strip()
    return not content or any(not part["text"].strip() for part in content if "text" in part)


def _arguments(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


class Chat:
    refused_neighbours = (("user", "user"), ("tool", "user"), ("assistant", "assistant"))

    @staticmethod
    def turns(body):
        """Yields each message's role, whether it lacks content, and its rows."""
        for message in body["messages"]:
            role, content, calls = message["role"], message.get("content"), message.get("tool_calls", ())
            rows = [Row(role, _text(content), message.get("tool_call_id"))] if content else []
            for call in calls:
                json.loads(call["function"]["arguments"])
                rows.append(Row("call", json.dumps(call["function"]), call["id"]))
            yield role, _is_empty(content) and not calls, rows

    @staticmethod
    def events(reply, usage):
        def chunk(delta, finish=None):
            return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        yield chunk({"role": "assistant", "content": ""})
        if reply.reasoning:
            yield chunk({"reasoning_content": reply.reasoning})
        for text in reply.chunks:
            yield BOUNDARY
            yield chunk({"content": text})
        for index, (name, arguments) in enumerate(reply.calls):
            yield BOUNDARY
            head = {"index": index, "id": f"call_{next(_numbers)}", "type": "function"}
            yield chunk({"tool_calls": [{**head, "function": {"name": name, "arguments": ""}}]})
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": _arguments(arguments)}}]})
        yield BOUNDARY
        yield chunk({}, "length" if reply.truncated else "tool_calls" if reply.calls else "stop")
        yield {"choices": [], "usage": {"prompt_tokens": usage[0], "completion_tokens": usage[1]}}
        yield "[DONE]"


class Messages:
    refused_neighbours = (("user", "user"), ("assistant", "assistant"))

    @staticmethod
    def turns(body):
        if "system" in body:
            yield "system", _is_empty(body["system"]), [Row("system", _text(body["system"]))]
        for message in body["messages"]:
            role, content = message["role"], message["content"]
            rows, empty = [], _is_empty(content)
            for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
                if block["type"] == "text":
                    rows.append(Row(role, block["text"]))
                elif block["type"] == "tool_use":
                    rows.append(Row("call", json.dumps(block), block["id"]))
                elif block["type"] == "tool_result":
                    rows.append(Row("tool", _text(block["content"]), block["tool_use_id"]))
                    empty = empty or _is_empty(block["content"])
            yield role, empty, rows

    @staticmethod
    def events(reply, usage):
        indexes = itertools.count()

        def block(start, deltas, holdable=True):
            index = next(indexes)
            yield {"type": "content_block_start", "index": index, "content_block": start}
            for delta in deltas:
                if holdable:
                    yield BOUNDARY
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}

        yield {"type": "message_start", "message": {"usage": {"input_tokens": usage[0], "output_tokens": 1}}}
        if reply.reasoning:
            thought = {"type": "thinking_delta", "thinking": reply.reasoning}
            signature = {"type": "signature_delta", "signature": "sealed"}
            yield from block({"type": "thinking", "thinking": ""}, [thought, signature], holdable=False)
        if reply.chunks:
            deltas = ({"type": "text_delta", "text": text} for text in reply.chunks)
            yield from block({"type": "text", "text": ""}, deltas)
        for name, arguments in reply.calls:
            start = {"type": "tool_use", "id": f"toolu_{next(_numbers)}", "name": name, "input": {}}
            yield from block(start, [{"type": "input_json_delta", "partial_json": _arguments(arguments)}])
        yield BOUNDARY
        stop = "max_tokens" if reply.truncated else "tool_use" if reply.calls else "end_turn"
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": usage[1]}}
        yield {"type": "message_stop"}


class Responses:
    refused_neighbours = (("user", "user"),)

    @staticmethod
    def turns(body):
        if "instructions" in body:
            yield "system", _is_empty(body["instructions"]), [Row("system", body["instructions"])]
        for item in body["input"]:
            if item.get("type") == "function_call":
                json.loads(item["arguments"])
                yield "call", False, [Row("call", json.dumps(item), item["call_id"])]
            elif item.get("type") == "function_call_output":
                yield "tool", _is_empty(item["output"]), [Row("tool", _text(item["output"]), item["call_id"])]
            elif "role" in item:
                yield item["role"], _is_empty(item["content"]), [Row(item["role"], _text(item["content"]))]

    @staticmethod
    def events(reply, usage):
        output = []

        def done(item):
            output.append({"id": f"item_{next(_numbers)}", **item})
            return {"type": "response.output_item.done", "output_index": len(output) - 1, "item": output[-1]}

        yield {"type": "response.created", "response": {"status": "in_progress", "output": []}}
        if reply.reasoning:
            yield {"type": "response.reasoning_summary_text.delta", "delta": reply.reasoning}
            summary = [{"type": "summary_text", "text": reply.reasoning}]
            yield done({"type": "reasoning", "summary": summary, "encrypted_content": "sealed"})
        for text in reply.chunks:
            yield BOUNDARY
            yield {"type": "response.output_text.delta", "delta": text}
        if reply.chunks:
            content = [{"type": "output_text", "text": "".join(reply.chunks)}]
            yield done({"type": "message", "role": "assistant", "content": content})
        for name, arguments in reply.calls:
            yield BOUNDARY
            head = {"type": "function_call", "call_id": f"call_{next(_numbers)}", "name": name}
            yield done({**head, "arguments": _arguments(arguments)})
        yield BOUNDARY
        status = "incomplete" if reply.truncated else "completed"
        response = {
            "status": status,
            "output": output,
            "incomplete_details": {"reason": "max_output_tokens"} if reply.truncated else None,
            "usage": {"input_tokens": usage[0], "output_tokens": usage[1]},
        }
        yield {"type": f"response.{status}", "response": response}


WIRES = {"/v1/chat/completions": Chat, "/v1/messages": Messages, "/v1/responses": Responses}


def history_fault(wire, turns):
    """Why a strict provider would refuse this history, if it would."""
    roles = [role for role, _, _ in turns]
    if "system" in roles[1:]:
        return "a system message is not first"
    spoken = [role for role in roles if role != "system"]
    if spoken[:1] != ["user"] or spoken[-1] == "assistant":
        return "the history must begin with a user message and not end with an assistant message"
    if empty := [role for role, is_empty, _ in turns if is_empty]:
        return f"a message from {empty[0]} has empty content"
    for pair in itertools.pairwise(roles):
        if pair in wire.refused_neighbours:
            return f"a message from {pair[1]} comes straight after one from {pair[0]}"
    waiting, seen = set(), set()
    for row in (row for _, _, rows in turns for row in rows):
        if row.role == "call":
            if row.call_id in seen:
                return f"two calls have the id {row.call_id}"
            seen.add(row.call_id)
            waiting.add(row.call_id)
        elif row.role == "tool":
            if row.call_id not in waiting:
                return f"the result {row.call_id} has no call"
            waiting.remove(row.call_id)
        elif waiting:
            break
    return f"the calls {sorted(waiting)} have no result" if waiting else None
