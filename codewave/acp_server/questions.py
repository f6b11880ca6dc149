"""Puts a question that asks for no permission to the editor: as a form if it can, or else as buttons."""

from acp import RequestError, schema
from pydantic import ValidationError

from codewave.acp_server import calls
from codewave.acp_server.editor import Editor
from codewave.acp_server.stdio import Json
from codewave.base.markdown import escaped, one_line
from codewave.events import Approval, ApprovalRequest, Choices

_SKIPPED = Approval("deny")


async def ask(editor: Editor, request: ApprovalRequest, choices: Choices, row: str) -> Approval | None:
    """None if the editor dismissed it because the turn is cancelled."""
    question = f"{one_line(request.asker)}: {request.subject}" if request.asker else request.subject
    try:
        if editor.has_forms:
            return await _by_form(editor, question, choices, row)
        return await _by_buttons(editor, question, choices, row)
    except (RequestError, ValidationError):
        return _SKIPPED


async def _by_form(editor: Editor, question: str, choices: Choices, row: str) -> Approval:
    fields: Json = {}
    if options := [
        {"const": option.label, "title": option.label}
        | ({"description": option.description} if option.description else {})
        for option in choices.options
    ]:
        many = {"type": "array", "items": {"anyOf": options}}
        fields["choice"] = {
            "title": "Answer",
            **(many if choices.several else {"type": "string", "oneOf": options}),
        }
    if choices.takes_text:
        fields["text"] = {"title": "In your own words" if options else "Answer", "type": "string"}
    form = {"type": "object", "properties": fields}
    match await editor.request(
        "elicitation/create", mode="form", toolCallId=row, message=question, requestedSchema=form
    ):
        case {"action": "accept", "content": dict(given)}:
            picked = given["choice"] if isinstance(given.get("choice"), list) else [given.get("choice")]
            answer = [option.label for option in choices.options if option.label in picked]
            if choices.takes_text and isinstance(text := given.get("text"), str) and text.strip():
                answer = [*answer, text.strip()] if choices.several else [text.strip()]
            if answer or choices.several:
                return Approval("once", answer=tuple(answer if choices.several else answer[:1]))
    return _SKIPPED


async def _by_buttons(editor: Editor, question: str, choices: Choices, row: str) -> Approval | None:
    """To choose several, it asks again after each, until the person is done."""
    lines = [
        f"- {escaped(one_line(f'{o.label}: {o.description}'))}" for o in choices.options if o.description
    ]
    shown = [escaped(question), "\n".join(lines)]
    if not choices.options:
        shown.append("This editor cannot take a typed answer. Skip this, and answer in your next message.")
    call = {"toolCallId": row, "title": one_line(question), "kind": "other", "status": "pending"}
    content = [calls.content(text) for text in shown if text]
    labels = {f"choice:{number}": option.label for number, option in enumerate(choices.options)}
    picked: list[str] = []
    while True:
        names = {
            "skip": "Skip",
            **{key: f"✓ {label}" if key in picked else label for key, label in labels.items()},
        }
        if picked:
            names["done"] = "Done"
        # An editor that is set to allow everything finds nothing to allow; one that takes the first skips.
        options = [{"optionId": key, "name": name, "kind": "reject_once"} for key, name in names.items()]
        answer = await editor.request(
            "session/request_permission",
            toolCall={**call, "content": content},
            options=options,
            **calls.meta(question=True),
        )
        outcome = schema.RequestPermissionResponse.model_validate(answer).outcome
        if outcome.outcome == "cancelled":
            return None
        if (key := outcome.option_id) == "skip" or key not in names:
            return _SKIPPED
        if key in labels:
            picked = [each for each in labels if (each in picked) != (each == key)]
        if key == "done" or not choices.several:
            return Approval("once", answer=tuple(labels[each] for each in picked))
