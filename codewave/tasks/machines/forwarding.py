"""Forwards the ports on which a service listens to this machine's loopback."""

import ipaddress
import socket
import time
from dataclasses import field

from codewave.base.values import dataclass
from codewave.tasks.machines.held_job import HeldJob
from codewave.tasks.machines.link import Link

_MAX_PORTS = 16
_SECONDS_WHILE_NONE, _SECONDS_BETWEEN_LOOKS = 0.5, 5


@dataclass
class _Forwards:
    epoch: int
    next_look: float = 0
    # By the port there: the port here, and the address there.
    ports: dict[int, tuple[int, str]] = field(default_factory=dict)


class Forwarding:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._of: dict[str, _Forwards] = {}

    async def of(self, job: HeldJob) -> dict[int, int]:
        """Each port there, and the one here. That is the same number where it is free."""
        link, earlier = self._link, self._of.get(job.key)
        known = earlier if earlier and earlier.epoch == link.epoch else _Forwards(link.epoch)
        self._of[job.key] = known
        if link.ssh and time.monotonic() >= known.next_look:
            listening = dict(map(_address, (await link.ask("jobs", "listening", job.key)).lines[:_MAX_PORTS]))
            for port in known.ports.keys() - listening.keys():
                await link.ssh.forward("cancel", *known.ports.pop(port), port)
            for port in sorted(listening.keys() - known.ports.keys()):
                was = earlier.ports.get(port) if earlier else None
                for local in (was[0] if was else port, _free_port()):
                    if await link.ssh.forward("forward", local, listening[port], port):
                        known.ports[port] = (local, listening[port])
                        break
            known.next_look = time.monotonic() + (
                _SECONDS_BETWEEN_LOOKS if known.ports else _SECONDS_WHILE_NONE
            )
        return {port: local for port, (local, _) in known.ports.items()}

    async def cancel(self, job: HeldJob) -> None:
        known = self._of.pop(job.key, None)
        if known and self._link.ssh:
            for port, (local, host) in known.ports.items():
                await self._link.ssh.forward("cancel", local, host, port)


def _address(row: str) -> tuple[int, str]:
    """Linux writes an address as words in the machine's byte order, which is taken to be little-endian."""
    words, _, port = row.partition(":")
    packed = b"".join(bytes.fromhex(words[at : at + 8])[::-1] for at in range(0, len(words), 8))
    address = ipaddress.ip_address(packed)
    return int(port, 16), "localhost" if address.is_unspecified else str(address)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
