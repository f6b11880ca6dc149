"""A host's process, from its first line of input to its exit."""

import asyncio
import contextlib
import gc
import importlib
import os
import signal
import socket
import threading

from codewave.base.concurrency import give_back_large_buffers
from codewave.base.locks import make_private_folder, open_private
from codewave.base.stand_in import slim_pydantic


def main(has_time_to_spare: bool = False) -> None:
    """There is time to spare while the screen is still loading."""
    gc.disable()  # Start-up makes little garbage.
    give_back_large_buffers()
    slim_pydantic()
    first = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    from codewave.config import Folders
    from codewave.host.host import serve
    from codewave.host.pinning import pin_code
    from codewave.protocol import codec

    with contextlib.suppress(OSError):  # A bug must leave a trace, and there is no terminal for it.
        make_private_folder(str(state := Folders.of("/").state))
        os.dup2(errors := open_private(str(state / "host-errors.log"), os.O_WRONLY | os.O_APPEND), 2)
        os.close(errors)
    if has_time_to_spare:
        importlib.import_module("codewave.llm.connection")
        codec.prepare()
    gc.freeze()
    gc.enable()
    (pinning := threading.Thread(target=pin_code)).start()
    asyncio.run(serve(first, (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)))
    pinning.join()
