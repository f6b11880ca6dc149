"""The `codewave` command."""

import atexit
import contextlib
import gc
import importlib
import os
import sys
from collections.abc import Iterator

from codewave.base.stand_in import slim_pydantic
from codewave.cli.arguments import SUBCOMMANDS, app_parser, given_settings
from codewave.errors import CodeWaveError, UsageError


def program() -> int:
    """`main` as a whole process. It ends without taking its objects apart, which is slow."""
    codes: list[int] = []
    atexit.register(_exit_at_once, codes)  # So it comes after threads and all later handlers.
    codes.append(main())
    return codes[0]


def _exit_at_once(codes: list[int]) -> None:
    """Without a code, an exception is ending the process."""
    with contextlib.suppress(OSError, ValueError):
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        for code in codes:
            os._exit(code)


def main() -> int:
    slim_pydantic()
    try:
        code = _dispatch(sys.argv[1:])
        if sys.stdout:
            sys.stdout.flush()
    except CodeWaveError as error:
        from codewave.base.text import plain

        print(f"codewave: {plain(str(error))}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Otherwise Python's own last flush would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return code


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """Imports make little garbage, and what they make stays to the end."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def _dispatch(argv: list[str]) -> int:
    if argv and argv[0] in SUBCOMMANDS:
        with _without_collecting():
            command = importlib.import_module(f"codewave.cli.{argv[0]}")
        return int(command.main(argv[1:]))
    arguments = app_parser().parse_args(argv)
    if arguments.version:
        from importlib.metadata import version

        print(f"codewave {version('codewave')}")
        return 0
    flags = given_settings(arguments)
    if "worktree" in flags and (arguments.resume is not None or "continue" in flags):
        raise UsageError("--worktree starts a new conversation.", "A resumed one works where it did before.")
    for flag, prompt in (("-p", arguments.prompt), ("--background", arguments.background)):
        if prompt is not None and arguments.resume == "":
            raise UsageError(
                f"With {flag} there is nobody to pick a session.", "Give --resume an id, or use --continue."
            )
    if arguments.prompt is not None:
        with _without_collecting():
            from codewave.headless.run import run_print
        return run_print(arguments.folder, flags, arguments.prompt)
    if for_print := [name for name in ("output_format", "max_time") if name in flags]:
        raise UsageError(f"--{for_print[0].replace('_', '-')} belongs to print mode.", "Add -p PROMPT.")
    if arguments.background is not None:
        with _without_collecting():
            import asyncio

            from codewave.cli.sending import start_in_background
        return asyncio.run(start_in_background(arguments.folder, flags, arguments.background))

    from codewave.cli.app import run_screen

    return run_screen(arguments.folder, flags, pick_session=arguments.resume == "")
