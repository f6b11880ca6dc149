"""How tools describe a task to the model."""

from codewave.agent.protocols import ToolOutput
from codewave.tasks.task import Task

OUTPUT_CHARACTERS = 30_000
OUTPUT_SO_FAR_CHARACTERS = 8_000

_WILL_BE_NOTIFIED = "You will be notified when it ends; do not poll."
_FOR_A_SERVICE = "You will be notified if it dies. To wait until it is ready, use TaskOutput with until."


def whereabouts(task: Task) -> str:
    return f"task_id: {task.id}\noutput_path: {task.state.output_path}"


def left_running(task: Task, how: str, output: str = "") -> ToolOutput:
    so_far = f"\nOutput so far:\n{output}" if output.strip() else ""
    advice = _FOR_A_SERVICE if task.state.service else _WILL_BE_NOTIFIED
    return ToolOutput(f"{how} {advice}\n{whereabouts(task)}{so_far}", "background")


def still_running(task: Task) -> str:
    return f"It had already begun, and goes on in the background.\n{whereabouts(task)}"
