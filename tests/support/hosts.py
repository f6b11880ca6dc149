"""Real hosts, and the check that none is left or has failed."""

import asyncio
import contextlib
import os
import signal

import psutil

from codewave.host.opener import HostOpener
from codewave.host.registry import running_apps
from tests.support.waiting import alive, wait_until


class Screen:
    """A client, with every event that it heard."""

    def __init__(self):
        self.events = []

    @property
    def snapshot(self):
        return self.client.snapshot

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def texts(self, kind):
        return [record.text for record in self.snapshot.records if isinstance(record, kind)]

    async def request(self, request):
        return await self.client.request(request)


@contextlib.asynccontextmanager
async def hosted(project, home):
    """Gives `await join(resume=None, **flags)`, which is a launch of its own each time."""
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(end_hosts, home)

        async def join(resume=None, folder=project, is_screen=True, **flags):
            screen = Screen()
            screen.opener = await stack.enter_async_context(HostOpener(folder, flags, is_screen=is_screen))
            screen.client = await screen.opener.connect(screen.events.append, resume)
            screen.pid = host_pids(home)[screen.snapshot.session_id]
            return screen

        yield join
    errors = home / "host-errors.log"
    assert not errors.exists() or errors.read_text() == ""


def host_pids(home):
    return {app.conversation.id: app.pid for app in running_apps(home) if app.conversation}


async def end_hosts(home):
    """Only those of this home, which the test has started."""
    await asyncio.to_thread(end_hosts_now, home)


def end_hosts_now(home):
    for pid in (pids := [pid for pid in host_pids(home).values() if _is_host_in(home, pid)]):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
            os.kill(pid, signal.SIGCONT)
    wait_until(lambda: not any(map(alive, pids)), "the end of the hosts")


def _is_host_in(home, pid):
    """An entry may be made up, or name a host that runs in this very process."""
    with contextlib.suppress(psutil.Error):
        return pid != os.getpid() and psutil.Process(pid).environ().get("CODEWAVE_HOME") == str(home)
    return False
