"""Whether a machine is ready for commands."""

import os
import shutil

from codewave.errors import TaskError
from codewave.tasks.machines.link import Link
from codewave.tasks.machines.machine import Machine

_EVERYWHERE = ("tail", "head", "wc", "grep")


async def check_machine(machine: Machine, environment: dict[str, str]) -> str:
    """What was found. Raises a `TaskError` if it is not ready. It submits no job."""
    needed = [*_EVERYWHERE, *(("ps", "awk") if machine.slurm is None else ("sbatch", "squeue", "scancel"))]
    if machine.sync and not shutil.which("rsync", path=environment.get("PATH", os.defpath)):
        raise TaskError(f"{machine.name} has sync on, and there is no rsync here.", "Install it.")
    link = Link(machine, environment)
    try:
        found = await link.ask("jobs", "inspect", machine.folder, *needed, *["rsync", "xargs"] * machine.sync)
        faults = [line.partition(" ") for line in found.lines]
        if missing := [what for kind, _, what in faults if kind == "missing"]:
            remedy = "Install that, or put it on the PATH of a shell that is not interactive."
            raise TaskError(f"{machine.name} lacks {', '.join(missing)}.", remedy)
        for kind, _, what in faults:
            if kind == "unwritable" or not machine.sync:
                state = "cannot be written" if kind == "unwritable" else "does not exist"
                raise TaskError(f"On {machine.name}, {what} {state}.", "Make it, or correct the settings.")
        if machine.slurm is None:
            return f"{machine.name} answers, and has what commands need."
        trial = await link.ask("slurm", "sbatch", "--test-only", *machine.slurm, "--wrap=true")
        if trial.code:
            raise TaskError(
                f"Slurm on {machine.name} would refuse a job: {trial.words}", "Correct its options."
            )
        return f"{machine.name} answers, and its Slurm would take a job."
    finally:
        await link.close()
