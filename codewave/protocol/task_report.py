"""A task's outcome and last lines, as editors and scripts get them."""

from typing import Any

from codewave.base.text import last_lines, plain
from codewave.protocol.tasks import TaskOutput
from codewave.records import BackgroundTask

MAX_LINES, MAX_CHARACTERS = 200, 20_000


def task_report(task: BackgroundTask, tails: TaskOutput) -> dict[str, Any]:
    return {
        "status": task.status,
        "exitCode": task.exit_code,
        "outputPath": task.output_path,
        "stdout": _last(tails.stdout),
        "stderr": _last(tails.stderr),
        "output": _last(tails.text),
    }


def _last(text: str) -> str:
    return last_lines(plain(text), MAX_LINES, MAX_CHARACTERS)
