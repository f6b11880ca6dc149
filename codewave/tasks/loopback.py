"""One private loopback for a conversation's sandboxed commands, so that one can reach another's server."""

import asyncio
import contextlib
import os
import subprocess

from codewave.tasks.keeper.namespaces import Namespace

# Joining the user namespace gives the right to join the network that it owns.
_KINDS = ("user", "net")
_PATIENCE_SECONDS = 5


class Loopback:
    """Bubblewrap makes it, as only that may on some systems. Then open descriptors keep it, not a process."""

    def __init__(self) -> None:
        self._descriptors: list[int] = []
        self._one_at_a_time = asyncio.Lock()

    async def namespaces(self, bwrap: str) -> list[Namespace]:
        """Empty if it cannot be made. A command then has a loopback to itself."""
        async with self._one_at_a_time:
            if not self._descriptors:
                with contextlib.suppress(OSError, ValueError):
                    await self._make(bwrap)
        return [(f"/proc/{os.getpid()}/fd/{fd}", os.fstat(fd).st_ino) for fd in self._descriptors]

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())

    async def _make(self, bwrap: str) -> None:
        maker = await asyncio.create_subprocess_exec(
            *(bwrap, "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "--die-with-parent"),
            *("/bin/sh", "-c", "echo $$; read _"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={},
            start_new_session=True,
        )
        assert maker.stdout
        try:
            pid = int(await asyncio.wait_for(maker.stdout.readline(), _PATIENCE_SECONDS))
            for kind in _KINDS:
                self._descriptors.append(os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY))
            if os.path.samestat(os.fstat(self._descriptors[-1]), os.stat("/proc/self/ns/net")):
                raise OSError("that is the machine's own network")
        except BaseException:
            self.close()
            raise
        finally:
            with contextlib.suppress(ProcessLookupError):
                maker.kill()
            await maker.communicate(b"")
