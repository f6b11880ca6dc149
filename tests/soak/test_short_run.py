"""The shortest soak: two rounds of every move, one kill, and one round side by side."""

import subprocess
import sys


def test_a_short_soak_finds_no_fault(request):
    command = [sys.executable, "-m", "tests.soak", "--minutes", "0", "--kills", "1", "--rounds", "1"]
    done = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "No faults." in done.stdout
