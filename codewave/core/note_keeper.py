"""Writes a conversation's notes as its events change them."""

import asyncio
from collections.abc import Callable, Collection

from codewave import events
from codewave.agent.agent import Agent
from codewave.agent.notes import STEM, Notes
from codewave.base.locks import RecordFile
from codewave.protocol.snapshot import Activity

# So that a prompt's request does not wait for the disk.
_DELAY_SECONDS = 0.2
_RETRY_SECONDS = 1
_NOTED = (
    *(events.StatusChanged, events.QueueChanged, events.PromptsReturned, events.PromptsClaimed),
    *(events.ModelChanged, events.ModeChanged, events.Renamed, events.CommandProgress),
)


class NoteKeeper:
    """With no `activity`, the unsent prompts stay as they are: no screen could take them."""

    def __init__(
        self, notes: Notes, agent: Agent, activity: Activity | None, secrets: Callable[[], Collection[str]]
    ) -> None:
        self.name = notes.name
        self._notes, self._agent, self._activity, self._secrets = notes, agent, activity, secrets
        self._file: RecordFile | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._save_in(_DELAY_SECONDS)

    def hear(self, event: events.Event) -> None:
        if isinstance(event, events.Renamed):
            self.name = event.name
        if isinstance(event, events.Renamed) or (isinstance(event, _NOTED) and self._notes.unsent):
            # After a crash, a prompt that a screen has taken back must not be offered again.
            self._save_in(0)
        elif isinstance(event, _NOTED) and not self._timer:
            self._save_in(_DELAY_SECONDS)

    async def close(self) -> None:
        self._save()
        self._save_in(None)
        if self._file:
            self._file.close()

    def _save_in(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None if seconds is None else asyncio.get_running_loop().call_later(seconds, self._save)

    def _save(self) -> None:
        self._save_in(None)
        session, options = self._agent.session, self._agent.options
        if not session.began and self._activity and self._activity.unsent:
            session.begin()  # Its first prompt waits, as for a worktree's set-up.
        if not session.began:  # A blank session is not stored.
            return
        if self._activity:
            unsent = [prompt.text for prompt in self._activity.unsent]
        else:
            unsent = self._notes.still_unsent(session.prompts) if self._notes.unsent else []
        notes = self._notes.having(
            name=self.name,
            model=options.model,
            mode=options.permission_mode,
            unsent=tuple(unsent),
            last_prompt=session.last_prompt_number,
            is_working=self._agent.status == "running",
        )
        if self._file is None or notes is not self._notes:
            self._notes, self._file = notes, self._file or RecordFile(str(session.path.with_name(STEM)))
            self._file.write(notes.model_dump(), self._secrets())
        else:
            self._file.mend()
        if self._file.fault:
            self._save_in(_RETRY_SECONDS)
