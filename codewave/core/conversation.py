"""One session as every front end drives it."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from codewave.agent.catalog import copy_session
from codewave.agent.notes import Notes
from codewave.agent.worker import Worker
from codewave.base.concurrency import Changes, despite_cancel
from codewave.base.text import plain
from codewave.config import Folders
from codewave.core.audience import Audience
from codewave.core.handle import AgentHandle
from codewave.core.note_keeper import NoteKeeper
from codewave.core.persons_changes import PersonsChanges
from codewave.core.review import ReviewDesk
from codewave.core.rule_desk import RuleDesk
from codewave.core.workplace import Workplace
from codewave.delegation.workflows import Workflows
from codewave.errors import UsageError
from codewave.events import CommandProgress, PromptsReturned, Queued
from codewave.files.checkpoints import Checkpoints
from codewave.files.disk import shown
from codewave.languages.servers import LanguageServers
from codewave.project.prompt_commands import PromptCommand
from codewave.protocol.requests import Submit
from codewave.records import (
    BackgroundTask,
    ChangedFile,
    Context,
    Image,
    UserCommand,
    UserMessage,
    WorkflowStep,
)
from codewave.tasks.command import CommandTask
from codewave.tasks.local import LocalTasks
from codewave.tasks.scope import ShellCommand, TaskScope
from codewave.tasks.task import OUTPUT_CHARACTERS, whereabouts


class Conversation:
    """`attach` gives the text and the images that go with a prompt.

    `on_close` is what its handle awaits once the agent is gone.
    """

    def __init__(
        self,
        handle: AgentHandle,
        worker: Worker,
        on_close: list[Callable[[], Awaitable[None]]],
        audience: Audience,
        notes: NoteKeeper,
        scope: TaskScope,
        checkpoints: Checkpoints,
        workflows: Workflows,
        attach: Callable[[Submit], Awaitable[tuple[str, tuple[Image, ...]]]],
        prompt_commands: Mapping[str, PromptCommand],
        warnings: tuple[str, ...],
        place: Workplace,
        rules: RuleDesk,
        review: ReviewDesk,
        languages: LanguageServers,
    ) -> None:
        self.handle, self.agent, self.id = handle, handle.agent, handle.agent.session.id
        self.audience, self.scope, self.tasks = audience, scope, LocalTasks(scope)
        self.checkpoints, self.prompt_commands, self.warnings = checkpoints, prompt_commands, warnings
        self.worker, self.on_close, self._workflows, self.attach = worker, on_close, workflows, attach
        self.notes, self.place, self.rules = notes, place, rules
        self.review, self.languages = review, languages
        self._persons_changes = PersonsChanges(place.root, self.agent.session, rules.policy.hides)
        audience.listeners += [self._persons_changes.hear, languages.hear]
        on_close += [self._persons_changes.close, languages.close]
        self._commands: set[CommandTask] = set()
        self._stopping: set[CommandTask] = set()
        self._commands_changed = Changes()
        self._in_order = asyncio.Lock()
        self._cancels = 0
        on_close.append(lambda: self._commands_changed.until(lambda: not self._commands))

    async def submit(self, prompt: Submit, ready: Callable[[], Awaitable[object]] | None = None) -> None:
        """Queues a prompt with the files that it mentions, once `ready` has returned."""
        cancels = self._cancels
        async with self._in_order:
            mentioned, images = await self.attach(prompt)
            if changed := await self._persons_changes.take(self.agent.status == "idle"):
                self.worker.park(changed)
            if ready:
                await ready()
        message = UserMessage(
            text="\n\n".join(part for part in (prompt.text, prompt.piped) if part.strip()),
            attached="\n\n".join(filter(None, (prompt.attached, mentioned))),
            images=images,
        )
        if cancels == self._cancels:
            self.worker.submit(message, prompt.id, steer=prompt.steer)
        else:
            self.audience.emit(PromptsReturned((Queued(prompt.id, message.text),)))

    def cancel(self, reason: str = "cancelled") -> bool:
        """Stops the turn and the person's commands. False if neither ran."""
        self._cancels += 1
        commands, was_running = (
            [task for task in self._commands if task.running],
            self.agent.status == "running",
        )
        self._stopping.update(commands)
        for task in commands:
            task.stop("user")
        self.agent.cancel(reason)
        return bool(commands) or was_running

    def background(self) -> bool:
        """Ctrl-B: lets go of the person's commands and of the turn's calls. False if nothing was attached."""
        return any([self.handle.background(), *(task.release() for task in list(self._commands))])

    async def when_stopped(self) -> None:
        """Returns once a cancel has run its course, even if a new turn follows at once."""
        await self.worker.changes.until(lambda: self.agent.status != "terminating")
        await self._commands_changed.until(lambda: not self._stopping)

    async def run_line(self, text: str) -> None:
        """What the person typed after `!`."""
        machine = ""
        if there := re.fullmatch(r"\s*@([\w.-]+)\s*(.*)", text, re.DOTALL):
            machine, text = there.groups()
        if not (ending := re.fullmatch(r"(.*[^&|<>\\\s])\s*&\s*", text, re.DOTALL)):
            await self.run_command(text, machine=machine)
            return
        self.worker.refuse_if_closed()
        self.place.was_touched = True
        task = self.scope.start_command(ShellCommand(ending[1], background=True, machine=machine))
        told = f"The user started this in the background: {ending[1]}\n{whereabouts(task)}"
        self.worker.park(Context(text=told, line=f"In the background, as task {task.id}: {ending[1][:200]}"))

    async def run_command(self, text: str, folder: Path | None = None, machine: str = "") -> UserCommand:
        """The person's own command. It starts no turn; its output goes with the next one."""
        self.worker.refuse_if_closed()
        self.place.was_touched = True
        task = self.scope.start_command(ShellCommand(text, machine=machine), folder)

        def show(tail: str) -> None:
            if not task.background:
                self.audience.emit(CommandProgress(task.state, plain(tail)))

        task.on_progress = show
        self._commands.add(task)
        self.audience.emit(CommandProgress(task.state, ""))
        try:
            await task.attend()
        finally:
            record = await despite_cancel(self._record_command(task))
        return record

    def note_edited(self, *paths: Path) -> None:
        """By the person."""
        self.place.was_touched = True
        self._persons_changes.noted.update(paths)

    async def start_workflow(
        self, name: str, description: str, steps: tuple[WorkflowStep, ...]
    ) -> BackgroundTask:
        self.worker.refuse_if_closed()
        task = await self._workflows.start(description, steps, self.scope.shell.folder_for_person())
        self.worker.park(Context(text=f"The user started the saved workflow {name}.\n{whereabouts(task)}"))
        return task.state

    async def revert(self, file: ChangedFile, force: bool) -> None:
        cuts = len(self.agent.session.rewinds)
        await self.checkpoints.restore(file.first_prompt, "discard" if force else "ask", file.path, cuts)
        self.tell_of_revert(shown(self.place.root, file.path), "your edits to ")

    def tell_of_revert(self, what: str, whose: str = "") -> None:
        if self.agent.session.prompts:
            told = f"The user reverted {whose}{what}. Read it again before you edit it."
            self.worker.park(Context(text=told, line=f"You reverted {what}."))

    async def fork(self, folders: Folders) -> str:
        session, options = self.agent.session, self.agent.options
        if not session.prompts:
            raise UsageError("There is no history to start from yet.", "/new starts an empty conversation.")
        if problem := session.unsaved():
            raise UsageError(problem, "Make room first.")
        notes = Notes(project=str(folders.project), model=options.model, mode=options.permission_mode)
        if lease := self.place.lease:
            notes = notes.having(worktree=lease.record.name, worktree_owner=lease.record.owner)
        return await asyncio.to_thread(copy_session, session.path, notes)

    def unsaved(self) -> list[str]:
        return list(filter(None, (self.agent.session.unsaved(), self.checkpoints.unsaved())))

    async def _record_command(self, task: CommandTask) -> UserCommand:
        output = await self.scope.collect(task, OUTPUT_CHARACTERS)
        if task.record.leftover_id:
            output += f"\n[It left processes running, as task {task.record.leftover_id}.]"
        output += task.state.reason or ""
        if task.background:
            output += f"\n[It goes on as task {task.id}. {task.state.machine_note or ''}".rstrip() + "]"
        self.audience.emit(CommandProgress(task.state, output))
        self.worker.park(record := UserCommand(task=task.state, output=output))
        self._commands.discard(task)
        self._stopping.discard(task)
        self._commands_changed.announce()
        return record
