"""The words and the choices with which an approval is asked for."""

from typing import Literal

from rich.cells import cell_len
from textual.content import Content

from codewave.events import Approval, ApprovalRequest
from codewave.tui.asking.pagers import Line, MarkdownPager, Pager
from codewave.tui.asking.question import Choice, Form
from codewave.tui.text import exact_lines, on_one_line, one_line, shortened

# Rules that are longer than this would not leave each choice a row of its own.
_RULES_COLUMNS = 48
_ASKER_COLUMNS = 40
_KINDS = {"+": "added", "-": "removed", "@": "quiet", "\\": "quiet"}


def summary(request: ApprovalRequest) -> str:
    asker = f"{request.asker}: " if request.asker else ""
    what = "the plan" if request.tool == "ExitPlanMode" else f"{request.tool} {request.subject}"
    return one_line(f"{asker}{what}"[:300])


def approval_form(request: ApprovalRequest) -> Form[Approval]:
    remarks = exact_lines(request.why) if request.why else []
    if request.tool == "ExitPlanMode":
        choices = [_plain("Accept the plan", "once"), *_refusals("Keep planning")]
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
    return Form(title, Pager(_subject_lines(request)), remarks, [*choices, *_refusals("Deny")])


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


def _subject_lines(request: ApprovalRequest) -> list[Line]:
    lines = [(line, "subject") for line in exact_lines(request.subject)]
    if request.diff:
        changes = request.diff.rstrip("\n").split("\n")
        if changes[0].startswith("--- ") and changes[2:] and changes[2].startswith("@@"):
            del changes[:2]  # The subject names the file.
        if all(line.endswith("\r") for line in changes if _KINDS.get(line[:1]) != "quiet"):
            changes = [line.removesuffix("\r") for line in changes]
        lines += [(line, _KINDS.get(line[:1], "context")) for line in exact_lines("\n".join(changes))]
    return lines
