"""Owns one conversation's running hooks."""

import asyncio
import json
import re
from collections.abc import Callable, Coroutine, Mapping, Sequence
from pathlib import Path

from codewave.config import HookEvent, HookSettings, PermissionMode
from codewave.errors import CodeWaveError
from codewave.events import Listener, Warned
from codewave.hooks.answers import Answers
from codewave.hooks.process import Exit, run_command

_CLAUDE_MODES = {"accept-edits": "acceptEdits", "bypass": "bypassPermissions"}
_OTHER_NAMES = {"Agent": "Task"}
_WITHOUT_MATCHERS = ("UserPromptSubmit", "Stop")


class HookRunner:
    """`environment` is the launch's, so that nothing which the model exports can mislead a hook."""

    def __init__(
        self,
        hooks: Callable[[], Sequence[HookSettings]],
        log: Path,
        project: Path,
        mode: Callable[[], PermissionMode],
        environment: Callable[[], Mapping[str, str]],
        listener: Listener,
    ) -> None:
        self._hooks, self._log, self._project, self._mode = hooks, log, project, mode
        self._environment, self._listener = environment, listener
        self._running: set[asyncio.Task[object]] = set()

    def matching(self, event: HookEvent, subject: str = "") -> list[HookSettings]:
        hooks = (hook for hook in self._hooks() if hook.event == event)
        return [hook for hook in hooks if event in _WITHOUT_MATCHERS or _matches(hook.matcher, subject)]

    async def run(
        self,
        event: HookEvent,
        subject: str,
        facts: Mapping[str, object],
        folder: Path,
        variables: Mapping[str, str] | None = None,
        is_covered_by: Callable[[str], bool] = lambda _rule: False,
    ) -> Answers:
        """Runs those that match, side by side, and tells the person their warnings.

        `is_covered_by` judges an `if`, and blocks.
        """
        if not (hooks := await self._applying(self.matching(event, subject), is_covered_by)):
            return Answers()
        common = {
            "session_id": self._log.parent.name,
            "transcript_path": str(self._log),
            "cwd": str(folder),
            "permission_mode": _CLAUDE_MODES.get(self._mode(), self._mode()),
            "hook_event_name": event,
        }
        given = json.dumps({**common, **facts}, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
        environment = {**self._environment(), **(variables or {})}
        for hook in hooks:
            if hook.is_async:
                self._own(self._answers_of(event, [hook], given, folder, environment))
        return await self._answers_of(event, [h for h in hooks if not h.is_async], given, folder, environment)

    async def close(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _own(self, work: Coroutine[None, None, object]) -> asyncio.Task[object]:
        self._running.add(task := asyncio.create_task(work, name="hook"))
        task.add_done_callback(self._running.discard)
        return task

    async def _applying(
        self, hooks: list[HookSettings], is_covered_by: Callable[[str], bool]
    ) -> list[HookSettings]:
        """A command that is listed twice runs once."""
        applying = {}
        for hook in hooks:
            try:
                if hook.only_if and not await asyncio.to_thread(is_covered_by, hook.only_if):
                    continue
            except ValueError as error:  # It may be a guard.
                self._listener(Warned(f"A hook runs for every call, since its `if` is wrong: {error}."))
            applying[hook.command, hook.folder] = hook
        return list(applying.values())

    async def _answers_of(
        self,
        event: HookEvent,
        hooks: list[HookSettings],
        given: bytes,
        folder: Path,
        environment: Mapping[str, str],
    ) -> Answers:
        answers = Answers()
        endings = await asyncio.gather(*(self._ending_of(hook, given, folder, environment) for hook in hooks))
        for hook, ending in zip(hooks, endings, strict=True):
            name = f"The {event} hook `{' '.join(hook.command.split())[:100]}`"
            if isinstance(ending, Exit):
                answers.add(event, name, ending)
            else:
                answers.warnings.append(f"{name} {ending}")
        for warning in answers.warnings:
            self._listener(Warned(warning))
        return answers

    async def _ending_of(
        self, hook: HookSettings, given: bytes, folder: Path, environment: Mapping[str, str]
    ) -> Exit | str:
        """Its exit, or the rest of a sentence on why there is none."""
        ending, project = asyncio.Future[Exit | str](), self._project / (hook.folder or "")
        environment = {**environment, "CLAUDE_PROJECT_DIR": str(project)}

        def end(how: Exit | str) -> None:
            if not ending.done():
                ending.set_result(how)

        async def supervise() -> None:
            try:
                async with asyncio.timeout(hook.timeout):
                    await run_command(
                        hook.command, given, project if hook.folder else folder, environment, end
                    )
            except TimeoutError:
                end(f"was stopped after {hook.timeout:g} s. Raise its timeout if it needs longer.")
            except (CodeWaveError, OSError) as error:
                end(f"did not run. {error}")
            finally:
                end("was stopped.")

        task = self._own(supervise())
        try:
            return await ending
        except asyncio.CancelledError:
            task.cancel()
            raise


def _matches(matcher: str, subject: str) -> bool:
    """Plain names must match whole; anything else is a pattern that may match a part."""
    names = {subject, _OTHER_NAMES.get(subject, subject)}
    if matcher.strip() in ("", "*"):
        return True
    if re.fullmatch(r"[\w\s|,-]+", matcher):
        return not names.isdisjoint(re.split(r"[\s|,]+", matcher))
    return any(re.search(matcher, name) for name in names)
