"""`codewave sessions`: the conversations of every project, from any terminal or script."""

import argparse
import asyncio
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import NoReturn

from codewave.agent.catalog import bring_here, locate_session
from codewave.base.markdown import one_line
from codewave.cli.terminal import replace_unprintable, run_dialog, table
from codewave.config import Folders
from codewave.errors import UsageError
from codewave.host.registry import enclosing_project, live_conversations, running_apps
from codewave.records import LiveConversation

_HEADINGS = ("ID", "NAME", "STATUS", "TASKS", "LINES", "COST", "PROJECT", "LAST LINE")
_NAME_CHARACTERS, _LINE_CHARACTERS = 30, 60


def main(argv: list[str]) -> int:
    arguments = command_parser().parse_args(argv)
    folders = enclosing_project()
    if arguments.verb is None:
        return choose_and_attach(folders, [])
    replace_unprintable()
    if arguments.verb == "list":
        _list(live_conversations(folders.state), arguments.json)
        return 0
    live = [app.conversation for app in running_apps(folders.state) if app.conversation]
    session_id, project = locate_session(folders, arguments.id, live)
    if arguments.verb != "move":
        return asyncio.run(_act(folders, session_id, arguments))
    if (here := Folders.of(".")).project != project:
        bring_here(here, session_id, is_certain=True)
    print(f"Session {session_id} now belongs to {here.project}.")
    return 0


def choose_and_attach(folders: Folders, flags: Sequence[str]) -> int:
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError(
            "Choosing a conversation needs a terminal.", "In a script or a pipe, use: codewave sessions list."
        )
    from codewave.host.opener import HostOpener
    from codewave.tui.overview.app import SessionsApp

    if chosen := run_dialog(app := SessionsApp(HostOpener(folders.project, {}, is_screen=False))):
        _run_instead("attach", chosen, *flags)
    return app.return_code or 0


def _run_instead(*arguments: str) -> NoReturn:
    """The app sets Textual up before importing it, so it needs a fresh process."""
    program = sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 1]
    os.execv(sys.executable, [sys.executable, *program[1:], *arguments])


def command_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="codewave sessions",
        description="The conversations of every project. With no command, opens the overview.",
        allow_abbrev=False,
    )
    add = parser.add_subparsers(dest="verb", title="commands").add_parser
    add("list", help="print the live ones").add_argument(
        "--json", action="store_true", help="as a JSON array"
    )
    send = add("send", help="queue a prompt, and return at once")
    wait = add("wait", help="wait for the work's end, print the answer, and exit as -p does")
    stop = add("stop", help="end a conversation's turn, tasks and process")
    for command in (send, wait, stop, add("move", help="make an ended one belong to this folder")):
        command.add_argument("id", metavar="ID", help="a session's name, or a unique prefix of its id")
    send.add_argument("text", metavar="TEXT")
    return parser


async def _act(folders: Folders, session_id: str, arguments: argparse.Namespace) -> int:
    from codewave.host.opener import HostOpener

    async with HostOpener(folders.project, {}, is_screen=False) as opener:
        if arguments.verb == "send":
            from codewave.cli.sending import send

            return await send(opener, session_id, arguments.text)
        if arguments.verb == "wait":
            from codewave.cli.waiting import wait

            return await wait(opener, session_id)
        was_live = await opener.stop(session_id)
    print(f"Stopped session {session_id}." if was_live else f"Session {session_id} had already ended.")
    return 0


def _list(live: list[LiveConversation], as_json: bool) -> None:
    if as_json:
        print(json.dumps([_as_json(line) for line in live]))
    else:
        print(table([_HEADINGS, *map(_row, live)]) if live else "No conversation is live.")


def _as_json(line: LiveConversation) -> dict[str, object]:
    added, removed = line.lines_changed
    return {
        **{key: asdict(line)[key] for key in ("id", "name", "project", "pid", "status", "title", "question")},
        "lastLine": line.last_line,
        "runningTasks": line.running_tasks,
        "linesAdded": added,
        "linesRemoved": removed,
        "dollars": line.dollars,
    }


def _row(line: LiveConversation) -> Sequence[str]:
    return (
        line.id,
        one_line(line.name or line.title, _NAME_CHARACTERS),
        line.status,
        str(line.running_tasks or ""),
        "+{} -{}".format(*line.lines_changed) if any(line.lines_changed) else "",
        f"${line.dollars:.2f}" if line.dollars else "",
        one_line(line.project),
        one_line(line.question or line.last_line, _LINE_CHARACTERS),
    )
