"""How tools describe a task to the model."""

from codewave.agent.protocols import ToolOutput
from codewave.tasks.task import Task

OUTPUT_CHARACTERS = 30_000
OUTPUT_SO_FAR_CHARACTERS = 8_000

WILL_BE_NOTIFIED = "You will be notified when it ends; do not poll."


def whereabouts(task: Task) -> str:
    return f"task_id: {task.id}\noutput_path: {task.state.output_path}"


def left_running(task: Task, how: str, output: str = "") -> ToolOutput:
    so_far = f"\nOutput so far:\n{output}" if output.strip() else ""
    return ToolOutput(f"{how} {WILL_BE_NOTIFIED}\n{whereabouts(task)}{so_far}", "background")


def still_running(task: Task) -> str:
    return f"It had already begun, and goes on in the background.\n{whereabouts(task)}"
