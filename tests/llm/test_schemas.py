import copy
import json

import pytest
from jsonschema import Draft202012Validator

from codewave.errors import ModelError
from codewave.llm.request import ToolSpec
from codewave.records import ToolResult, UserMessage
from tests.support.model_server import calls, fail

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def tool(name="mcp__a__find", required=(), **properties):
    return ToolSpec(name, "Finds.", {"type": "object", "properties": properties, "required": list(required)})


def sent_schema(request):
    sent = request.body["tools"][-1]
    return sent.get("input_schema") or sent.get("function", sent)["parameters"]


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "array", "items": [TEXT, NUMBER], "additionalItems": False}, ["a", 1], ["a", 1, 2]),
        (
            {"type": "array", "items": [TEXT], "additionalItems": {"$ref": "#/properties/x/items/0"}},
            ["a", "b"],
            ["a", 1],
        ),
        ({"anyOf": [{"type": ["array", "null"], "items": [NUMBER]}]}, [1, "a"], ["a"]),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True, "description": None}, 1, 0),
        ({"properties": {"items": TEXT | {"required": True}}}, {"items": "a"}, {}),
        ({"allOf": TEXT}, "a", 1),
    ],
)
async def test_an_older_or_faulty_schema_is_sent_valid_and_means_the_same(model, client, schema, good, bad):
    offered = tool(x=copy.deepcopy(schema))
    await client.ask(tools=[offered])
    Draft202012Validator.check_schema(sent := sent_schema(model.requests[0]))
    assert [Draft202012Validator(sent).is_valid({"x": value}) for value in (good, bad)] == [True, False]
    assert offered == tool(x=schema)


async def test_values_that_look_like_schemas_are_left_alone(model, connect):
    schema = {"default": {"items": [1], "required": True}, "const": None, "enum": [{"type": "array"}]}
    await connect().ask(tools=[tool(x=schema)])
    assert sent_schema(model.requests[0])["properties"]["x"] == schema


@pytest.mark.parametrize(("wire", "spec"), [("messages", None), ("chat", "openrouter:anthropic/claude-x")])
async def test_claude_gets_a_key_that_it_refuses_under_another_name(model, connect, wire, spec):
    tools = [tool(required=["$filter"], **{"$filter": TEXT, "_filter": NUMBER})]
    model.script(calls(("mcp__a__find", {"_filter1": "a", "_filter": 1})))
    client = connect(wire, spec)
    reply = await client.ask(tools=tools)
    sent = sent_schema(model.requests[0])
    assert (sent["properties"], sent["required"]) == ({"_filter1": TEXT, "_filter": NUMBER}, ["_filter1"])
    assert reply.calls[0].arguments == {"$filter": "a", "_filter": 1}
    await client.ask(
        UserMessage(text="Go"), reply, ToolResult(call_id=reply.calls[0].id, text="."), tools=tools
    )
    assert "$filter" not in json.dumps(model.requests[1].body)


@pytest.mark.parametrize(
    "words",
    [
        "tools.2.custom.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12",
        "Invalid schema for function 'mcp__a__image': 'strng' is not valid under any of the given schemas.",
        "Invalid 'tools[2].function.description': string too long.",
        "Unknown name \"propertyNames\" at 'tools[0].function_declarations[2].parameters'",
    ],
)
async def test_a_tool_that_the_server_still_refuses_is_left_out_by_name(model, client, words):
    model.script(fail(400, words))
    for _ in range(2):
        await client.ask(tools=[tool(), tool("mcp__a__image")])
    assert [request.tools for request in model.requests[1:]] == [["Bash", "mcp__a__find"]] * 2
    assert len(client.warnings) == 1 and "without mcp__a__image." in client.warnings[0]


async def test_one_of_our_own_tools_is_never_left_out(model, connect):
    model.script(fail(400, "tools.0.custom.input_schema: JSON schema is invalid."))
    with pytest.raises(ModelError, match="schema is invalid"):
        await connect().ask(tools=[tool()])
