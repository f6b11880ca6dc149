"""`codewave cancel`: ends running turns from another terminal."""

import argparse
import asyncio
import sys

from codewave.base.text import plain
from codewave.config import Folders
from codewave.errors import UsageError
from codewave.host.client import AppError, find_sessions, post, sessions_of
from codewave.host.registry import App, enclosing_project, running_apps


def command_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="codewave cancel",
        description="Cancel running turns, by default this folder's. Background tasks go on.",
        allow_abbrev=False,
    )
    which = parser.add_mutually_exclusive_group().add_argument
    which("session", nargs="?", metavar="SESSION", help="a session's id, or a unique prefix of it")
    which("--all", action="store_true", help="every running CodeWave, in any folder")
    parser.add_argument("--no-wait", action="store_true", help="return once the turns are terminating")
    return parser


def main(argv: list[str]) -> int:
    arguments = command_parser().parse_args(argv)
    folders, query = enclosing_project(), "?wait=false" if arguments.no_wait else ""

    if arguments.session is not None:
        app, session_id = asyncio.run(_find_session(folders, arguments.session.strip()))
        return asyncio.run(_cancel(folders, [app], f"/sessions/{session_id}/cancel{query}"))
    apps = [a for a in running_apps(folders.state) if arguments.all or a.project == str(folders.project)]
    if not apps and arguments.all:
        raise AppError("No CodeWave is running.", "There is nothing to cancel.")
    if not apps:
        raise AppError(f"No CodeWave is running in {folders.project}.", "Add --all to reach other folders.")
    return asyncio.run(_cancel(folders, apps, f"/cancel{query}"))


async def _find_session(folders: Folders, prefix: str) -> tuple[App, str]:
    if not prefix:
        raise UsageError("The session's id is empty.", "Give an id, or leave it out.")
    found = await find_sessions(folders.state, prefix)
    if not found:
        raise AppError(
            f"Session {prefix[:80]!r} was not found in any running CodeWave.",
            "Leave it out to cancel this folder's turns.",
        )
    if len(found) > 1:
        raise AppError(f"Several sessions begin with {prefix!r}.", f"Use one of {', '.join(sorted(found))}.")
    session_id, app = found.popitem()
    return app, session_id


async def _cancel(folders: Folders, apps: list[App], target: str) -> int:
    async def cancel_in(app: App) -> int | None:
        """How many turns were running, or None if it failed."""
        try:
            await sessions_of(app)
            answer = await post(app, target)
        except AppError as error:
            if app not in await asyncio.to_thread(running_apps, folders.state):
                return 0  # it has just exited, and its turns with it
            print(f"codewave: {plain(str(error))}", file=sys.stderr)
            return None
        for session_id in answer["cancelled"]:
            print(f"Cancelled the turn of session {session_id}.")
        return len(answer["cancelled"])

    counts = await asyncio.gather(*map(cancel_in, apps))
    if all(count == 0 for count in counts):
        print("No turn was running.")
    return int(None in counts)
