"""The one place where a conversation, its agent and its subagents are put together."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

from codewave.agent.agent import Agent, AgentIdentity, AgentOptions
from codewave.agent.briefing import Briefing, Source, fixed
from codewave.agent.catalog import LOG_NAME
from codewave.agent.notes import Notes
from codewave.agent.protocols import Admission, Tool
from codewave.agent.session import Session
from codewave.agent.worker import Worker
from codewave.base.concurrency import despite_cancel
from codewave.config import Folders, OutsideAgentSettings, PermissionMode
from codewave.core.audience import Audience
from codewave.core.conversation import Conversation
from codewave.core.definitions import Definitions
from codewave.core.handle import AgentHandle
from codewave.core.mentions import attach
from codewave.core.note_keeper import NoteKeeper
from codewave.core.repositories import Repositories
from codewave.core.review import ReviewDesk
from codewave.core.rule_desk import RuleDesk
from codewave.core.toolsets import leading_tools, working_tools
from codewave.core.undoable import Writing, note_task, unwatched
from codewave.core.workplace import Workplace
from codewave.core.worktree_store import WorktreeStore
from codewave.delegation.subagents import Assignment, Subagents
from codewave.delegation.workflows import Workflows
from codewave.engines.acp.engine import Loan, OutsideEngine
from codewave.engines.native.budget import Budget
from codewave.engines.native.compaction import Compactor
from codewave.engines.native.model_loop import ModelLoop
from codewave.engines.native.system_prompt import git_at_the_start, permission_mode, role, surroundings
from codewave.engines.switch import EngineSwitch, check_model
from codewave.errors import CodeWaveError
from codewave.events import (
    Approver,
    Event,
    Listener,
    Outcome,
    Recorded,
    TaskChanged,
    Warned,
    new_id,
)
from codewave.files.buffers import Buffers
from codewave.files.checkpoint_store import FOLDER_NAME
from codewave.files.checkpoints import Checkpoints
from codewave.files.snapshot_store import SnapshotStore, folder_for
from codewave.files.snapshots import Snapshots
from codewave.files.writer import FileWriter
from codewave.hooks.calls import CallHooks
from codewave.hooks.notifying import NotificationHooks
from codewave.hooks.runner import HookRunner
from codewave.hooks.tidying import Tidying
from codewave.hooks.turns import PromptHooks, StopHooks
from codewave.languages.servers import LanguageServers
from codewave.llm.pool import ModelPool
from codewave.mcp.servers import McpServers
from codewave.mcp.toolbox import Toolbox
from codewave.permissions.gate import Gate, clear_command
from codewave.permissions.modes import Modes
from codewave.permissions.policy import Policy
from codewave.permissions.sandbox import explain
from codewave.project.agent_types import AgentType
from codewave.project.folder_instructions import FolderInstructions
from codewave.records import Compacted, Notice, Reply, SubagentUsage
from codewave.tasks.machines.machines import Machines
from codewave.tasks.machines.relays import Relays
from codewave.tasks.machines.task import RemoteTask
from codewave.tasks.scope import TaskScope
from codewave.tasks.shell import Shell
from codewave.tasks.spawner import Spawner
from codewave.tasks.store import MAIN
from codewave.tasks.supervisor import Supervisor


async def wire_conversation(
    *,
    resume: str | None,
    restored: Collection[str],
    worktree: str | None,
    audience: Audience,
    approver: Approver | None,
    buffers: Buffers | None,
    folders: Folders,
    worktrees: WorktreeStore,
    repositories: Repositories,
    models: ModelPool,
    mcp: McpServers,
    spawner: Spawner,
    writer: FileWriter,
    subagent_slots: asyncio.Semaphore,
    environment: Callable[[], Mapping[str, str]],
    control_socket: str,
    stops_machines: Callable[[], bool],
) -> Conversation:
    """`restored` names what is taken from the session's notes. `worktree` names a new one, if empty any.

    The parameters from `folders` on belong to the workspace, and serve all of its conversations.
    """
    settings, emit = models.settings, audience.emit

    # What people's files define. All agents share the one policy, so a subagent never has more rights.
    policy = await asyncio.to_thread(Policy, folders, settings)
    read = asyncio.to_thread
    modes = await read(Modes, policy, folders, emit)
    defined = await read(Definitions.load, folders, settings, policy.guards)
    warnings = [*policy.warnings, *defined.warnings]

    # The mode, which may be refused, and so comes before anything is made.
    folder = folders.sessions / (resume or new_id())
    notes = await read(Notes.read, folder)
    restores_mode = "permission_mode" in restored
    remembers = restores_mode or "permission_mode" not in settings.model_fields_set
    await modes.start(notes.mode if restores_mode else None, remembers=remembers)
    warnings += modes.warnings

    # Where it works.
    owner = notes.worktree_owner or folder.name
    main_place = await read(
        Workplace.find, worktrees, folders.project, owner, folder.name, worktree, notes.worktree
    )
    warnings += filter(None, [main_place.news])
    main_policy = main_place.rules(policy)
    languages = await read(LanguageServers, main_policy, folders, settings, environment, emit, bool(approver))
    main_shell = Shell(main_place.root, environment, settings.shell.init)

    # What is stored: the log, the tasks and the checkpoints.
    try:
        main_session = await _open_session(
            folder.name, folder / LOG_NAME, bool(resume), main_shell, emit, models
        )
    except CodeWaveError:
        await main_place.leave()
        raise
    if count := main_session.damaged_lines:
        lines = f"{count} damaged line{'s' * (count > 1)}"
        warnings.append(f"Left out {lines} of {main_session.path}. The rest of the session is here.")
    machines = Machines(settings.machines, Relays(environment), folders.state, policy.guards)
    supervisor = Supervisor(
        folder,
        spawner,
        int(settings.tasks.log_limit_mb * 1e6),
        control_socket,
        models.secrets,
        explain,
        machines,
    )
    if resume:
        await supervisor.restore()
    store = SnapshotStore(folder_for(folders.sessions, main_place.root))
    snapshots = Snapshots(main_place.root, store, [folders.state], models.secrets)
    checkpoints = Checkpoints(
        folder / FOLDER_NAME, lambda: main_session.last_prompt_number, writer.lock, emit, snapshots
    )
    supervisor.observers.append(partial(note_task, checkpoints.watcher))
    approver = approver and unwatched(approver)
    undoable_writer = writer.observed(checkpoints.record)
    hooks = HookRunner(
        lambda: models.settings.hooks,
        main_session.path,
        main_place.root,
        lambda: policy.mode,
        environment,
        emit,
    )
    budget = Budget(settings.max_turns, settings.max_cost)

    # What the session had when it was last open.
    main_model = settings.model
    if "model" in restored and notes.model:
        try:
            main_model = check_model(notes.model, models)
        except CodeWaveError as error:
            warnings.append(f"This conversation's model, {notes.model}, cannot be used here. {error}")
    if "unsent" in restored:
        warnings += ["The last turn was cut short. Send a prompt to go on."] * notes.is_working
        audience.activity.returned = {new_id(): text for text in notes.still_unsent(main_session.prompts)}

    def wire_agent(
        session: Session,
        place: Workplace,
        scope: TaskScope,
        gate: Gate,
        model: str | None,
        kind: AgentType | None = None,
        more_tools: Sequence[Tool] = (),
        more_sources: Sequence[Source] = (),
        admission: Admission | None = None,
        on_close: Sequence[Callable[[], Awaitable[None]]] = (),
    ) -> tuple[AgentHandle, Worker]:
        """The main agent has no `kind`."""
        root, files = place.root, session.files
        # A subagent's worktree may be gone by the time of a rewind.
        saver = undoable_writer if place is main_place else writer
        writing = Writing(checkpoints.watcher if place is main_place else None)
        servers = languages if place is main_place else None
        tools, about = working_tools(
            root, scope, gate, files, saver, buffers, servers, settings.tasks.timeout
        )
        tools = [*(tool for tool in tools if kind is None or tool.name in kind.tools), *more_tools]
        sources = [
            surroundings(root, place.briefing),
            fixed({"the standing instructions": defined.instructions}),
        ]
        sources += [about[tool.name] for tool in tools if tool.name in about]
        toolbox = Toolbox(mcp.working_in(main_place.root), gate, session.path)
        if has_mcp := kind is None or kind.has_mcp:
            sources.append(toolbox.brief)
        briefing = Briefing(
            session,
            role(kind.instructions if kind else None),
            [] if kind else [git_at_the_start(root, gate.hides)],
            [*sources, *more_sources],
            [
                permission_mode(lambda: policy.mode),
                FolderInstructions(root, place.rules(policy).guards, lambda text: emit(Warned(text))),
            ],
        )

        def tools_now() -> list[Tool]:
            return tools + (toolbox.tools() if has_mcp else [])

        def outside_engine(name: str, program: OutsideAgentSettings) -> OutsideEngine:
            def mode() -> PermissionMode:
                return "plan" if kind and kind.read_only else policy.mode

            denies, seconds = partial(policy.book.rules, "deny"), settings.cancel_timeout
            loan = Loan(name, root, scope, gate, gate.approver, saver, emit, seconds, mode, denies)
            return OutsideEngine(loan, program, environment)

        def starts_no_turn(notice: Notice) -> bool:
            """A subagent has no others, since no later prompt would take them along."""
            if place.is_set_up(notice.task.id):
                return True
            return kind is None and (notice.task.stopped_by == "user" or engine.model is None)

        def halt(reason: str) -> None:
            emit(Warned(reason))
            worker.cancel(reason)

        tidying = Tidying(files, writer, writing.call)
        call_hooks = CallHooks(hooks, root, tidying, place.rules(policy).covers, halt, emit)
        loop = ModelLoop(
            lambda: models.get(engine.model),
            briefing,
            lambda: [call_hooks.around(writing.watched(tool)) for tool in tools_now()],
            Compactor(lambda: (task.state for task in scope.own() if task.background)),
            budget,
            scope.owner,
        )
        engine: EngineSwitch = EngineSwitch(model, models, loop, outside_engine, writing.call)
        hooked = engine if kind else StopHooks(engine, hooks, root, tidying)
        worker = Worker(session, hooked, session.listener, settings.cancel_timeout, starts_no_turn, admission)
        scope.report_to(lambda task: worker.hear(task.notices()))
        if kind is None or place is not main_place:
            place.set_up(settings, lambda: policy.mode, scope, worker, emit)
        identity = AgentIdentity(session.id, kind.name if kind else MAIN)
        agent = Agent(worker, identity, lambda: AgentOptions(engine.model, policy.mode))
        before_close = (
            (lambda: None) if kind else lambda: supervisor.leave_machines(stopping=stops_machines())
        )
        return AgentHandle(
            agent, worker, modes.set, engine, scope, checkpoints, session.listener, on_close, before_close
        ), worker

    async def run_subagent(job: Assignment) -> Outcome | None:
        if not job.worktree:
            return await run_in(main_place, job)
        name = f"agent-{job.worktree}"
        find = partial(Workplace.find, worktrees, main_place.root, job.worktree, folder.name, name)
        finding = asyncio.ensure_future(read(find, name if job.is_resumed else ""))
        try:
            return await run_in(await asyncio.shield(finding), job)
        finally:

            async def leave() -> None:
                kept = await (await finding).leave(commits=True)
                job.on_kept(kept or "It changed nothing, so its worktree is removed.")

            await despite_cancel(leave())

    async def run_in(place: Workplace, job: Assignment) -> Outcome | None:
        kind, log, rules = job.kind, job.log, place.rules(policy)

        def hear(event: Event) -> None:
            job.show(event)
            match event:
                case Recorded(Reply() | Compacted() | SubagentUsage() as paid) if paid.model:
                    main_session.append(SubagentUsage(model=paid.model, usage=paid.usage))

        model = main.agent.options.model
        if kind.model:  # One without a provider is of the main agent's.
            model = (
                kind.model if ":" in kind.model or not model else f"{model.partition(':')[0]}:{kind.model}"
            )
        shell = main_shell.copy(None if place is main_place else place.root)
        scope = TaskScope(supervisor, log.stem, shell, partial(clear_command, rules))
        session = await _open_session(log.stem, log, job.is_resumed, shell, hear, models)
        gate = Gate(rules, job.ask, emit, job.asker, kind.read_only, modes)
        handle, _ = wire_agent(session, place, scope, gate, model, kind)
        try:
            handle.agent.send(job.prompt)
            return await handle.when_finished()
        finally:
            try:
                await despite_cancel(handle.dispose())
            finally:
                if session.failure:
                    emit(
                        Warned(f"The history of subagent {session.id} is not saved whole: {session.failure}.")
                    )

    # The main agent, which alone delegates.
    main_scope = TaskScope(supervisor, MAIN, main_shell, partial(clear_command, main_policy))
    main_gate = Gate(main_policy, approver, emit, modes=modes)
    subagents = Subagents(main_scope, defined.agent_types, run_subagent, subagent_slots, approver)
    workflows = Workflows(main_scope, subagents, main_gate)
    main_tools, listings = leading_tools(
        main_scope, main_gate, subagents, workflows, defined.skills, lambda: policy.mode == "plan"
    )

    async def leave_place() -> None:
        for task in supervisor.tasks.values():
            if isinstance(task, RemoteTask) and task.running:
                emit(Warned(task.farewell()))
        if kept := await main_place.leave():
            emit(Warned(kept))

    prompt_hooks = PromptHooks(hooks, main_place.root, main_scope, bool(resume))
    notifications = NotificationHooks(hooks, main_place.root)
    audience.listeners += [prompt_hooks.hear, notifications.hear]
    on_close: list[Callable[[], Awaitable[None]]] = [prompt_hooks.close, notifications.close, hooks.close]
    on_close += [supervisor.close, checkpoints.close, leave_place]
    main, main_worker = wire_agent(
        main_session,
        main_place,
        main_scope,
        main_gate,
        main_model,
        None,
        main_tools,
        [*listings.values(), prompt_hooks.after_compaction],
        prompt_hooks,
        on_close,
    )
    supervisor.observers.insert(0, lambda task: emit(TaskChanged(task.state)) if task.background else None)
    for task in main_scope.own():
        main_worker.hear(task.notices(), waking=False)

    activity = audience.activity if "unsent" in restored else None
    notes = notes.having(project=str(folders.project), worktree=main_place.name)
    keeper = NoteKeeper(notes, main.agent, activity, models.secrets)
    audience.listeners.append(keeper.hear)
    on_close.append(keeper.close)
    return Conversation(
        main,
        main_worker,
        on_close,
        audience,
        keeper,
        main_scope,
        checkpoints,
        workflows,
        partial(
            attach, root=main_place.root, seen=main_session.files.for_mentions, gate=main_gate, listener=emit
        ),
        defined.commands,
        tuple(warnings),
        main_place,
        RuleDesk(policy, modes),
        ReviewDesk(main_place.root, checkpoints, main_session, repositories),
        languages,
    )


async def _open_session(
    session_id: str, log: Path, exists: bool, shell: Shell, listener: Listener, models: ModelPool
) -> Session:
    def hear(event: Event) -> None:
        if isinstance(event, Recorded) and isinstance(event.record, Reply):
            shell.note_reply()
        listener(event)

    session = Session(session_id, log, hear, models.secrets)
    if exists:
        try:
            await despite_cancel(asyncio.to_thread(session.reopen))
        except asyncio.CancelledError:
            session.close()
            raise
    return session
