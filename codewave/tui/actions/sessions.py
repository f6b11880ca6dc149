"""Moving between conversations, and leaving."""

from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from codewave.tui.dialogs.picker import Pick, Picker

if TYPE_CHECKING:
    from codewave.tui.app import CodeWaveApp


async def clear(app: "CodeWaveApp", _: str) -> None:
    await _switch(app, None)


async def resume(app: "CodeWaveApp", session_id: str) -> None:
    current = app.link.conversation.agent.session.id
    if session_id == current:
        app.chat.note("This is that conversation.", "info")
    elif session_id:
        await _switch(app, session_id)
    elif earlier := [session for session in await app.workspace.sessions() if session.id != current]:
        picks = [
            Pick(s.id, s.title, f"{datetime.fromtimestamp(s.updated_ms / 1000):%Y-%m-%d %H:%M}")
            for s in earlier
        ]
        await app.pick(Picker("Resume a conversation", picks), partial(app.perform, "resume"))
    else:
        app.chat.note("This folder has no earlier conversation.", "info")


def compact(app: "CodeWaveApp", instructions: str) -> None:
    conversation = app.link.conversation

    async def run() -> None:
        await conversation.when_stopped()
        await conversation.handle.compact(instructions)

    app.run_reported(run())
    app.chat.follow()


async def cost(app: "CodeWaveApp", _: str) -> None:
    app.chat.note_markdown(await app.link.conversation.cost_report())
    app.chat.follow()


async def leave(app: "CodeWaveApp", _: str) -> None:
    await app.lifetime.quit()


async def mention_kept_tasks(app: "CodeWaveApp") -> None:
    for task in await app.workspace.kept_elsewhere():
        app.chat.note(
            f"The kept task {task.id}, {task.title}, is still running. /resume {task.session_id} shows it.",
            "info",
        )


async def _switch(app: "CodeWaveApp", session_id: str | None) -> None:
    left = app.link.conversation
    await app.link.open(session_id)
    news = ["Resumed." if session_id else "This is a new conversation."]
    if running := sum(task.running for task in left.background_tasks()):
        news.append(
            f"{running} {'task runs' if running == 1 else 'tasks run'} on, in /tasks. "
            "The conversation that you left hears the outcome when you /resume it."
        )
    app.chat.note(" ".join(news), "info")
