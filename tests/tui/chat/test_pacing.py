import time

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
