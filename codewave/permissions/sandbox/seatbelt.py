"""Turns a layout into a profile for macOS's `sandbox-exec`, in which the last matching rule wins."""

import json
import os

from codewave.base.confinement import Confinement
from codewave.permissions.sandbox.caches import cache_variables
from codewave.permissions.sandbox.layout import Layout, refuse_too_many

PROGRAM = "/usr/bin/sandbox-exec"

_BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read* pseudo-tty ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+)$"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))"""
# macOS has no loopback but the machine's own, so without the network there is none.
_NETWORK = """(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SystemConfiguration.configd"))"""
_WRITE = "(allow file-read* file-write* (subpath {}))"
_SHOW = "(allow file-read* (subpath {}))"
_PROTECT = "(deny file-write* (subpath {}))"
_HIDE = "(deny file-read-data file-write* (subpath {}))"
_PIN = "(deny file-write-unlink (literal {}))"


def confine(program: str, layout: Layout, own: str, network: bool) -> Confinement:
    temporary = f"{own}/tmp"
    protected = layout.read_only | layout.reserved | layout.links
    refuse_too_many(len(protected | layout.hidden))
    kinds = {_SHOW: layout.shown, _WRITE: {*layout.writable, temporary}, _PROTECT: protected}
    rules = [(path, rule) for rule, paths in (*kinds.items(), (_HIDE, layout.hidden)) for path in paths]
    rules.sort(key=lambda pair: len(pair[0]))
    pinned = set()
    for path in protected | layout.hidden:
        while (path := os.path.dirname(path)) != "/":
            pinned.add(path)
    rules += [(path, _PIN) for path in sorted(pinned)]
    lines = [rule.format(json.dumps(path, ensure_ascii=False)) for path, rule in rules]
    profile = "\n".join([_BASE, *([_NETWORK] if network else []), *lines])
    return Confinement(
        [program, "-p", profile], variables=cache_variables(temporary, temporary, network), network=network
    )
