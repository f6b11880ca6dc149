"""`codewave acp`."""

import argparse

from codewave.cli.arguments import add_setting_flags, given_settings
from codewave.errors import UsageError


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="codewave acp",
        description="Serve an editor over the Agent Client Protocol, on stdin and stdout.",
        allow_abbrev=False,
    )
    add_setting_flags(parser)
    arguments = parser.parse_args(argv)
    flags = given_settings(arguments)
    if arguments.resume == "":
        raise UsageError("Here there is nobody to pick a session.", "Give --resume an id, or use --continue.")
    if "output_format" in flags or "max_time" in flags:
        raise UsageError("--output-format and --max-time belong to print mode.", "Leave them out.")

    import asyncio

    from codewave.acp_server.server import serve

    return asyncio.run(serve(flags))
