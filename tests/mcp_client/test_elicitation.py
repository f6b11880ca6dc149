import asyncio
import json

import pytest

from codewave.errors import ToolError
from codewave.mcp.forms import FormField
from tests.mcp_client.connected import PAGED_SERVER, Answering
from tests.support.waiting import until

FORM = {
    "message": "Where to?",
    "requestedSchema": {
        "type": "object",
        "properties": {
            "seats": {"type": "integer", "title": "Seats", "minimum": 1},
            "city": {"type": "string", "oneOf": [{"const": "osl", "title": "Oslo"}]},
            "meals": {"type": "array", "items": {"type": "string", "enum": ["fish", "soup"]}},
            "window": {"type": "boolean"},
            "note": {"type": "string"},
        },
        "required": ["seats", "city"],
    },
}
PAGE = {"mode": "url", "message": "Pay.", "url": "https://pаy.invalid/a?b=c", "elicitationId": "1"}


@pytest.fixture
def asking(connect):
    return lambda approver: connect(
        command=(*PAGED_SERVER, "a"), env={"VERSION": "2025-11-25"}, approver=approver
    )


async def answer_to(trial, question):
    return json.loads((await trial.call("a", ask=question)).text)


async def test_a_form_is_asked_field_by_field_until_each_answer_fits(asking):
    person = Answering("two", "0", "2", "Oslo", ("fish", "soup"), "No", "Leave it out", "Send", "1", None)
    trial = await asking(person)
    content = {"seats": 2, "city": "osl", "meals": ["fish", "soup"], "window": False}
    assert await answer_to(trial, FORM) == {"action": "accept", "content": content}
    questions = [request.subject for request in person.asked]
    assert all(question.startswith("The MCP server trial asks: Where to?") for question in questions)
    assert questions[0].endswith("Seats (1 of 5)\nIt takes a whole number, at least 1.")
    assert ("valid integer" in questions[1], "greater than or equal to 1" in questions[2]) == (True, True)
    assert (person.asked[3].choices.takes_text, person.asked[4].choices.several) == (False, True)
    assert 'city: "osl"' in questions[7]
    assert await answer_to(trial, FORM) == {"action": "decline"}


@pytest.mark.parametrize(
    ("field", "wrong", "right", "value"),
    [
        ({"type": "number", "maximum": 2}, "nan", "1.5", 1.5),
        ({"format": "email"}, "me", " me@a.invalid", "me@a.invalid"),
        ({"format": "uri"}, "a b", "https://a.invalid", "https://a.invalid"),
        ({"format": "date"}, "86400", "2030-01-31", "2030-01-31"),
        ({"format": "date-time"}, "2030-01-31", "2030-01-31 12:00Z", "2030-01-31T12:00:00+00:00"),
        ({"maxLength": 2}, "abc", "ab", "ab"),
        ({"enum": ["a"], "enumNames": ["All"]}, "b", "All", "a"),
    ],
)
def test_an_answer_is_checked(field, wrong, right, value):
    field = FormField.model_validate(field)
    with pytest.raises(ValueError, match=r"\w+ \w+"):
        field.read((wrong,), True)
    assert field.read((right,), True) == value


async def test_with_nobody_to_ask_the_server_and_the_model_are_told(asking):
    text = (await (await asking(None)).call("a", ask=FORM)).text
    assert text.startswith('{"action": "cancel"}\n[The server had a question')


async def test_a_cancelled_call_closes_its_question(asking):
    answers = []

    async def ponder(_request):
        answers.append(asyncio.Future())
        await answers[0]

    calling = asyncio.create_task((await asking(ponder)).call("a", ask=FORM))
    await until(lambda: answers)
    calling.cancel()
    await asyncio.wait([calling])
    assert answers[0].cancelled()


async def test_a_page_is_shown_with_its_true_host_and_opened_only_on_request(asking, opened_pages):
    done = "I have finished there"
    person = Answering(None, "Open it in my browser", done, done)
    trial = await asking(person)
    assert await answer_to(trial, PAGE) == {"action": "decline"}
    assert "a page of xn--py-7kc.invalid. That name has unusual letters" in person.asked[0].subject
    assert "only http" in (await answer_to(trial, PAGE | {"url": "file:///notes"}))["message"]
    assert await answer_to(trial, PAGE) == {"action": "accept"}
    assert await until(opened_pages) == ["https://xn--py-7kc.invalid/a?b=c"]

    error = {"code": -32042, "message": "Visit first", "data": {"elicitations": [PAGE]}}
    assert (await trial.call("a", error=error)).text == "called a"
    assert len(person.asked) == 4
    with pytest.raises(ToolError, match="The user did not go there"):
        await (await asking(Answering(None))).call("a", error=error)
