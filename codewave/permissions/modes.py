"""Changes a conversation's mode. Auto holds only where the sandbox is proven."""

import asyncio
from typing import get_args

from codewave.base.concurrency import despite_cancel
from codewave.config import Folders, PermissionMode
from codewave.errors import FileError, UsageError
from codewave.events import Listener, ModeChanged, Warned
from codewave.permissions.policy import Policy
from codewave.permissions.rulebook import approvals_file
from codewave.project.saving import read_record, update_record

OFFER = "Let edits in this project and commands in a sandbox run without asking from now on (auto mode)."
_ASKING = ("default", "accept-edits")


class Modes:
    """Blocks while it is made. `takes_auto` is the project's answer to the offer, if it has given one."""

    def __init__(self, policy: Policy, folders: Folders, listener: Listener) -> None:
        self._policy, self._listener = policy, listener
        self._file = approvals_file(folders, ".mode")
        self._before_plan: PermissionMode = "default"
        self.warnings: list[str] = []
        self.takes_auto: bool | None = None
        try:
            if isinstance(answer := read_record(self._file).get("auto"), bool):
                self.takes_auto = answer
        except FileError as error:
            self.warnings.append(str(error))

    async def start(self, resumed: PermissionMode | None, *, remembers: bool) -> None:
        """Only auto waits for the probe. It is an error if the settings chose it, and else a warning.

        Bypass is never resumed.
        """
        policy = self._policy
        wanted = "auto" if remembers and self.takes_auto and policy.mode in _ASKING else policy.mode
        wanted = resumed if resumed and resumed != "bypass" else wanted
        if wanted == "auto" and (refusal := await asyncio.to_thread(policy.sandbox.refusal)):
            if policy.mode == "auto":
                raise _refused(refusal)
            self.warnings.append(f"{_refused(refusal)} The mode is {policy.mode}.")
        else:
            policy.mode = wanted

    def set(self, mode: PermissionMode) -> None:
        if mode not in (modes := get_args(PermissionMode)):
            raise UsageError(f"There is no mode {mode}.", f"Choose one of: {', '.join(modes)}.")
        if mode == "auto" and (refusal := self._policy.sandbox.refusal()):
            raise _refused(refusal)
        if mode != self._policy.mode:
            self._before_plan, self._policy.mode = self._policy.mode, mode
            self._listener(ModeChanged(mode))

    async def choose(self, mode: PermissionMode) -> None:
        """As `set`, with the probe off the event loop. One that failed is tried again."""
        if mode == "auto":
            await asyncio.to_thread(self._policy.sandbox.refusal, again=True)
        self.set(mode)

    async def after_plan(self) -> tuple[PermissionMode, ...]:
        """The modes in which an accepted plan can go on, the usual one first."""
        if await asyncio.to_thread(self._policy.sandbox.refusal):
            return ("default", "accept-edits")
        if self._before_plan == "auto" or self.takes_auto:
            return ("auto", "default", "accept-edits")
        return ("default", "accept-edits", "auto")

    @property
    def may_offer(self) -> bool:
        return self.takes_auto is None and self._policy.mode in _ASKING

    async def remember(self, takes_auto: bool) -> None:
        if takes_auto == self.takes_auto:
            return
        self.takes_auto = takes_auto
        try:
            await despite_cancel(asyncio.to_thread(update_record, self._file, {"auto": takes_auto}))
        except FileError as error:
            self._listener(Warned(f"The choice of mode holds for this conversation only. {error}"))


def _refused(refusal: str) -> UsageError:
    return UsageError("Auto mode cannot be used.", refusal)
