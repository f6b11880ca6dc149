"""The chat view alone, with long histories and giant replies: `python -m tests.benchmarks.chat`."""

import asyncio
import statistics
import time
import tracemalloc

from codewave.events import TextDelta
from codewave.records import Reply, UserMessage
from tests.tui.chat.host import hosted

SIZE = (120, 40)
SECTION = (
    "## Part {0}\n\n" + "The **task** {0} runs in a `shell` and reports back when it is done. " * 4 + "\n\n"
    "- one item of {0}\n- and another\n\n```python\ndef part_{0}(x):\n    return x * 2\n```\n\n"
)
GIANTS = {
    "paragraph": "word " * 400_000,
    "word": "x" * 2_000_000,
    "code block": "```python\n" + "total = f(total, 1)\n" * 100_000,
    "table": "a|b|c\n-|-|-\n" + "one|two|three\n" * 50_000,
    "brackets": "[" * 100_000,
    "emphasis": "*a _b " * 100_000,
    "path": "a." * 100_000,
}


def history(count):
    return [Reply(text=SECTION.format(n)) if n % 2 else UserMessage(text=f"Do {n}.") for n in range(count)]


def timed(app, act):
    """CPU milliseconds for an action and the lines of the frame after it."""
    began = time.process_time()
    act()
    app.strips()
    return (time.process_time() - began) * 1000


async def costs(count):
    records = history(count)
    async with hosted(*records, size=SIZE) as app:
        await app.workers.wait_for_complete()
        chat = app.chat
        samples = {
            "append": [timed(app, lambda n=n: app.record(Reply(text=SECTION.format(-n)))) for n in range(15)],
            "load": [timed(app, lambda: chat.load(records)) for _ in range(5)],
            "scroll": [timed(app, chat.action_page_up) for _ in range(7)],
            "resize": [],
        }
        for width in range(100, 107):
            began = time.process_time()
            await app.pilot.resize_terminal(width, SIZE[1])
            samples["resize"].append((time.process_time() - began) * 1000)
        chat.load([])
        tracemalloc.start()
        timed(app, lambda: chat.load(records))
        memory = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    log = sum(len(record.model_dump_json()) for record in records)
    print(f"{count} messages: {memory / 1e6:.2f} MB beside a log of {log / 1e6:.2f} MB")
    return {name: statistics.median(values) for name, values in samples.items()}


async def stream():
    chunks = [word + " " for n in range(400) for word in SECTION.format(n).split(" ")][:20_000]
    async with hosted(size=SIZE) as app:
        began = time.perf_counter()
        for chunk in [*chunks, "\n\nTHE-END"]:
            app.chat.show(TextDelta(chunk))
            await asyncio.sleep(0)
        await app.sees("THE-END")
        print(f"{len(chunks):,} chunks on screen: {time.perf_counter() - began:.2f} s")
        for name, text in GIANTS.items():
            cost = timed(app, lambda text=text: app.chat.load([Reply(text=text)]))
            print(f"giant {name} ({len(text) / 1e6:.1f} MB): {cost:.0f} ms")


async def main():
    few, many = await costs(50), await costs(5000)
    for name in few:
        print(
            f"{name}: {few[name]:.1f} ms at 50, {many[name]:.1f} ms at 5,000 ({many[name] / few[name]:.1f} x)"
        )
    await stream()


if __name__ == "__main__":
    asyncio.run(main())
