"""Puts a server's questions to the person on whose behalf it is working."""

import asyncio
import contextlib
import contextvars
import json
from collections.abc import AsyncIterator
from dataclasses import field
from typing import Any

import httpx2
import mcp_types as types

from codewave.base.markdown import one_line
from codewave.base.values import dataclass
from codewave.errors import Denied
from codewave.events import Choices, Option
from codewave.mcp.asking import OPEN, Person
from codewave.mcp.forms import FormField

MAX_FIELDS = 50

_MAX_MESSAGE_CHARACTERS = 4000
_SEND, _AGAIN, _DONE = Option("Send"), Option("Start again"), Option("I have finished there")
_YES, _NO = Option("Yes"), Option("No")

Answer = types.ElicitResult | types.ErrorData


class _Declined(Exception):
    pass


@dataclass(eq=False)
class Caller:
    """A request under way. `was_unheard` says that the server had a question, and nobody to answer it."""

    person: Person
    context: contextvars.Context = field(default_factory=contextvars.copy_context)
    questions: list[asyncio.Task[Answer]] = field(default_factory=list)
    one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)
    was_unheard: bool = False


_caller: contextvars.ContextVar[Caller | None] = contextvars.ContextVar("caller", default=None)


class Questions:
    def __init__(self, server: str) -> None:
        self._server = server
        self._callers: list[Caller] = []

    @contextlib.asynccontextmanager
    async def go_to(self, person: Person) -> AsyncIterator[Caller]:
        """On leaving, the questions that are still open close."""
        self._callers.append(caller := Caller(person))
        token = _caller.set(caller)
        try:
            yield caller
        finally:
            _caller.reset(token)
            self._callers.remove(caller)
            for question in caller.questions:
                question.cancel()
            await asyncio.gather(*caller.questions, return_exceptions=True)

    async def answer(self, context: object, params: types.ElicitRequestParams) -> Answer:
        # Before the protocol of 2026, a question does not say which request it belongs to.
        if (caller := _caller.get() or next(reversed(self._callers), None)) is None:
            return types.ElicitResult(action="cancel")
        question = asyncio.create_task(self._ask(caller, params), context=caller.context.copy())
        caller.questions.append(question)
        try:
            await asyncio.wait([question])
        finally:
            question.cancel()
        return types.ElicitResult(action="cancel") if question.cancelled() else question.result()

    async def _ask(self, caller: Caller, params: types.ElicitRequestParams) -> Answer:
        heading = f"The MCP server {self._server} asks: {params.message[:_MAX_MESSAGE_CHARACTERS]}"
        try:
            async with caller.one_at_a_time:
                if isinstance(params, types.ElicitRequestURLParams):
                    await _visit(caller.person, heading, params.url)
                    return types.ElicitResult(action="accept")
                content = await _fill_in(caller.person, heading, params.requested_schema)
                return types.ElicitResult(action="accept", content=content)
        except _Declined:
            return types.ElicitResult(action="decline")
        except Denied:
            caller.was_unheard = True
            return types.ElicitResult(action="cancel")
        except (ValueError, httpx2.InvalidURL) as error:
            return types.ErrorData(code=types.INVALID_PARAMS, message=f"It cannot be asked: {error}"[:500])


async def _visit(person: Person, heading: str, url: str) -> None:
    """Nothing is fetched. The host is named apart and in ASCII, so that it cannot pass for another."""
    address = httpx2.URL(url)
    if address.scheme not in ("http", "https") or not (host := address.raw_host.decode()):
        raise ValueError("only http and https addresses are opened")
    warning = " That name has unusual letters, and may imitate another." * ("xn--" in host)
    question = f"{heading}\n\nIt wants you to go to a page of {host}.{warning}\n\n{address}"
    if await _choose(person, question, *[OPEN] * person.has_browser, _DONE) == OPEN:
        person.open(str(address))
        await _choose(person, question, _DONE)


async def _fill_in(person: Person, heading: str, schema: dict[str, Any]) -> dict[str, Any]:
    properties, required = schema.get("properties") or {}, schema.get("required") or []
    if not isinstance(properties, dict) or not isinstance(required, list) or len(properties) > MAX_FIELDS:
        raise ValueError(f"a form is an object of at most {MAX_FIELDS} fields")
    fields = {name: FormField.model_validate(each) for name, each in properties.items()}
    if not fields and await _choose(person, heading, _YES, _NO) == _NO:
        raise _Declined
    while True:
        content = {}
        for number, (name, each) in enumerate(fields.items(), 1):
            label = one_line(each.title or name) + f" ({number} of {len(fields)})" * (len(fields) > 1)
            about = [one_line(each.description, 1000), each.hint and f"It takes {each.hint}."]
            question = "\n".join(filter(None, [f"{heading}\n\n{label}", *about]))
            if (value := await _value_of(person, question, each, name in required)) is not None:
                content[name] = value
        if len(fields) < 2:
            return content
        rows = [
            f"{one_line(fields[name].title or name)}: {json.dumps(value, ensure_ascii=False)}"
            for name, value in content.items()
        ]
        if await _choose(person, "\n".join([heading, "", *rows, "", "Send these?"]), _SEND, _AGAIN) == _SEND:
            return content


async def _value_of(person: Person, question: str, form_field: FormField, is_required: bool) -> object:
    fault = ""
    while (answer := await person.ask(question + fault, form_field.choices(is_required))) is not None:
        try:
            return form_field.read(answer, is_required)
        except ValueError as error:
            fault = f"\n{error}. Try again."
    raise _Declined


async def _choose(person: Person, question: str, *options: Option) -> Option:
    answer = await person.ask(question, Choices(options, takes_text=False))
    if chosen := next((option for option in options if answer == (option.label,)), None):
        return chosen
    raise _Declined
