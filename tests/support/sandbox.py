"""Tests that need a working sandbox take the `sandboxed` fixture, or carry the `needs_sandbox` mark."""

import functools
import subprocess
import tempfile
from pathlib import Path

import pytest

from codewave.config import Folders, Settings
from codewave.permissions.sandbox import Sandbox

LEFT_OUT = "needs the sandbox: "

needs_sandbox = pytest.mark.usefixtures("sandboxed")


@functools.cache
def refusal():
    with tempfile.TemporaryDirectory() as name:
        return Sandbox(Folders(Path(name), Path(name), Path(name)), Settings()).refusal()


def report_left_out(reporter):
    skipped = [report for report in reporter.stats.get("skipped", ()) if LEFT_OUT in str(report.longrepr)]
    if skipped:
        reporter.section(f"{len(skipped)} tests were left out", yellow=True)
        for name in sorted({report.nodeid.partition("[")[0] for report in skipped}):
            reporter.line(name)
        reporter.line(skipped[0].longrepr[2].partition(LEFT_OUT)[2])


def run_confined(confinement, script, folder, environment):
    """Gives the finished process, with both of its streams in `stdout`."""
    with confinement.launch(["/bin/bash", "-c", script], confinement.environment(environment)) as launch:
        return subprocess.run(
            launch.argv,
            env=launch.environment,
            pass_fds=launch.descriptors,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
