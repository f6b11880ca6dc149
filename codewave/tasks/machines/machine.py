"""Another machine, as the settings and a task's record describe it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

from codewave.base.values import dataclass


@dataclass(frozen=True)
class Machine:
    """Without `ssh` it is this one. Without `slurm`, commands run on it directly."""

    name: str
    ssh: str | None
    ssh_options: Sequence[str]
    folder: str
    sync: bool
    slurm: Sequence[str] | None

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**fields)

    @property
    def address(self) -> str:
        """The same for machines that are one account on one host."""
        return digest(self.ssh, self.ssh_options)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
