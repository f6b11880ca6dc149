"""Serves the protocol in this process: one snapshot, then events, and an answer to each request."""

import asyncio
from collections.abc import Awaitable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from codewave.core import ide_requests, merging
from codewave.core.conversation import Conversation
from codewave.core.costs import Meter
from codewave.core.slash import own_commands, submit
from codewave.events import Event, Listener
from codewave.files.restoring import ChangedSince
from codewave.llm.menu import model_menu
from codewave.project.workflows import workflow_names
from codewave.protocol import requests as r
from codewave.protocol.mcp import CompleteArgument, ListResources
from codewave.protocol.snapshot import Snapshot

if TYPE_CHECKING:
    from codewave.core.workspace import Workspace

T = TypeVar("T")


class LocalClient:
    def __init__(
        self,
        workspace: "Workspace",
        conversation: Conversation,
        listener: Listener,
        more_warnings: tuple[str, ...] = (),
    ) -> None:
        session, options = conversation.agent.session, conversation.agent.options
        self._mcp = workspace.mcp_desk(conversation)
        self.snapshot = Snapshot(
            session.id,
            conversation.notes.name,
            conversation.place.root,
            list(session.records),
            session.usage,
            {task.id: task for task in conversation.tasks.current()},
            options.model,
            options.permission_mode,
            workspace.models.effort,
            own_commands(conversation, self._mcp),
            (*more_warnings, *conversation.warnings),
            conversation.audience.activity.copy(),
        )
        self._workspace, self._conversation, self._listener = workspace, conversation, listener
        self._meter = Meter(session.spending)
        conversation.audience.listeners.append(self._hear)

    def detach(self) -> None:
        if self._hear in (listeners := self._conversation.audience.listeners):
            listeners.remove(self._hear)

    async def request(self, request: r.Request[T]) -> T:
        return cast(T, await self._answer(request))

    def _hear(self, event: Event) -> None:
        self.snapshot.apply(event)
        self._listener(event)

    async def _answer(self, request: r.Request[Any]) -> object:
        workspace, conversation = self._workspace, self._conversation
        handle, tasks, checkpoints = conversation.handle, conversation.tasks, conversation.checkpoints
        match request:
            case r.Submit():
                return await submit(workspace, conversation, self._mcp, request)
            case r.MayShow(path):
                return bool((await conversation.attach(r.Submit("", in_view=r.InView(path))))[0])
            case r.TakeBack(prompt_id):
                return conversation.worker.take_back(prompt_id)
            case r.RunOwnCommand(command):
                await conversation.run_line(command)
            case r.Cancel():
                return self._mcp.cancel() | conversation.cancel()
            case ListResources():
                return await self._mcp.resources()
            case CompleteArgument(line):
                return await self._mcp.complete(line)
            case r.Background():
                return conversation.background()
            case r.AnswerApproval(approval_id, approval):
                return conversation.audience.answer(approval_id, approval)
            case r.SetOptions(model, mode):
                if model is not None:
                    handle.set_model(model)
                if mode is not None:
                    await conversation.rules.modes.choose(mode)
            case r.ListRules():
                return await conversation.rules.listed()
            case r.AddRule(kind, text, for_session):
                await conversation.rules.policy.add_rules(kind, [text], save=not for_session)
            case r.RemoveRule(kind, text):
                await conversation.rules.remove(kind, text)
            case r.WhenStopped():
                await conversation.when_stopped()
            case r.WhenFinished():
                return await handle.when_finished()
            case r.Claim(prompt_ids):
                return conversation.audience.claim(prompt_ids)
            case r.Fork():
                return await conversation.fork(workspace.folders)
            case r.ListUnsaved():
                return tuple(conversation.unsaved())
            case r.WarmUp():
                await workspace.warm_up()
            case r.ReloadSettings():
                await workspace.reload_settings()
            case r.GetKeysInUse():
                return tuple(workspace.models.secrets())
            case r.GetShell():
                return conversation.scope.shell.folder_for_person(), conversation.scope.shell.environment
            case r.ListModels(asks_server):
                return await model_menu(handle.agent.options.model, workspace.settings, asks_server)
            case r.GetFigures():
                return await self._meter.figures(handle.agent.options.model, workspace.models)
            case r.ListWorkflows():
                return tuple(await asyncio.to_thread(workflow_names, workspace.folders))
            case r.ListKeptElsewhere():
                return tuple(await workspace.kept_elsewhere())
            case r.MeasureTasks():
                return tuple(await tasks.measured())
            case r.GetTaskOutput(task_id):
                return await tasks.output(task_id)
            case r.StopTask(task_id):
                await tasks.stop(task_id)
            case r.KeepTask(task_id, keep):
                await (tasks.keep_all() if task_id is None else tasks.set_keep(task_id, keep))
            case r.TypeToTask(task_id, text):
                await tasks.send_input(task_id, text)
            case r.RunTaskAgain(task_id):
                return await tasks.run_again(task_id)
            case r.ListChanges(since_prompt):
                by_prompt = tuple(
                    (n, tuple(files)) for n, files in (await checkpoints.changes_by_prompt()).items()
                )
                files = tuple(await checkpoints.changes(since_prompt))
                prompts, uncovered = tuple(handle.agent.session.prompts), checkpoints.watcher.uncovered
                return r.FileChanges(files, by_prompt, prompts, uncovered, await handle.can_undo_rewind())
            case r.SaveFile(path, data, over):
                conversation.note_edited(path)
                async with checkpoints.watcher.saving(path):
                    return await workspace.writer.save(path, data, over)
            case r.RevertFile(file, force):
                return await _contested(conversation.revert(file, force))
            case r.Rewind(prompt, of_conversation, of_files, force, keep):
                conversation.cancel()
                return await _contested(
                    handle.rewind(
                        prompt, conversation=of_conversation, files=of_files, force=force, keep_theirs=keep
                    )
                )
            case r.UndoRewind(force, keep):
                return await _contested(handle.undo_rewind(force=force, keep_theirs=keep))
            case r.PreviewRewind(prompt):
                return await handle.preview_rewind(prompt)
            case r.PreviewMerge(name):
                return await merging.preview_merge(conversation, name)
            case r.Merge(name, seen):
                return await merging.merge(conversation, name, seen)
            case r.DiscardWorktree(name, seen):
                await merging.discard(conversation, name, seen)
            case _:
                return await ide_requests.answer(workspace, conversation, request)
        return None


async def _contested(undoing: Awaitable[None]) -> tuple[Path, ...]:
    try:
        await undoing
    except ChangedSince as refusal:
        return tuple(refusal.paths)
    return ()
