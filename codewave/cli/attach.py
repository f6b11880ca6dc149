"""`codewave attach`: the app on a conversation of any project, live or ended."""

import argparse

from codewave.agent.catalog import locate_session
from codewave.cli.app import run_screen
from codewave.cli.arguments import add_agent_flags, given_settings
from codewave.errors import UsageError
from codewave.host.registry import enclosing_project, running_apps


def command_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="codewave attach",
        description="Return to a conversation: this folder's live one, else one that you choose.",
        allow_abbrev=False,
    )
    parser.add_argument("id", nargs="?", metavar="ID", help="a session's name, or a unique prefix of its id")
    add_agent_flags(parser)
    return parser


def main(argv: list[str]) -> int:
    flags = given_settings(arguments := command_parser().parse_args(argv))
    flags.pop("id", None)
    folders, given = enclosing_project(), arguments.id
    live = [app.conversation for app in running_apps(folders.state) if app.conversation]
    if given is None:
        here = [line.id for line in live if line.project == str(folders.project) and not line.is_closing]
        if len(here) != 1:
            from codewave.cli.sessions import choose_and_attach

            return choose_and_attach(folders, argv)
        given = here[0]
    session_id, project = locate_session(folders, given, live)
    if not project.is_dir():
        raise UsageError(
            f"The folder of session {session_id}, {project}, is gone.",
            f"If it was moved, run codewave --resume {session_id} in its new place.",
        )
    return run_screen(str(project), flags | {"resume": session_id})
