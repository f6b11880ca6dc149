"""Real hosts on real sockets, but in the test's own loop, which saves starting a process for each."""

import asyncio
import socket
from contextvars import ContextVar

from codewave.host import host
from codewave.host.opener import HostOpener

_made = ContextVar("the list that a new host joins")


class _Host(host.Host):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        _made.get([]).append(self)


host.Host = _Host


class NearbyOpener(HostOpener):
    """Leaving it ends its hosts, as SIGTERM would."""

    def __init__(self, project, flags):
        super().__init__(project, flags, self._serve)
        self.hosts, self._serving = [], []

    @property
    def conversations(self):
        """The core's side of those that are live."""
        return [each.conversation for each in self.hosts if each.takes_clients()]

    def host_of(self, session_id):
        return next(h for h in self.hosts if h.takes_clients() and h.conversation.id == session_id)

    async def __aexit__(self, *_):
        await super().__aexit__()
        for each in self.hosts:
            if each.takes_clients():
                each.end()
        await asyncio.gather(*self._serving)

    def _serve(self):
        ours, theirs = socket.socketpair()
        _made.set(self.hosts)
        self._serving.append(asyncio.create_task(host.serve(theirs)))
        return ours
