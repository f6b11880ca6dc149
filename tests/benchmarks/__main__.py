"""Measures the installed program at ten times the usual size, and prints a Markdown table."""

import argparse
import sys

from tests.benchmarks import (
    attaching,
    chat,
    commands,
    flood,
    history,
    ide,
    idle,
    large_turns,
    machines,
    old_records,
    sandboxed,
    side_by_side,
    snapshots,
    stalled,
    subagents,
    trivial,
)
from tests.benchmarks.stage import scrub_environment

BENCHMARKS = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        history,
        commands,
        trivial,
        sandboxed,
        flood,
        subagents,
        old_records,
        snapshots,
        chat,
        large_turns,
        ide,
        attaching,
        side_by_side,
        idle,
        stalled,
        machines,
    )
}


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}")
    names = parser.parse_args().names or BENCHMARKS
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]}; choose from {', '.join(BENCHMARKS)}")
    scrub_environment()
    _print_row("Work", "Measure", "Figure", "Limit", "Holds")
    _print_row(*["---"] * 5)
    missed = 0
    for name in names:
        work = BENCHMARKS[name].__doc__.rstrip(".")
        for figure in BENCHMARKS[name].measure():
            _print_row(work, *figure.cells)
            work = ""
            missed += not figure.holds
    if missed:
        sys.exit(f"\nLimits missed: {missed}.")


def _print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
