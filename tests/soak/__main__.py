"""Runs the installed program under a seeded mix of work and faults, and checks what is left."""

import argparse
import os
import shutil
import sys
import tempfile

from codewave.tasks.keeper.tree import adopt_orphans
from tests.benchmarks.stage import scrub_environment, staged
from tests.soak.run import Soak


def main():
    parser = argparse.ArgumentParser("python -m tests.soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="chooses the moves and the model's answers")
    parser.add_argument("--minutes", type=float, default=20, help="the length of the unbroken sitting")
    parser.add_argument("--kills", type=int, default=200, help="sittings after it that end in kill -9")
    parser.add_argument("--rounds", type=int, default=60, help="of three conversations on two screens")
    options = parser.parse_args()
    evidence = os.path.join(tempfile.gettempdir(), f"codewave-soak-{os.getpid()}")
    scrub_environment()
    adopt_orphans()
    with staged() as stage:
        os.environ.update(stage.environment, PYTHONFAULTHANDLER="1")
        soak = Soak(stage, options.seed)
        soak.run(options.minutes, options.kills, options.rounds)
        if soak.faults:
            shutil.copytree(stage.home, evidence)
            sys.exit(f"Faults with seed {options.seed}: {len(soak.faults)}. The logs are in {evidence}.")
    print("No faults.")


if __name__ == "__main__":
    main()
