"""Records docs/recording.gif from the walk-through: python -m tests.manual.record

It needs the font DejaVu Sans Mono (on Debian, fonts-dejavu-core).
"""

import os
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from tests.manual.pages import ROOT
from tests.manual.walk import SIZE, shell_in, walk
from tests.support.hosts import end_hosts_now
from tests.support.model_server import ModelServer

RECORDING = ROOT / "docs" / "recording.gif"
WIDTH, HEIGHT, MARGIN, CAPTION = 9, 18, 10, 36
INK, GROUND, BAND = "#e0e0e0", "#101216", "#24508f"
MILLISECONDS = 2800


def colour(name, default):
    return f"#{name}" if len(name) == 6 and name != "yellow" else default


def frame(cells, caption):
    plain, bold = (ImageFont.truetype(f"DejaVuSansMono{style}.ttf", 15) for style in ("", "-Bold"))
    size = (SIZE[0] * WIDTH + 2 * MARGIN, SIZE[1] * HEIGHT + 2 * MARGIN + CAPTION)
    pen = ImageDraw.Draw(picture := Image.new("RGB", size, GROUND))
    pen.rectangle((0, 0, size[0], CAPTION), BAND)
    pen.text((size[0] / 2, CAPTION / 2), caption, "white", bold, anchor="mm")
    for row, line in enumerate(cells):
        for column, cell in enumerate(line):
            x, y = MARGIN + column * WIDTH, CAPTION + MARGIN + row * HEIGHT
            ink, ground = colour(cell.fg, INK), colour(cell.bg, GROUND)
            if cell.reverse:
                ink, ground = ground, ink
            pen.rectangle((x, y, x + WIDTH - 1, y + HEIGHT - 1), ground)
            pen.text((x, y), cell.data, ink, bold if cell.bold else plain)
    return picture.quantize(255, dither=Image.Dither.NONE)


def main():
    with tempfile.TemporaryDirectory() as name, ModelServer() as model:
        folder, search_path = Path(name).resolve(), os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=search_path, HOME=str(folder), CODEWAVE_HOME=str(folder / ".codewave"))
        os.environ.update(LANG="C.UTF-8", TERM="xterm-256color")
        os.environ.update(CODEWAVE_MODEL="openai:scripted", CODEWAVE_BASE_URL=model.url)
        try:
            with shell_in(folder) as shell:
                moments = [(shell.cells, caption) for caption in walk(shell, folder, model)]
        finally:
            end_hosts_now(folder / ".codewave")
    first, *rest = (frame(*moment) for moment in moments)
    first.save(RECORDING, save_all=True, append_images=rest, duration=MILLISECONDS, loop=0)
    print(RECORDING)


if __name__ == "__main__":
    main()
