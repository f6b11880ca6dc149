"""Empty folders that stand where a sandboxed command must not create anything, since a mount needs a place.

Git does not list an empty folder. Each is known by its mode, so the next command clears what a crash left.
Removing one would lift the mount in every sandbox, so each command holds a shared lock on it.
"""

import contextlib
import errno
import fcntl
import os
import stat
from collections.abc import Callable, Iterator

_MODE = stat.S_ISVTX | stat.S_IRWXU


def is_placeholder(path: str | os.PathLike[str]) -> bool:
    try:
        return _is_marked(os.lstat(path)) and not os.listdir(path)
    except OSError:
        return False


@contextlib.contextmanager
def holding(*paths: str) -> Iterator[Callable[[], None]]:
    """Something is at each path meanwhile, unless nothing can be made there.

    It gives a function that removes them early, and quickly: the disk frees a folder only once it is closed.
    """
    held: dict[str, int] = {}

    def vacate() -> None:
        while held:
            _release(*held.popitem())

    with contextlib.ExitStack() as descriptors:
        try:
            for path in paths:
                if (descriptor := _take(path)) is not None:
                    descriptors.callback(os.close, descriptor)
                    held[path] = descriptor
            yield vacate
        finally:
            vacate()


def _is_marked(status: os.stat_result) -> bool:
    return stat.S_ISDIR(status.st_mode) and status.st_mode & (stat.S_ISVTX | 0o777) == _MODE


def _take(path: str) -> int | None:
    while True:
        try:
            os.mkdir(path, _MODE)
        except FileExistsError:
            pass
        except OSError as error:
            # The owner of a folder could make it writable from inside.
            is_anothers = error.errno == errno.EACCES and os.stat(os.path.dirname(path)).st_uid != os.getuid()
            if error.errno == errno.EROFS or is_anothers:
                return None
            raise
        with contextlib.suppress(FileNotFoundError):  # The last holder has just removed it.
            if not _is_marked(os.lstat(path)):
                return None
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            if os.fstat(descriptor).st_nlink:
                return descriptor
            os.close(descriptor)


def _remove(path: str, descriptor: int) -> bool:
    with contextlib.suppress(OSError):
        if os.path.samestat(os.fstat(descriptor), os.lstat(path)):
            os.rmdir(path)
            return True
    return False


def _release(path: str, descriptor: int) -> None:
    with contextlib.suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not _remove(path, descriptor) and os.listdir(descriptor):  # The person has put it to use.
            os.fchmod(descriptor, stat.S_IMODE(os.stat(os.path.dirname(path)).st_mode))
    with contextlib.suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_UN)
