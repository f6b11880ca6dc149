"""Hands a script's prompt to a host, and leaves: `--background` and `sessions send`."""

import sys
from collections.abc import Mapping
from typing import Any

from codewave.agent.catalog import locate_session
from codewave.base.text import plain
from codewave.errors import NO_MODEL, SessionError, UsageError
from codewave.headless.piped import read_piped
from codewave.host.opener import HostOpener
from codewave.protocol.client import Client
from codewave.protocol.requests import Leave, ListUnsaved, Submit
from codewave.protocol.slash import parse

# An agent's command may be the sender, so nothing here may widen what the conversation can do.
_FOR_SCRIPTS = ("steer", "cancel", "background", "compact", "rename", "cost")


async def start_in_background(folder: str, flags: Mapping[str, Any], prompt: str) -> int:
    async with HostOpener(folder, flags, is_screen=False) as opener:
        resume = opener.settings.resume or None
        if resume or opener.settings.continue_last:
            resume, _ = locate_session(opener.folders, resume)
            if any(line.id == resume for line in await opener.live()):  # Flags must not change a live one.
                raise SessionError(
                    f"Session {resume} is open in another CodeWave.",
                    f"Use: codewave sessions send {resume} TEXT",
                )
        elif opener.settings.model is None:
            raise UsageError(*NO_MODEL)
        piped = await read_piped(optional=bool(prompt.strip()), warn=_warn)
        client = await opener.connect(lambda _event: None, resume)
        if answer := await _hand_over(client, Submit(prompt, piped=piped, waits_for_tools=True)):
            _warn(answer)
        print(client.snapshot.session_id)
    return 0


async def send(opener: HostOpener, session_id: str, text: str) -> int:
    if not text.strip():
        raise UsageError("There is no prompt.", "Give some text.")
    # As piped input it attaches no file, which would pass none of the conversation's rules.
    line = Submit("", piped=text, waits_for_tools=True)
    if invocation := _command_in(text):
        name, argument = invocation
        line = Submit("", piped=argument, steer=True) if name == "steer" else Submit(text)
    async with opener.visit(session_id, resumes=True) as client:
        if answer := await _hand_over(client, line):
            print(plain(answer))
    return 0


def _command_in(text: str) -> tuple[str, str] | None:
    try:
        if (invocation := parse(text)) is None:
            return None
        if invocation.command.name in _FOR_SCRIPTS:
            return invocation.command.name, invocation.argument
    except UsageError:
        if text.split()[0][1:].lower() in _FOR_SCRIPTS:
            raise
    allowed = ", ".join(f"/{name}" for name in _FOR_SCRIPTS)
    raise UsageError(
        f"A script cannot send {text.split()[0][:80]}, only {allowed}.",
        "Type it after codewave attach. A space in front sends it as text.",
    )


async def _hand_over(client: Client, line: Submit) -> str | None:
    """Gives what a slash command says."""
    for warning in client.snapshot.warnings:
        _warn(warning)
    try:
        if client.snapshot.model is None:
            raise UsageError(*NO_MODEL)
        answer = await client.request(line)
        for sentence in await client.request(ListUnsaved()):
            _warn(sentence)
    finally:
        await client.request(Leave("detach"))  # A host with nothing to do has closed by then.
    return answer.text if answer else None


def _warn(text: str) -> None:
    print(f"codewave: {plain(text)}", file=sys.stderr)
