import asyncio
import time
from types import SimpleNamespace
from unittest import mock

import pytest

from codewave.tui.chat import pacing
from tests.support.waiting import until


async def test_while_someone_types_a_frame_waits_for_the_next_key(monkeypatch):
    monkeypatch.setattr(pacing, "TYPING_PAUSE_SECONDS", 3600)
    monkeypatch.setattr(pacing, "AFTER_KEY_SECONDS", 0)
    frames = []
    pacer = pacing.Pacer(lambda: frames.append("frame"))
    pacer.typed()
    for _ in range(9):
        pacer.soon()
    later = time.monotonic() + 3 * pacing.FRAME_SECONDS
    await until(lambda: time.monotonic() > later)
    assert not frames
    pacer.typed()
    assert await until(lambda: frames) == ["frame"]


@pytest.mark.parametrize(("cost", "gap"), [(0.001, 1 / 30), (0.008, 0.08), (5, 1 / 8)])
async def test_slow_frames_come_less_often(monkeypatch, cost, gap):
    cpu = iter([0, cost])
    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: 100, thread_time=cpu.__next__))
    frames = []
    pacer = pacing.Pacer(lambda: frames.append("frame"))
    with pacer.drawing():
        pacer.soon()
    await until(lambda: frames)
    loop = asyncio.get_running_loop()
    with mock.patch.object(loop, "call_later", wraps=loop.call_later) as call_later:
        pacer.soon()
    pacer.stop()
    assert call_later.call_args.args[0] == pytest.approx(gap)
