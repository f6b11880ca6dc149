"""How to start a program inside the sandbox.

These are tuples, so that they pass to a keeper as JSON, and it need not import `dataclasses`.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from codewave.base import placeholders

_SECRET_NAME = re.compile(
    r"SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|APIKEY|TOKEN(?!IZ|S)"
    r"|(?:\A|_)(?:KEYS?(?!_\d+\Z)|PASS|PAT|AUTH|AUTHORIZATION|COOKIE|DSN|JWT|WEBHOOK)(?:_|\Z)|_PWD\Z",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(
    r"://[^/\s:@]*:[^/\s@]+@|PRIVATE KEY-----|(?i:authorization:|password=)"
    r"|\b(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA)[\w-]{16}"
)


class Launch(NamedTuple):
    """For `Popen(argv, env=environment, pass_fds=descriptors)`. `argv[0]` is a whole path.

    `vacate` removes the placeholders ahead of leaving the context, which takes longer.
    """

    argv: list[str]
    environment: dict[str, str]
    descriptors: tuple[int, ...] = ()
    vacate: Callable[[], None] = lambda: None


class Confinement(NamedTuple):
    """`prefix` is the confining program and its options. `system_calls` is bubblewrap's filter, in hex.

    `hidden` names the hidden files of the project. `frozen` has the folders that take no new entries.
    """

    prefix: Sequence[str]
    system_calls: str = ""
    variables: Mapping[str, str] = {}
    placeholders: Sequence[str] = ()
    hidden: Sequence[str] = ()
    frozen: Sequence[str] = ()
    network: bool = False

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        """What the program gets. Apply it to what is inherited: `launch` drops and sets nothing."""
        kept = {name: value for name, value in given.items() if not _looks_secret(name, value)}
        if "GIT_CONFIG_COUNT" in kept and kept.keys() != given.keys():  # Git fails on a gap in its list.
            del kept["GIT_CONFIG_COUNT"]
        return {**kept, **self.variables}

    @contextlib.contextmanager
    def launch(
        self, argv: Sequence[str], environment: Mapping[str, str], options: Sequence[str] = ()
    ) -> Iterator[Launch]:
        """Stay inside until the last confined process has ended. Raises `OSError`.

        `options` are further ones for bubblewrap, such as `--die-with-parent`.
        """
        with contextlib.ExitStack() as stack:
            if not self.system_calls:
                yield Launch([*self.prefix, *argv], dict(environment))
                return
            vacate = stack.enter_context(placeholders.holding(*self.placeholders))
            # Bubblewrap itself runs outside, where a variable like LD_PRELOAD must not reach it.
            settings = [word for pair in environment.items() for word in ("--setenv", *pair)]
            words = b"".join(os.fsencode(word) + b"\0" for word in (*self.prefix[1:], *settings))
            if words.count(b"\0") != len(self.prefix) - 1 + len(settings):
                raise OSError("a variable holds a NUL character")
            arguments = stack.enter_context(_in_memory(words))
            calls = stack.enter_context(_in_memory(bytes.fromhex(self.system_calls)))
            start = [self.prefix[0], "--args", str(arguments), "--seccomp", str(calls), *options, "--"]
            yield Launch([*start, *argv], {}, (arguments, calls), vacate)


def _looks_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _SECRET_VALUE.search(value))


@contextlib.contextmanager
def _in_memory(data: bytes) -> Iterator[int]:
    with open(_memory_file(), "w+b") as file:
        file.write(data)
        file.seek(0)
        yield file.fileno()


def _memory_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("sandbox")
    import ctypes  # Pythons built against an old C library, such as conda's, lack the wrapper.

    close_on_exec = 1
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"sandbox", close_on_exec)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
