"""Turns a layout into bubblewrap's mounts."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal

from codewave.base.confinement import Confinement
from codewave.base.locations import home
from codewave.permissions.sandbox import stand_ins
from codewave.permissions.sandbox.caches import cache_variables
from codewave.permissions.sandbox.layout import Layout, refuse_too_many
from codewave.permissions.sandbox.system_calls import system_call_filter

_Access = Literal["write", "read", "hide"]

# Its own processes are all that a command can signal, trace or find in /proc.
_APART = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL")
_BASE = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")


def confine(program: str, layout: Layout, own: str, network: bool) -> Confinement:
    """`own` is the sandbox's folder, with `tmp` in it."""
    temporary, store = f"{own}/tmp", f"{own}/stand-ins"
    mounts, frozen = _mounts(layout)
    refuse_too_many(len(mounts))
    hidden = [path for path, access in mounts.items() if access == "hide"]
    copies = stand_ins.for_git_settings(layout.git_settings, store) | stand_ins.for_indexes(hidden, store)
    copies = {path: copy for path, copy in copies.items() if _access(path, mounts) == "read"}

    words = [program, *_APART, *([] if network else ["--unshare-net"]), *_BASE, "--bind", temporary, "/tmp"]
    for path in _needed_from_tmp(layout):
        with contextlib.suppress(OSError):
            if os.path.islink(place := temporary + path.removeprefix("/tmp")):
                os.unlink(place)  # A command left it, to send the mount elsewhere.
        words += ["--ro-bind", path, path]
    words += _arguments(mounts)
    words += [word for path, copy in copies.items() for word in ("--ro-bind", copy, path)]
    return Confinement(
        words,
        system_call_filter().hex(),
        cache_variables(temporary, "/tmp", network),
        sorted(path for path in layout.reserved if mounts.get(path) == "read"),
        frozen=frozen,
        network=network,
    )


def _mounts(layout: Layout) -> tuple[dict[str, _Access], list[str]]:
    """Only those that change something, and the folders that had to be frozen."""
    wanted: dict[str, _Access] = dict.fromkeys(layout.shown, "read")
    wanted |= dict.fromkeys(layout.writable, "write")
    wanted |= dict.fromkeys(layout.read_only | layout.reserved, "read")
    wanted |= dict.fromkeys(layout.hidden, "hide")
    # No mount can hold a link in place. Its folder becomes read-only, and the rest in it writable again.
    frozen = sorted({os.path.dirname(link) for link in layout.links if _access(link, wanted) == "write"})
    for folder in frozen:
        with os.scandir(folder) as entries:
            others = [entry.path for entry in entries if not entry.is_symlink() and entry.path not in wanted]
        wanted |= dict.fromkeys(others, "write")
        wanted[folder] = "read"
    mounts: dict[str, _Access] = {}
    for path in sorted(wanted, key=len):
        access, around = wanted[path], _access(path, mounts)
        reveals = around == "hide" and path not in layout.shown and path not in layout.writable
        if not reveals and (access != around or access == "write"):
            mounts[path] = access
    return mounts, frozen


def _arguments(mounts: Mapping[str, _Access]) -> list[str]:
    pinned = defaultdict(set)
    for path in mounts:
        between: list[str] = []
        for folder in _above(path):
            if folder in mounts:
                pinned[folder].update(between)
                break
            between.append(folder)

    def order(path: str) -> tuple[int, int]:
        """What hides comes last, lest a link that a running command swaps in bring it back."""
        return sum(mounts.get(place) == "hide" for place in (path, *_above(path))), len(path)

    words, closing = [], []
    for path in sorted(mounts, key=order):
        if mounts[path] == "read":
            words += ["--ro-bind-try", path, path]
        elif mounts[path] == "write":
            # A folder with a mount on it cannot be renamed, even if that mount is then covered. Covering it
            # keeps the project one file system, within which files can be renamed and linked.
            if pins := sorted(pinned[path], key=len, reverse=True):
                words += ["--bind", path, path, *(word for pin in pins for word in ("--tmpfs", pin))]
            words += ["--bind", path, path]
        elif os.path.isdir(path):
            words += ["--tmpfs", path]
            closing += ["--remount-ro", path]
        else:  # It cannot be opened there, and what loads a `.env` passes over a device.
            words += ["--ro-bind", os.devnull, path]
    return words + closing


def _needed_from_tmp(layout: Layout) -> list[str]:
    """The sandbox's /tmp covers the real one, where a project, its repository or its tools may be."""
    paths = {*layout.writable, *layout.shown, *layout.read_only, *layout.hidden, str(home())}
    paths.update(os.environ.get("PATH", "").split(os.pathsep))
    tops = {"/".join(path.split("/")[:3]) for path in paths if path.startswith("/tmp/")}
    return sorted(top for top in tops if os.path.exists(top) and os.path.realpath(top) == top)


def _above(path: str) -> Iterator[str]:
    while path != "/":
        yield (path := path.rpartition("/")[0] or "/")


def _access(path: str, mounts: Mapping[str, _Access]) -> _Access:
    return next((mounts[place] for place in (path, *_above(path)) if place in mounts), "read")
