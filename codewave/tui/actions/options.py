"""The permission mode, the model, MCP servers and the theme."""

from typing import TYPE_CHECKING, get_args

from codewave.config import Effort, PermissionMode
from codewave.errors import UsageError
from codewave.tui.dialogs.picker import Pick, Picker
from codewave.tui.link import NO_MODEL

if TYPE_CHECKING:
    from codewave.tui.app import CodeWaveApp

_MODES: tuple[PermissionMode, ...] = get_args(PermissionMode)
_EFFORTS: dict[str, Effort | None] = {"default": None} | {level: level for level in get_args(Effort)}


def mode(app: "CodeWaveApp", name: str) -> None:
    conversation = app.link.conversation
    if not name:
        # One key too many must not switch every question off.
        cycle = [m for m in _MODES if m != "bypass" or app.workspace.settings.permission_mode == m]
        current = conversation.agent.options.permission_mode
        name = cycle[(cycle.index(current) + 1) % len(cycle)] if current in cycle else cycle[0]
    if name not in _MODES:
        raise UsageError(f"There is no mode {name}.", f"Choose one of: {', '.join(_MODES)}.")
    conversation.handle.set_mode(name)


def model(app: "CodeWaveApp", spec: str) -> None:
    conversation = app.link.conversation
    if spec:
        conversation.handle.set_model(spec)
        app.link.show_options()
    current = conversation.agent.options.model or "not set"
    app.chat.note(f"The model is {current}." + ("" if spec else " /model PROVIDER:NAME changes it."), "info")


def effort(app: "CodeWaveApp", level: str) -> None:
    levels = ", ".join(_EFFORTS)
    if level:
        if level not in _EFFORTS:
            raise UsageError(f"There is no effort {level}.", f"Choose one of: {levels}.")
        app.link.effort = _EFFORTS[level]
        app.workspace.set_effort(app.link.effort)
    current = app.link.effort or "the model's default"
    app.chat.note(f"The effort is {current}." + ("" if level else f" /effort takes {levels}."), "info")


async def setup(app: "CodeWaveApp", _: str) -> None:
    from codewave.tui.setup.dialog import SetupDialog

    async def closed(spec: str | None) -> None:
        if spec:
            with app.reporting():
                await app.workspace.reload_settings()
                model(app, spec)
                app.run_reported(app.lifetime.warm_up())
        elif app.link.conversation.agent.options.model is None:
            app.chat.note(str(NO_MODEL), "warning")

    await app.push_screen(SetupDialog(app.workspace.folders, app.workspace.settings), closed)


def mcp(app: "CodeWaveApp", _: str) -> None:
    app.chat.note_markdown(app.workspace.mcp.report())
    app.chat.follow()


async def theme(app: "CodeWaveApp", name: str) -> None:
    await app.theming.reload()
    if name:
        await app.theming.choose(name)
        return
    before = app.theme

    async def closed(chosen: str | None) -> None:
        app.theming.preview(chosen or before)
        if chosen:
            await app.perform("theme", chosen)

    picks = [Pick(name, name) for name in app.theming.names]
    await app.push_screen(Picker("Theme", picks, before, app.theming.preview), closed)
