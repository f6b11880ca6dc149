"""A repository of 100,000 files, of which 1,000 have changed."""

import shutil
import statistics
from functools import partial

from tests.benchmarks.figures import Figure, ratio
from tests.benchmarks.stage import READY, WHOLE_ESC, staged
from tests.support.terminal import ENTER, ctrl
from tests.tui.files.project import CART, F4, git

FILES, CHANGED, KEYS = 100_000, 1000, 20


def fill(project, files):
    paths = [project / f"pkg{n // 3000}/module{n // 100}/component_{n % 100}.ts" for n in range(files)]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"export const kind = {number % 100};\n" * 20)
    for lines in (2000, 29_000):
        (project / f"lines{lines}.py").write_text(CART * (lines // CART.count("\n")))
    git(project, "init")
    git(project, "add", ".")
    git(project, "-c", "gc.auto=0", "commit", "-m", "Start")
    for path in paths[:: files // CHANGED]:
        path.write_text(path.read_text() + "// haystack needle\n")


def key_seconds(terminal):
    """Each key is a letter that is nowhere else on the screen."""
    letters = map(chr, range(0x410, 0x410 + KEYS))
    return statistics.median(terminal.seconds(partial(terminal.send, key), key) for key in letters)


def measure():
    for files, limit in ((5000, 0.5), (FILES, None)):
        with staged() as stage:
            fill(stage.project, files)
            with stage.launch() as terminal:
                terminal.sees(READY, "bypass")
                in_prompt = key_seconds(terminal)
                terminal.send(ctrl("c"))
                took = terminal.seconds(partial(terminal.send, F4), "haystack")
                yield Figure(f"The review opens, among {files:,} files", took, "s", limit)
                terminal.send(F4)
                if files == FILES:
                    yield from navigate(terminal, in_prompt)


def navigate(terminal, in_prompt):
    took = terminal.seconds(terminal.prepare("/search needle"), "haystack")
    has_rg = shutil.which("rg")
    yield Figure(f"A search's first hit, {'with' if has_rg else 'without'} rg", took, "s", has_rg and 0.5)
    terminal.send(WHOLE_ESC)
    took = terminal.seconds(lambda: terminal.send(ctrl("n") + "mod777comp5"), "pkg25")
    yield Figure("The finder's first match", took, "s")
    terminal.send(ENTER)
    for lines, limit in ((2000, 2), (29_000, None)):
        terminal.send(WHOLE_ESC)
        took = terminal.seconds(terminal.prepare(f"/open lines{lines}.py:1004"), f"{lines}.py:1004:")
        yield Figure(f"A file of {lines:,} lines opens", took, "s")
        yield ratio("A key in it, against one in the prompt", in_prompt, key_seconds(terminal), limit)
        terminal.send(ctrl("s"))
        terminal.time_of("Saved")
