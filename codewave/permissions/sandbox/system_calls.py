"""The seccomp filter. Mounts cannot keep a command from a Unix socket, which may appear anywhere, any time.

So a command can make no Unix socket but a connected pair. It can make no user namespace either, in which
it could get out from under the mounts.
"""

import errno
import functools
import platform
import socket
import struct

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FIRST, _SECOND = 0, 4, 16, 24
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_X32, _NEW_USER_NAMESPACE, _SOCKET_KIND = 0x40000000, 0x10000000, 0xF
_NETLINK, _TIOCSTI, _TIOCLINUX = 16, 0x5412, 0x541C
# io_uring makes sockets unseen, and clone3 hides its flags. Programs fall back from both.
_IO_URING_SETUP, _CLONE3 = 425, 435
# The audit code; socket, socketpair, clone, unshare, ioctl; and the three calls for the kernel's keys.
_MACHINES = {
    "x86_64": (0xC000003E, (41, 53, 56, 272, 16), (248, 249, 250)),
    "aarch64": (0xC00000B7, (198, 199, 220, 97, 29), (217, 218, 219)),
}

_Step = tuple[int, int, int, int]


@functools.cache
def system_call_filter() -> bytes:
    """Empty for a processor whose calls are not listed."""
    if platform.machine() not in _MACHINES:
        return b""
    architecture, (new_socket, new_pair, clone, unshare, ioctl), keys = _MACHINES[platform.machine()]
    allow, refuse, lack = ((_RETURN, 0, 0, r) for r in (_ALLOW, _FAIL | errno.EPERM, _FAIL | errno.ENOSYS))
    families = _among((socket.AF_INET, socket.AF_INET6, _NETLINK), allow)
    # One of a pair of datagram sockets can still send to any address.
    kinds = _among((socket.SOCK_STREAM, socket.SOCK_SEQPACKET), allow)
    no_namespace = [_load(_FIRST), (_IF_ANY_BIT, 0, 1, _NEW_USER_NAMESPACE), refuse, allow]
    steps = [
        *(_load(_ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), lack),
        *(_load(_NUMBER), (_IF_AT_LEAST, 0, 1, _X32), lack),
        *_among((_IO_URING_SETUP, _CLONE3, *keys), lack),
        *_when(new_socket, [_load(_FIRST), *families, refuse]),
        *_when(new_pair, [_load(_SECOND), (_AND, 0, 0, _SOCKET_KIND), *kinds, refuse]),
        *_when(clone, no_namespace),
        *_when(unshare, no_namespace),
        *_when(ioctl, [_load(_SECOND), *_among((_TIOCSTI, _TIOCLINUX), refuse), allow]),
        allow,
    ]
    return b"".join(struct.pack("=HBBI", *step) for step in steps)


def _load(offset: int) -> _Step:
    return _LOAD, 0, 0, offset


def _when(value: int, steps: list[_Step]) -> list[_Step]:
    return [(_IF_EQUAL, 0, len(steps), value), *steps]


def _among(values: tuple[int, ...], outcome: _Step) -> list[_Step]:
    return [step for value in values for step in _when(value, [outcome])]
