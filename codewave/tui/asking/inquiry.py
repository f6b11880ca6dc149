"""The choices with which a question of the model, or of an MCP server, is answered."""

from collections.abc import Callable
from functools import partial

from textual.content import Content

from codewave.events import Approval, ApprovalRequest, Choices, Option
from codewave.tui.asking.pagers import Pager
from codewave.tui.asking.question import Choice, Form
from codewave.tui.chat.links import is_web_address
from codewave.tui.text import exact_lines, one_line, shortened

_ASKER_COLUMNS = 40


def inquiry_form(request: ApprovalRequest, choices: Choices, copy: Callable[[str], None]) -> Form[Approval]:
    ticked: set[Option] = set()

    def answer(texts: tuple[str, ...], chosen: Option | None = None) -> Approval:
        labels = [option.label for option in choices.options if option in ticked or option is chosen]
        return Approval("once", answer=(*labels, *filter(None, texts)))

    def tick(option: Option) -> Content:
        ticked.symmetric_difference_update({option})
        return _label(option, "[x] " if option in ticked else "[ ] ")

    if choices.several:
        rows = [Choice(_label(o, "[ ] "), answer, toggle=partial(tick, o)) for o in choices.options]
        rows.append(Choice(Content("Done"), answer))
    else:
        rows = [Choice(_label(option), partial(answer, chosen=option)) for option in choices.options]
    if choices.takes_text:
        label = Content("Something else…" if choices.options else "Answer…")
        rows.append(Choice(label, answer, ("",), "Your answer", needs_text=True))
    if is_web_address(address := request.subject.rpartition("\n")[2]):
        rows.append(Choice(Content("Copy the address"), answer, toggle=partial(_copied, copy, address)))
    rows.append(Choice(Content("Do not answer"), lambda _: Approval("deny")))
    title = f"{shortened(request.asker, _ASKER_COLUMNS)} asks" if request.asker else "A question"
    question = Pager([(line, "subject") for line in exact_lines(request.subject)], [])
    return Form(title, question, exact_lines(request.why) if request.why else [], rows)


def _copied(copy: Callable[[str], None], address: str) -> Content:
    """Wrapped in a frame, it cannot be selected whole."""
    copy(address)
    return Content("Copy the address (copied)")


def _label(option: Option, box: str = "") -> Content:
    hint = f"  {shortened(option.description, 150)}" if option.description else ""
    return Content.assemble(box, one_line(option.label), (hint, "$text-muted"))
