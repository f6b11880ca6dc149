"""What is kept about a session beside its log, and changes in place."""

import json
from collections.abc import Iterable
from pathlib import Path

from codewave.config import PermissionMode
from codewave.records import Stored

STEM = "notes"


class Notes(Stored):
    """`unsent` has the prompts that no turn took. `is_working` stays set if a crash cuts a turn short.

    `worktree` names the one that it works in. A fork shares that of the session `worktree_owner`.
    """

    version: int = 1
    project: str = ""
    name: str = ""
    model: str | None = None
    mode: PermissionMode | None = None
    unsent: tuple[str, ...] = ()
    last_prompt: int = 0
    is_working: bool = False
    worktree: str = ""
    worktree_owner: str = ""

    def still_unsent(self, prompts: Iterable[tuple[int, str]]) -> list[str]:
        """`prompts` are the log's, which is written first: a crash may have left these notes behind it."""
        texts = list(self.unsent)
        for number, text in prompts:
            if number > self.last_prompt and text in texts:
                texts.remove(text)
        return texts

    @classmethod
    def read(cls, session_folder: Path) -> "Notes":
        """Blocks. A session needs none, so damaged ones count as empty."""
        try:
            return cls.model_validate(json.loads((session_folder / f"{STEM}.json").read_bytes()))
        except (OSError, ValueError):
            return cls()
