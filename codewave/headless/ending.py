"""The exit codes of print mode, which `codewave sessions wait` has too."""

from codewave.events import Outcome

FAILED, DENIED, LIMIT, CANCELLED = 1, 3, 124, 130

Ending = tuple[int, str | None]


def ending_of(outcome: Outcome | None, *, was_denied: bool) -> Ending:
    """The code, and the error if there is one."""
    match outcome:
        case Outcome("cancelled", reason=reason):
            is_sentence = reason.endswith(".")
            return (
                CANCELLED,
                f"The turn was cancelled. {reason}" if is_sentence else "The turn was cancelled.",
            )
        case Outcome("failed" | "limit" as status, reason=reason):
            return LIMIT if status == "limit" else FAILED, reason
    return DENIED if was_denied else 0, None
