import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codewave.llm.choice import ModelChoice
from codewave.llm.model import _WIRES
from codewave.llm.request import Request, tidy
from codewave.records import Image, Reply, ToolCall, ToolResult, UserMessage
from tests.support.model_server import Received
from tests.support.model_wires import WIRES, history_fault

PICTURE = Image(media_type="image/png", base64="PIXELS")
texts = st.sampled_from(["", " \n", "words"])
images = st.sampled_from([(), (PICTURE,)])
ids = st.sampled_from(["a", "b", "functions.Bash:0", "x" * 90, ""])


@st.composite
def exchanges(draw):
    if draw(st.booleans()):
        return [UserMessage(text=draw(texts), images=draw(images))]
    names = st.sampled_from(["Bash", "", "no such.tool"])
    calls = tuple(ToolCall(id=call_id, name=draw(names)) for call_id in draw(st.lists(ids, max_size=3)))
    results = [ToolResult(call_id=call.id, text=draw(texts), images=draw(images)) for call in calls]
    return [Reply(text=draw(texts), calls=calls, model="other:model"), *results]


@settings(max_examples=80)
@given(st.lists(exchanges(), max_size=6), texts)
def test_any_history_is_valid_on_every_wire_and_loses_nothing(parts, system):
    messages = [message for part in parts for message in part]
    choice = ModelChoice("openai", "x", "http://127.0.0.1")
    for path, write, _ in _WIRES.values():
        body = write(Request(system, tidy(messages, choice.label)), choice)
        sent = Received("/v1" + path.removeprefix("/v1"), {}, body)
        assert history_fault(WIRES[sent.path], sent.turns) is None
        assert sent.said("user", "assistant", "tool").count("words") == sum(
            m.text == "words" for m in messages
        )
        assert json.dumps(body).count("PIXELS") == sum(len(getattr(m, "images", ())) for m in messages)
        for row in (row for row in sent.rows if row.role == "call"):
            assert re.fullmatch(r"[\w-]{1,40}", row.call_id)
            assert re.fullmatch(r"[\w-]+", json.loads(row.text)["name"])


async def test_the_turn_after_a_stop_is_accepted_and_keeps_the_prefix(model, client):
    history = [
        UserMessage(text="Read caf\udce9"),
        UserMessage(text="A notice"),
        Reply(calls=(ToolCall(id="odd.id:1", name="Read"),)),
        ToolResult(call_id="odd.id:1", text="", images=(PICTURE,)),
        Reply(calls=(ToolCall(id="odd.id:1", name="Bash"),)),
        ToolResult(call_id="odd.id:1", text="Stopped.", status="interrupted"),
    ]
    await client.ask(*history)
    await client.ask(*history, UserMessage(text="Never mind"))
    before, after = (request.rows for request in model.requests)
    assert before[1].text == "Read caf\ufffd\n\nA notice"
    assert after[: len(before)] == before
    assert after[-1].text == "Never mind"


@pytest.mark.parametrize(
    ("roles", "fault"),
    [
        ("user system", "not first"),
        ("user user", "straight after"),
        ("user call tool user", "straight after"),
        ("user call user", "no result"),
        ("user tool", "no call"),
        ("blank", "empty content"),
    ],
)
def test_the_scripted_server_refuses_what_strict_providers_refuse(roles, fault):
    special = {
        "call": {"role": "assistant", "tool_calls": [{"id": "1", "function": {"arguments": "{}"}}]},
        "blank": {"role": "user", "content": " "},
    }
    messages = [
        special.get(role, {"role": role, "content": "x", "tool_call_id": "1"}) for role in roles.split()
    ]
    sent = Received("/v1/chat/completions", {}, {"messages": messages})
    assert fault in history_fault(WIRES[sent.path], sent.turns)
