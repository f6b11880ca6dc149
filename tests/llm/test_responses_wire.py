import pytest

from codewave.errors import ContextTooLong
from codewave.records import UserMessage
from tests.support.model_server import raw


@pytest.mark.parametrize(("name", "reasons"), [("gpt-5", True), ("gpt-4.1", False)])
async def test_nothing_is_stored_and_only_reasoning_models_are_asked_to_reason(model, connect, name, reasons):
    await connect("responses", f"openai:{name}", effort="low").ask()
    body = model.requests[0].body
    assert (body["store"], body["tools"][0]["strict"]) == (False, False)
    assert ("include" in body, "reasoning" in body) == (reasons, reasons)


async def test_a_message_goes_back_with_its_phase_and_without_its_id(model, connect):
    content = [{"type": "output_text", "text": "Looking."}]
    item = {"type": "message", "role": "assistant", "phase": "commentary", "content": content}
    done = {"type": "response.output_item.done", "item": item | {"id": "msg_1"}}
    model.script(raw(done, {"type": "response.completed", "response": {"output": []}}))
    client = connect("responses")
    await client.ask(UserMessage(text="Go"), await client.ask(), UserMessage(text="On"))
    assert model.requests[1].body["input"][1] == item


async def test_a_failed_response_is_explained(model, connect):
    error = {"code": "context_length_exceeded", "message": "Your input is large."}
    model.script(raw({"type": "response.failed", "response": {"error": error}}))
    with pytest.raises(ContextTooLong, match="Your input is large"):
        await connect("responses").ask()
