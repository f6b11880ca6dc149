"""What a workflow consists of, whether a model or a saved file defines it."""

import graphlib
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field, field_validator

from codewave.base.locations import down_to
from codewave.config import Folders, Strict
from codewave.errors import UsageError
from codewave.project.written import read_toml, validate
from codewave.records import WorkflowStep

MAX_STEPS = 100


class StepDefinition(Strict):
    id: str = Field(min_length=1, max_length=64, coerce_numbers_to_str=True)
    run: str | None = Field(None, description="A command")
    prompt: str | None = Field(None, description="A subagent's task")
    machine: str | None = Field(None, description="Where run runs")
    needs: tuple[str, ...] = ()

    @field_validator("run", "prompt", "machine")
    @classmethod
    def _none_if_blank(cls, text: str | None) -> str | None:
        return text if text and text.strip() else None

    @field_validator("needs", mode="before")
    @classmethod
    def _as_list(cls, needs: object) -> object:
        listed = [] if needs is None else [needs] if isinstance(needs, str | int) else needs
        return [str(need) for need in listed] if isinstance(listed, list) else listed


class _WorkflowFile(Strict):
    name: str = ""
    description: str = ""
    steps: tuple[StepDefinition, ...]


def check_steps(steps: Sequence[StepDefinition]) -> tuple[WorkflowStep, ...]:
    """The steps, ready to run. Raises UsageError, naming the step at fault."""
    if not 0 < len(steps) <= MAX_STEPS:
        raise UsageError(
            f"A workflow has 1 to {MAX_STEPS} steps; this one has {len(steps)}.", "Correct its steps."
        )
    needs: dict[str, tuple[str, ...]] = {}
    for step in steps:
        if step.id in needs:
            raise UsageError(f"The step id {step.id!r} is repeated.", "Give each step its own.")
        if (step.run is None) == (step.prompt is None):
            which = "both run and prompt" if step.run else "neither run nor prompt"
            raise UsageError(f"Step {step.id!r} has {which}.", "Give it exactly one.")
        if step.machine and step.prompt:
            raise UsageError(f"Step {step.id!r} is a subagent's, which runs here.", "Leave out its machine.")
        needs[step.id] = tuple(dict.fromkeys(step.needs))
    for step_id, needed in needs.items():
        if unknown := [need for need in needed if need not in needs]:
            raise UsageError(f"Step {step_id!r} needs the unknown step {unknown[0]!r}.", "Correct that id.")
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        raise UsageError(
            f"The steps form a cycle: {' -> '.join(error.args[1])}.", "Remove one need."
        ) from None
    return tuple(
        WorkflowStep(id=s.id, needs=needs[s.id], run=s.run, prompt=s.prompt, machine=s.machine) for s in steps
    )


def workflow_names(folders: Folders) -> list[str]:
    return sorted(workflow_files(folders))


def workflow_files(folders: Folders) -> dict[str, Path]:
    """From the repository's root down; the nearer wins."""
    shelves = (folder / ".codewave" / "workflows" for folder in down_to(folders.project))
    return {path.stem: path for shelf in shelves for path in shelf.glob("*.toml")}


def load_workflow(folders: Folders, name: str) -> tuple[str, tuple[WorkflowStep, ...]]:
    """A saved workflow's description and steps."""
    if name not in (names := workflow_names(folders)):
        remedy = f"There are: {', '.join(names)}." if names else "Save one as .codewave/workflows/NAME.toml."
        raise UsageError(f"There is no workflow {name!r}.", remedy)
    path = workflow_files(folders)[name]
    saved = validate(_WorkflowFile, read_toml(path), path)
    try:
        return saved.description or saved.name or name, check_steps(saved.steps)
    except UsageError as error:
        raise UsageError(f"{path}: {error.cause}", error.remedy) from None
