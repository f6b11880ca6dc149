"""How a task or a workflow's step is put into words."""

from datetime import datetime

from textual.content import Content

from codewave.records import BackgroundTask, WorkflowStep, format_duration, now_ms
from codewave.tui.text import STATUS_MARKS, one_line, safe

MAX_FACT_CHARACTERS = 10_000

_WAITS = {"slot": "○ needs a slot", "approval": "? needs approval", "input": "? needs input"}
_STOPPERS = {"user": "you", "model": "the agent", "app": "CodeWave"}


def brief(text: str) -> str:
    """Enough of a text to fill a row, however long the whole is."""
    return one_line(text[:1000])


def status(subject: BackgroundTask | WorkflowStep) -> Content:
    if isinstance(subject, BackgroundTask) and subject.running and subject.waiting_for:
        return Content.styled(_WAITS[subject.waiting_for], "$warning")
    if isinstance(subject, BackgroundTask) and subject.running and subject.machine_state:
        mark = "!" if subject.machine_state == "unreachable" else "○"
        return Content.styled(f"{mark} {subject.machine_state}", "$warning")
    symbol, colour = STATUS_MARKS[subject.status]
    return Content.styled(f"{symbol} {subject.status}", f"${colour}")


def duration(subject: BackgroundTask | WorkflowStep) -> str:
    end = now_ms() if subject.status == "running" else subject.end_time
    if subject.start_time is None or end is None:
        return ""
    return format_duration(max(0, end - subject.start_time) / 1000)


def started(time_ms: int, *, exact: bool = False) -> str:
    moment = datetime.fromtimestamp(time_ms / 1000)
    if moment.date() == datetime.fromtimestamp(now_ms() / 1000).date():
        return f"{moment:%H:%M:%S}" if exact else f"{moment:%H:%M}"
    return f"{moment:%b %d %H:%M:%S}" if exact else f"{moment:%b %d}"


def marks(task: BackgroundTask) -> list[str]:
    flags = {"kept": task.keep, "service": task.service, "leftover": task.leftover}
    return [f"@{task.machine}"] * bool(task.machine) + [word for word, flagged in flags.items() if flagged]


def ports(task: BackgroundTask) -> str:
    return " ".join(f":{port}" for port in task.ports)


def cpu(task: BackgroundTask) -> str:
    return "" if task.cpu_percent is None else f"{task.cpu_percent:.0f}%"


def memory(task: BackgroundTask) -> str:
    if task.memory_bytes is None:
        return ""
    megabytes = task.memory_bytes / 1e6
    return f"{megabytes:.0f} MB" if megabytes < 1000 else f"{megabytes / 1000:.1f} GB"


def usage(task: BackgroundTask) -> list[str]:
    measures = {"listens on": ports(task), "CPU": cpu(task), "memory": memory(task)}
    return [f"{label} {value}" for label, value in measures.items() if value]


def outcome(subject: BackgroundTask | WorkflowStep) -> list[str]:
    facts = [] if subject.exit_code is None else [f"exit code {subject.exit_code}"]
    if isinstance(subject, BackgroundTask) and subject.stopped_by:
        facts.append(f"stopped by {_STOPPERS[subject.stopped_by]}")
    return facts


def facts(subject: BackgroundTask | WorkflowStep) -> list[tuple[str, Content]]:
    """The labelled lines above a log."""
    state = outcome(subject)
    if subject.start_time is not None:
        state += [duration(subject), f"started {started(subject.start_time, exact=True)}"]
    if isinstance(subject, BackgroundTask):
        lines = {
            "Reason": subject.reason,
            "Machine": subject.machine_note,
            "Command": subject.command,
            "Process": " · ".join(marks(subject) + usage(subject)),
        }
    else:
        lines = {
            "Machine": subject.machine,
            "Command": subject.run,
            "Prompt": subject.prompt,
            "Needs": ", ".join(subject.needs),
        }
    lines["Log"] = subject.output_path
    return [
        ("Status", Content(" · ").join([status(subject), *map(Content, filter(None, state))])),
        *((label, Content(_bounded(text))) for label, text in lines.items() if text),
    ]


def _bounded(text: str) -> str:
    return safe(text[:MAX_FACT_CHARACTERS]).strip() + ("…" if len(text) > MAX_FACT_CHARACTERS else "")


def matches(task: BackgroundTask, query: str) -> bool:
    """Whether each word of the query is somewhere in what the list says of the task."""
    said = [
        task.id,
        task.type,
        task.status,
        task.description,
        task.command or "",
        ports(task),
        *marks(task),
        task.machine_state or "",
    ]
    if task.waiting_for:
        said.append(_WAITS[task.waiting_for])
    text = " ".join(said).casefold()
    return all(word in text for word in query.casefold().split())
