"""`codewave acp`."""

import argparse
import contextlib
import os
from collections.abc import Iterator
from typing import Any

from codewave.cli.arguments import add_setting_flags, given_settings
from codewave.errors import UsageError


def command_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="codewave acp",
        description="Serve an editor over the Agent Client Protocol, on stdin and stdout.",
        allow_abbrev=False,
    )
    add_setting_flags(parser)
    parser.add_argument("--setup", action="store_true", help="choose a model in this terminal, and exit")
    parser.add_argument(
        "--hosted", action="store_true", help="run each conversation in a host, which outlives the editor"
    )
    return parser


def main(argv: list[str]) -> int:
    arguments = command_parser().parse_args(argv)
    flags = given_settings(arguments)
    hosted = flags.pop("hosted")
    if flags.pop("setup"):
        return _set_up(flags)
    if arguments.resume == "":
        raise UsageError("Here there is nobody to pick a session.", "Give --resume an id, or use --continue.")
    if "output_format" in flags or "max_time" in flags:
        raise UsageError("--output-format and --max-time belong to print mode.", "Leave them out.")

    import asyncio

    with _loading_quickly():
        from codewave.acp_server.server import serve

    return asyncio.run(serve(flags, hosted))


@contextlib.contextmanager
def _loading_quickly() -> Iterator[None]:
    """The protocol's library would build validators for hundreds of types, of which a session uses a few."""
    from pydantic import BaseModel

    from codewave.base.concurrency import importing_gently

    BaseModel.model_config["defer_build"] = True
    try:
        with importing_gently():
            yield
    finally:
        del BaseModel.model_config["defer_build"]


def _set_up(flags: dict[str, Any]) -> int:
    """An editor takes exit code 0 for a login."""
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError("The set-up needs a terminal.", "Run it in one, or set the model in config.toml.")
    from codewave.cli.terminal import run_dialog
    from codewave.config import Folders
    from codewave.project.layers import load_settings
    from codewave.project.trust import is_trusted
    from codewave.tui.setup.app import SetupApp

    folders = Folders.of(".")
    settings, _ = load_settings(folders, flags, is_trusted(folders))
    if saved := run_dialog(SetupApp(folders, settings)):
        print(f"The model is {saved}.")
    return 0 if saved else 1
