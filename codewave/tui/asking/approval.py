"""The words and the choices with which an approval is asked for."""

from collections.abc import Callable
from typing import Literal

from rich.cells import cell_len
from textual.content import Content

from codewave.config import PermissionMode
from codewave.events import Approval, ApprovalRequest
from codewave.tui.asking.inquiry import inquiry_form
from codewave.tui.asking.pagers import MarkdownPager, Pager
from codewave.tui.asking.question import Choice, Form
from codewave.tui.chat.diffs import read_diff
from codewave.tui.text import exact_lines, on_one_line, one_line, shortened

# Rules that are longer than this would not leave each choice a row of its own.
_RULES_COLUMNS = 48
_ASKER_COLUMNS = 40
_AFTER_PLAN = {
    "default": "and ask before edits and commands",
    "accept-edits": "and edit without asking",
    "auto": "and go on in auto mode, with commands in a sandbox",
}


def summary(request: ApprovalRequest) -> str:
    asker = f"{request.asker}: " if request.asker else ""
    subject = request.subject if request.choices else f"{request.tool} {request.subject}"
    what = "the plan" if request.tool == "ExitPlanMode" else subject
    return one_line(f"{asker}{what}"[:300])


def approval_form(request: ApprovalRequest, copy: Callable[[str], None]) -> Form[Approval]:
    if request.choices:
        return inquiry_form(request, request.choices, copy)
    remarks = exact_lines(request.why) if request.why else []
    if request.tool == "ExitPlanMode":
        accepting = [_accepting(mode) for mode in request.modes] or [_plain("Accept the plan", "once")]
        choices = [*accepting, *_refusals("Keep planning")]
        return Form("Accept this plan?", MarkdownPager(request.subject), remarks, choices)
    choices = [_plain("Allow once", "once")]
    if rules := request.always_rules:
        named = on_one_line(", ".join(rules))
        if cell_len(named) > _RULES_COLUMNS:
            remarks.append(f"Rules: {named}")
            named = "the rules above"
        shown, hint = (named, "$primary"), ("  (→ edits)", "$text-muted")
        choices += [
            _learning(Content.assemble("Allow ", shown, " for this session"), "session", rules),
            _learning(Content.assemble("Always allow ", shown, hint), "always", rules),
        ]
    if request.offer_auto:
        choices.append(_plain(one_line(request.offer_auto), "auto"))
    tool, asker = one_line(request.tool), request.asker
    title = f"{shortened(asker, _ASKER_COLUMNS)} asks: allow {tool}?" if asker else f"Allow {tool}?"
    subject = [(line, "subject") for line in exact_lines(request.subject)]
    pager = Pager(subject, read_diff(request.diff or "", request.subject))
    return Form(title, pager, remarks, [*choices, *_refusals("Deny")])


def _plain(label: str, choice: Literal["once", "auto", "deny"]) -> Choice[Approval]:
    return Choice(Content(label), lambda _: Approval(choice))


def _learning(
    label: Content, choice: Literal["session", "always"], proposed: tuple[str, ...]
) -> Choice[Approval]:
    def answer(rules: tuple[str, ...]) -> Approval:
        return Approval(choice, rules=None if rules == proposed else tuple(filter(None, rules)))

    return Choice(label, answer, proposed, "Left empty, this rule is not kept")


def _refusals(label: str) -> list[Choice[Approval]]:
    explained = Choice(
        Content(f"{label} and say why…"),
        lambda texts: Approval("deny", texts[0]),
        ("",),
        "Why not, or what to do instead",
        needs_text=True,
    )
    return [_plain(label, "deny"), explained]


def _accepting(mode: PermissionMode) -> Choice[Approval]:
    return Choice(Content(f"Accept the plan, {_AFTER_PLAN[mode]}"), lambda _: Approval("once", mode=mode))
