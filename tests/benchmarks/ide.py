"""Times the finder and the editor in a real terminal: python -m tests.benchmarks.ide"""

import os
import statistics
import tempfile
import time
from pathlib import Path

from codewave.tui.pauses import PAUSE_SECONDS
from tests.support.terminal import ENTER, Terminal, ctrl
from tests.tui.files.project import CART, git

FILES = 100_000
KEYS = 20


def milliseconds(terminal, keys, text):
    assert text not in terminal.text
    if keys.endswith(ENTER):  # An Enter that comes with its text is held, as it may be part of a paste.
        terminal.send(line := keys.removesuffix(ENTER))
        terminal.sees(line)
        time.sleep(3 * PAUSE_SECONDS)
        keys = ENTER
    terminal.pause()
    began = time.perf_counter()
    terminal.send(keys)
    terminal.sees(text)
    return (time.perf_counter() - began) * 1000


def fill(project):
    for number in range(FILES):
        folder = project / f"pkg{number // 3000}" / f"module{number // 100}"
        if number % 100 == 0:
            folder.mkdir(parents=True)
        (folder / f"component_{number % 100}.ts").touch()
    for lines in (2000, 29_000):
        (project / f"lines{lines}.py").write_text(CART * (lines // CART.count("\n")))
    git(project, "init")


def measure(terminal):
    yield "finder: open and first match", milliseconds(terminal, ctrl("n") + "mod777comp5", "module777/")
    yield "finder: another query", milliseconds(terminal, ctrl("u") + "mod888comp55", "888/component_55")
    terminal.send(ENTER)
    terminal.sees("component_55.ts:1:1")
    for lines in (2000, 29_000):
        terminal.send("\x1b[27u")
        terminal.no_longer_sees("Esc back")
        opening = f"/open lines{lines}.py:1005" + ENTER
        yield f"editor, {lines:,} lines: open", milliseconds(terminal, opening, f"{lines}.py:1005:")
        echoes = [milliseconds(terminal, "q", "q" * count) for count in range(1, KEYS + 1)]
        yield f"editor, {lines:,} lines: median key", statistics.median(echoes)
        terminal.send(ctrl("s"))
        terminal.sees("Saved")


def main():
    with tempfile.TemporaryDirectory() as folder:
        (project := Path(folder) / "project").mkdir()
        fill(project)
        search_path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=search_path, HOME=folder, TERM="xterm-256color", LANG="C.UTF-8")
        with Terminal(cwd=project) as terminal:
            terminal.sees("Set up a model")
            terminal.send("\x1b[27u")
            terminal.sees("No model is set")
            for what, took in measure(terminal):
                print(f"{what:40}{took:8.0f} ms")


if __name__ == "__main__":
    main()
