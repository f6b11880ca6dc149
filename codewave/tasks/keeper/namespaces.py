"""Joins the private loopback that a conversation's sandboxed commands share."""

import os
from collections.abc import Sequence

# A path that opens a namespace, and the inode that it must have.
Namespace = tuple[str, int]


def join(namespaces: Sequence[Namespace]) -> bool:
    """Whether this process is now in all of them. It cannot leave again.

    The keeper itself joins, since a child that did would have to be forked whole, which is slow.
    That costs root its right to other users' files, which bubblewrap lacks too: it cannot start
    unless the state folder, where the keeper writes, is within reach.
    """
    import ctypes

    descriptors: list[int] = []
    try:
        for path, inode in namespaces:
            descriptors.append(os.open(path, os.O_RDONLY))
            if os.fstat(descriptors[-1]).st_ino != inode:
                return False
        setns = ctypes.CDLL(None).setns
        return bool(descriptors) and not any(setns(descriptor, 0) for descriptor in descriptors)
    except OSError:
        return False
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
