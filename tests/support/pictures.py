"""Turns snapshot baselines into PNG files: python -m tests.support.pictures OUT_DIR [NAME...]"""

import argparse
import re
import shutil
import subprocess
from pathlib import Path

SNAPSHOTS = Path(__file__).resolve().parents[2] / "snapshots"


def draw(svg, png):
    # rsvg-convert loads no web fonts and collapses spaces; DejaVu Sans Mono has nearly Fira Code's width.
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code", "DejaVu Sans Mono").replace("font-size: 20px", "font-size: 20.26px")
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    subprocess.run(["rsvg-convert", "--output", png], input=svg.encode(), check=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.support.pictures", description=__doc__)
    parser.add_argument("folder", metavar="OUT_DIR", type=Path)
    parser.add_argument("names", metavar="NAME", nargs="*", help="part of a baseline's name (default: all)")
    arguments = parser.parse_args()
    if not shutil.which("rsvg-convert"):
        parser.error("rsvg-convert is not on PATH. Install librsvg (on Debian, librsvg2-bin).")
    baselines = set()
    for name in arguments.names or [""]:
        if not (found := {path for path in SNAPSHOTS.glob("*.svg") if name in path.name}):
            parser.error(f"no baseline in {SNAPSHOTS} has {name!r} in its name.")
        baselines |= found
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for baseline in sorted(baselines):
        picture = arguments.folder / f"{baseline.stem}.png"
        draw(baseline.read_text(encoding="utf-8"), picture)
        print(picture)


if __name__ == "__main__":
    main()
