"""What the subcommands that list things share: a table, and a dialog by itself."""

import asyncio
import io
import signal
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from codewave.cli.app import refuse_dumb_terminal

if TYPE_CHECKING:
    from codewave.tui.compat.driver import TerminalApp

T = TypeVar("T")


def replace_unprintable() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


def table(rows: list[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def run_dialog(app: "TerminalApp[T]") -> T | None:
    refuse_dumb_terminal("use: codewave sessions list, or codewave tasks list.")

    def leave(number: int) -> None:
        app.exit(return_code=128 + number)

    async def run() -> T | None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, leave, number)
        return await app.run_async()

    return asyncio.run(run())
