"""The providers' SDKs are the reference for what we send. Only tests import them."""

import ast
import importlib
from collections.abc import Iterable
from pathlib import Path

import pytest
from pydantic import ConfigDict, TypeAdapter, ValidationError

import codewave
from codewave.records import Image, ToolResult, UserMessage
from tests.support.model_server import calls

TYPES = {
    "chat": ("openai.types.chat.completion_create_params", "CompletionCreateParamsStreaming"),
    "responses": ("openai.types.responses.response_create_params", "ResponseCreateParamsStreaming"),
    "messages": ("anthropic.types.message_create_params", "MessageCreateParamsStreaming"),
}
VARIABLES = {
    "OPENAI_ORG_ID": "org-1",
    "OPENAI_PROJECT_ID": "project-1",
    "OPENAI_CUSTOM_HEADERS": "X-Gate: a:b\r\n\nAuthorization: Bearer gate",
    "ANTHROPIC_CUSTOM_HEADERS": "anthropic-beta: one,two\nX-Api-Key: gate",
    "ANTHROPIC_AUTH_TOKEN": "not for us",
}
IMAGES = (Image(media_type="image/png", base64="AAAA"),)


def checked(wire, body):
    """The body as the SDK's type reads it. Raises for a wrong value, and drops a field that it lacks."""

    def unfolded(value):  # pydantic checks an Iterable only as it is read
        if isinstance(value, dict):
            return {name: unfolded(item) for name, item in value.items()}
        many = isinstance(value, Iterable) and not isinstance(value, str)
        return [unfolded(item) for item in value] if many else value

    module, name = TYPES[wire]
    kind = getattr(importlib.import_module(module), name)
    adapter = TypeAdapter(kind | None, config=ConfigDict(arbitrary_types_allowed=True))
    return unfolded(adapter.validate_python(body))


@pytest.mark.parametrize(
    ("wire", "spec"),
    [
        ("chat", "openai:gpt-5"),
        ("responses", "openai:gpt-5"),
        ("messages", "anthropic:claude-sonnet-4-6"),
        ("messages", "anthropic:claude-sonnet-4-5"),
    ],
)
async def test_a_request_with_every_kind_of_part_fits_the_sdks_type(model, connect, wire, spec):
    client = connect(wire, spec, effort="high", max_output_tokens=9000)
    reasoning = "" if wire == "chat" else "Hm."  # OpenAI's own Chat Completions send none.
    model.script(calls(("Bash", {"command": "ls"}), ("Bash", {}), text="So.", reasoning=reasoning))
    asked = UserMessage(text="See", images=IMAGES)
    reply = await client.ask(asked)
    first, second = (call.id for call in reply.calls)
    results = (
        ToolResult(call_id=first, text="no", status="error"),
        ToolResult(call_id=second, text="a", images=IMAGES),
    )
    await client.ask(asked, reply, *results, UserMessage(text="More"))
    body = model.requests[-1].body
    # The SDK types earlier output as the server stores it. We store nothing there, so we send no ids.
    for item in body.get("input", ()):
        if item["type"] == "reasoning":
            item["id"] = "stored"
        elif item.get("role") == "assistant":
            item |= {"id": "stored", "status": "completed"}
            item["content"][0]["annotations"] = []
    assert checked(wire, body) == body
    with pytest.raises(ValidationError):
        checked(wire, body | {"tools": [{"type": "function"}]})


@pytest.mark.parametrize(("variables", "user"), [({}, ""), (VARIABLES, ""), ({}, "me:secret@")])
async def test_we_send_what_the_sdk_would(model, connect, wire, monkeypatch, variables, user):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    client = connect(wire, base_url=model.url.replace("//", f"//{user}"))
    await client.ask()
    options = {"api_key": client.key, "base_url": client.model.choice.base_url}
    if wire == "messages":
        sdk = importlib.import_module("anthropic").AsyncAnthropic(**options)
    else:
        sdk = importlib.import_module("openai").AsyncOpenAI(**options)
    async with sdk:
        resource = sdk.chat.completions if wire == "chat" else getattr(sdk, wire)
        assert [event async for event in await resource.create(**model.requests[0].body)]

    def essence(request):
        own = ("user-agent", "content-length", "x-stainless-")
        return request.path, request.body, {k: v for k, v in request.headers.items() if not k.startswith(own)}

    ours, theirs = model.requests
    assert essence(ours) == essence(theirs)


def test_the_product_imports_neither_sdk():
    imported = set()
    for file in Path(codewave.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = (
                    [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module]
                )
                imported.update(name.partition(".")[0] for name in names if name)
    assert imported & {"httpx2", "openai", "anthropic"} == {"httpx2"}
