"""What became of a session's last prompt, as its files tell. It blocks, and opens no conversation."""

from collections.abc import Sequence
from pathlib import Path

from codewave.agent.catalog import LOG_NAME
from codewave.agent.log_reading import LogReader
from codewave.agent.notes import STEM
from codewave.base.locks import is_held
from codewave.base.values import dataclass
from codewave.errors import SessionError
from codewave.events import Outcome
from codewave.records import ENDED, Interruption, Notice, Record, Reply, Rewound, ToolResult, UserMessage
from codewave.tasks.store import read_records

_DIED = "The conversation's process ended before its work did. Resume it to go on."
_STOPPED = "The conversation was stopped before its tasks ended."


@dataclass(frozen=True)
class LastJob:
    """`records` begin with that prompt. If it `goes_on`, a process still holds the unfinished work."""

    records: Sequence[Record]
    outcome: Outcome
    goes_on: bool


def read_last_job(session_folder: Path) -> LastJob:
    # A process that closes a session removes this lock, so one that is left over tells of a crash.
    is_open = is_held(str(session_folder / STEM))
    has_died = not is_open and (session_folder / f"{STEM}.lock").exists()
    records, answered = _read_log(session_folder / LOG_NAME)
    outcome = _outcome_of(records)
    if outcome and outcome.status != "completed":
        return LastJob(records, outcome, goes_on=False)
    if outcome and not _has_unanswered_task(session_folder, answered):
        return LastJob(records, outcome, goes_on=False)
    was_stopped = outcome and not has_died
    cut_short = Outcome("cancelled", reason=_STOPPED) if was_stopped else Outcome("failed", reason=_DIED)
    return LastJob(records, cut_short, goes_on=is_open)


def _read_log(path: Path) -> tuple[list[Record], set[tuple[str, str]]]:
    """The records from the last prompt on, and the news of tasks that a turn has followed."""
    numbered: list[tuple[Record, int]] = []
    told: set[tuple[str, str]] = set()
    answered: set[tuple[str, str]] = set()
    try:
        with path.open("rb") as log:
            for record, number in LogReader(path).records(log):
                numbered.append((record, number))
                match record:
                    case Rewound(prompt=prompt):
                        numbered = [pair for pair in numbered if pair[1] < prompt]
                    case Notice():
                        told.add(record.key)
                    case ToolResult():
                        answered.update(record.heard)
                    case Reply() | Interruption():
                        answered |= told
                        told.clear()
    except FileNotFoundError:
        pass  # A session is stored from its first record on.
    except OSError as error:
        raise SessionError(f"Cannot read {path}: {error.strerror}.", "Check its permissions.") from None
    return [record for record, number in numbered if number == numbered[-1][1]], answered


def _outcome_of(records: Sequence[Record]) -> Outcome | None:
    """None if the last turn has not come to an end."""
    results: list[ToolResult] = []
    for record in reversed(records):
        match record:
            case ToolResult():
                results.append(record)
            case Interruption(status=status, reason=reason):
                return Outcome(status, reason=reason)
            case Reply(calls=calls, text=text):
                was_released = any(result.status == "background" for result in results)
                return Outcome("completed", text) if not calls or was_released else None
            case UserMessage():
                return None
    return Outcome("completed")


def _has_unanswered_task(session_folder: Path, answered: set[tuple[str, str]]) -> bool:
    """Print mode would have waited for its end, and for the turn on that."""
    awaited = (record.task for record in read_records(session_folder / "tasks") if record.awaits_main_agent)
    return any(
        (task.id, ENDED) not in answered
        and not (task.service or task.keep or task.interactive or task.stopped_by in ("user", "model"))
        for task in awaited
    )
