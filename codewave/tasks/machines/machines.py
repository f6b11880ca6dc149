"""The machines that one conversation's commands may be sent to."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from codewave.base.values import dataclass
from codewave.config import MachineSettings
from codewave.errors import TaskError
from codewave.files.secrets import is_secret
from codewave.files.walk import survey
from codewave.records import Record
from codewave.tasks.machines.relays import Relays

_SENT = ("file", "link", "linked folder")


@dataclass(frozen=True)
class Machines:
    """`guards` says which files the rules keep here. `state` is CodeWave's own folder."""

    settings: Mapping[str, MachineSettings]
    relays: Relays
    state: Path
    guards: Callable[[Path], bool]

    def check(self, name: str, *, interactive: bool = False, service: bool = False) -> None:
        """Refuses what cannot work there."""
        if name not in self.settings:
            known = (
                f"There are: {', '.join(self.settings)}." if self.settings else "None is set in config.toml."
            )
            raise TaskError(f"There is no machine {name[:80]!r}.", known)
        if interactive:
            raise TaskError(
                f"A command on {name} cannot be interactive.", "Give it its input in the command."
            )
        if service and self.settings[name].slurm is not None:
            cause = f"{name} cannot run a service, since no port of a Slurm job is forwarded."
            raise TaskError(cause, "Use run_in_background, or a machine without slurm.")

    def described(self, name: str, root: Path) -> dict[str, object]:
        return described(name, self.settings[name], root)

    async def files_to_send(self, name: str, root: Path) -> dict[str, object] | None:
        if not self.settings[name].sync:
            return None
        names = await asyncio.to_thread(self._sendable, root)
        return {"root": str(root), "names": names, "ledgers": str(self.state / "machines")}

    async def briefing(self, _history: Sequence[Record]) -> Mapping[str, str]:
        lines = [
            f"\n- {name}: {'a shell' if each.slurm is None else ' '.join(['a Slurm job', *each.slurm])}, "
            f"in {each.folder or ('the home folder' if each.ssh else 'the project folder')}. "
            + ("The project is copied there first." if each.sync else "No file is copied there.")
            for name, each in self.settings.items()
        ]
        rules = (
            "With machine, Bash or a workflow's step runs on another machine as an ordinary task: "
            "never use ssh, sbatch or squeue for that. "
            "No folder or variable carries over there, and no file comes back."
        )
        return {"the machines": f"{rules}{''.join(lines)}" if lines else ""}

    def _sendable(self, root: Path) -> list[str]:
        listed = (Path(path) for path, kind in survey(root, lambda: False) if kind in _SENT)
        is_state_inside = self.state.is_relative_to(root)
        return [
            os.path.relpath(path, root)
            for path in listed
            if not (
                is_secret(path) or self.guards(path) or (is_state_inside and path.is_relative_to(self.state))
            )
        ]


def described(name: str, settings: MachineSettings, root: Path) -> dict[str, object]:
    """The fields of a `Machine`, as a task's record keeps them."""
    folder = settings.folder if settings.ssh else str(root / os.path.expanduser(settings.folder))
    return {**settings.model_dump(mode="json"), "name": name, "folder": folder}
