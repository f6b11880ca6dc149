"""Forks a keeper for each socket that the app passes on standard input, and ends with the app.

The byte that comes with it is `s` for a spare keeper, whose command is not yet waiting.
"""

import gc
import os
import signal
import socket
import time

from codewave.tasks.keeper import tree
from codewave.tasks.keeper.keeper import Keeper
from codewave.tasks.keeper.rehearsal import rehearse


def main() -> None:
    app = socket.socket(fileno=0)
    keepers: set[int] = set()

    def reap(*_: object) -> None:
        statuses, _children_left = tree.reap()
        crashed = any(status for pid, status in statuses.items() if pid in keepers)
        keepers.difference_update(statuses)
        # A killed keeper's command falls to this process, and nothing else could stop it now.
        if crashed and tree.HAS_SUBREAPER:
            for _round in range(3):
                tree.send((signal.SIGKILL,), "", sparing=keepers)
                time.sleep(0.01)

    tree.adopt_orphans()
    signal.signal(signal.SIGCHLD, reap)
    # Under `nohup` or `&` these are ignored, and commands would inherit that.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    gc.freeze()  # keeps the pages that keepers share with this process shared
    while (request := socket.recv_fds(app, 1, 1))[1]:
        pid, is_spare = 0, request[0] == b"s"
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        with socket.socket(fileno=request[1][0]) as channel:
            try:
                keepers.add(pid := os.fork() or _become_keeper(channel, is_spare))
            except OSError:
                pass  # out of processes: the app sees the channel close, and says so
            finally:
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        app.send(b"%d" % pid)
    os._exit(0)  # The app waits, and taking Python apart is slow.


def _become_keeper(channel: socket.socket, is_spare: bool) -> int:
    code = 1
    try:
        os.setsid()
        os.dup2(1, 0)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        channel.set_inheritable(False)
        if is_spare:
            rehearse()
        Keeper(channel).run()
        code = 0
    finally:
        os._exit(code)
