"""`codewave acp`, from the first line of input to the last."""

import asyncio
import signal
from collections.abc import Mapping
from typing import Any

from codewave.acp_server.server import Server
from codewave.acp_server.stdio import Stdio


def run_server(flags: Mapping[str, Any]) -> int:
    return asyncio.run(_serve(flags))


async def _serve(flags: Mapping[str, Any]) -> int:
    stdio, code = Stdio(), 0

    def stop(number: int) -> None:
        nonlocal code
        code = code or 128 + number
        stdio.end_input()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop, number)
    await Server(stdio, flags).run()
    return code
