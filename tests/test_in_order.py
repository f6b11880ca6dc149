"""Blocking work that is handed back in order."""

import asyncio
import threading

import pytest

from codewave.base.in_order import InOrder
from tests.support.waiting import PATIENCE, until


async def test_results_and_errors_come_back_to_their_callers_in_order():
    lane, returned = InOrder(), []

    async def ask(number):
        try:
            returned.append(await lane.run(lambda: 600 // (number % 100)))
        except ZeroDivisionError:
            returned.append(None)

    await asyncio.gather(*map(ask, range(500)))
    assert returned == [None, *(600 // number for number in range(1, 100))] * 5


async def test_a_cancel_drops_only_its_own_work():
    lane, begun, go_on = InOrder(), [], threading.Event()

    def work(name):
        begun.append(name)
        return go_on.wait(PATIENCE) and name

    first, second, third = (asyncio.create_task(lane.run(lambda name=name: work(name))) for name in "abc")
    await until(lambda: begun)
    second.cancel()
    first.cancel()
    await asyncio.wait([first, second])
    go_on.set()
    assert await third == "c"
    assert begun == ["a", "c"]
    with pytest.raises(asyncio.CancelledError):
        await first
