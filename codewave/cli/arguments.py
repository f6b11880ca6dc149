"""The flags. Each one's setting is its name with underscores."""

import argparse
from typing import Any

# Each is a module of this package with `command_parser()` and `main(argv) -> int`.
SUBCOMMANDS = ("acp", "attach", "cancel", "completion", "doctor", "mcp", "sessions", "tasks")

_EPILOG = """\
other commands:
  codewave attach [ID]                   return to a conversation
  codewave sessions [list|send|wait|stop|move]
                                         see and control the conversations of every project
  codewave tasks [list|show|logs|wait|stop]
                                         see and control this folder's background tasks
  codewave cancel [SESSION | --all]      cancel running turns
  codewave mcp [list|login|logout]       see the MCP servers, and log in to them
  codewave acp                           serve an editor over the Agent Client Protocol
  codewave completion SHELL              print the completion script for bash, zsh or fish
  codewave doctor                        check the settings, model, shell and terminal"""


def app_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="codewave",
        description="A terminal IDE with a coding agent whose long work never blocks you.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("folder", nargs="?", default=".", metavar="DIR", help="the project (default: here)")
    add_app_flags(parser)
    return parser


def add_app_flags(parser: argparse.ArgumentParser) -> None:
    without_screen = parser.add_mutually_exclusive_group().add_argument
    without_screen(
        "-p",
        "--print",
        dest="prompt",
        nargs="?",
        const="",
        help="print the answer and exit; piped input is added",
    )
    without_screen(
        "--background", nargs="?", const="", metavar="PROMPT", help="start the work, print its id and exit"
    )
    parser.add_argument(
        "--worktree", nargs="?", const="", metavar="NAME", help="work on a branch and checkout of its own"
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    add_setting_flags(parser)


def add_agent_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", metavar="PROVIDER:NAME", help="such as anthropic:NAME or openai:NAME")
    modes = ["default", "accept-edits", "plan", "auto", "bypass"]
    add("--permission-mode", choices=modes, help="what runs unasked")
    add("--allow", action="append", metavar="RULE", help="run without asking, such as 'Bash(git *)'")
    add("--deny", action="append", metavar="RULE", help="refuse in every mode, such as 'Read(.env)'")
    add("--add-dir", action="append", metavar="DIR", help="treat another folder as part of the project")
    add("--trust", action="store_true", default=None, help="use all of the project's own settings")


def add_setting_flags(parser: argparse.ArgumentParser) -> None:
    add_agent_flags(parser)
    add = parser.add_argument
    earlier = parser.add_mutually_exclusive_group().add_argument
    earlier("-c", "--continue", action="store_true", default=None, help="go on with the latest session here")
    earlier("-r", "--resume", nargs="?", const="", metavar="ID", help="go on with a session, or pick one")
    add("--output-format", choices=["text", "json", "stream-json"], help="what -p writes to stdout")
    add("--max-time", type=float, metavar="SECONDS", help="end -p after this long")
    add("--max-turns", type=int, metavar="N", help="make at most this many model requests")
    add("--max-cost", type=float, metavar="USD", help="make no more model requests after this cost")


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    others = ("folder", "prompt", "background", "version")
    return {
        name: value
        for name, value in vars(arguments).items()
        if name not in others and value is not None and (value != "" or name == "worktree")
    }
