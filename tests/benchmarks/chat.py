"""Long and awkward replies."""

from tests.benchmarks.desk import seated
from tests.benchmarks.figures import Figure
from tests.benchmarks.stage import NO_COMPACTION, staged

SECTION = (
    "## Part {0}\n\n" + "The **task** {0} runs in a `shell` and reports back when it is done. " * 4 + "\n\n"
    "- one item of {0}\n- and another\n\n```python\ndef part_{0}(x):\n    return x * 2\n```\n\n"
)
GIANTS = {
    "paragraph": "word " * 400_000,
    "word": "x" * 2_000_000,
    "code block": "```python\n" + "total = f(total, 1)\n" * 100_000,
    "table": "a|b|c\n-|-|-\n" + "one|two|three\n" * 50_000,
    "run of brackets": "[" * 100_000,
    "run of emphasis": "*a _b " * 100_000,
    "path": "a." * 100_000,
}


def measure():
    chunks = [word + " " for n in range(400) for word in SECTION.format(n).split(" ")][:20_000]
    with staged(NO_COMPACTION) as stage, seated(stage) as desk:
        yield Figure(f"{len(chunks):,} chunks on screen", desk.draw_reply(*chunks), "s")
        for name, text in GIANTS.items():
            desk.terminal.submit("/clear")
            yield Figure(f"One {name} of {len(text) / 1e6:.1f} MB on screen", desk.draw_reply(text), "s")
