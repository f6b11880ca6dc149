"""Waits for a second conversation, before which a watch on the disk is not worth its memory and wake-ups."""

import asyncio
import contextlib
from collections.abc import Callable

from codewave.protocol.client import Opener

_SECONDS_BETWEEN_LOOKS = 1.0


async def until_there_is_another(opener: Opener, shown: Callable[[], str]) -> None:
    seen = None
    while True:
        with contextlib.suppress(OSError):
            if (changed := opener.registry.stat().st_mtime_ns) != seen:
                seen = changed
                if any(line.id != shown() for line in (*await opener.live(), *await opener.just_ended())):
                    return
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
