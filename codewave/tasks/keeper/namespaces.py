"""Joins the private loopback that a conversation's sandboxed commands share."""

import contextlib
import os
from collections.abc import Iterator, Sequence

# A path that opens a namespace, and the inode that it must have.
Namespace = tuple[str, int]


@contextlib.contextmanager
def opened(namespaces: Sequence[Namespace]) -> Iterator[list[int]]:
    """Raises OSError unless each is the very one that was meant."""
    with contextlib.ExitStack() as stack:
        descriptors = []
        for path, inode in namespaces:
            descriptors.append(descriptor := os.open(path, os.O_RDONLY))
            stack.callback(os.close, descriptor)
            if os.fstat(descriptor).st_ino != inode:
                raise OSError(f"{path} is another namespace by now")
        yield descriptors


def join(descriptors: Sequence[int]) -> None:
    """For a child that is about to become bubblewrap. Raises OSError."""
    import ctypes

    for descriptor in descriptors:
        if ctypes.CDLL(None).setns(descriptor, 0):
            raise OSError("the namespace cannot be joined")
