"""Two real language servers for Python: pylsp pushes its diagnostics, and ty must be asked."""

import json
import os
import sys
from pathlib import Path

BIN = Path(sys.executable).parent
COMMANDS = {"pylsp": [str(BIN / "pylsp")], "ty": [str(BIN / "ty"), "server"]}


def named(name, command=None):
    """The setting `languages`."""
    _give_ty_no_packages()
    return {name: {"command": command or COMMANDS[name], "files": ["*.py"]}}


def _give_ty_no_packages():
    """Points ty at an empty environment, or it reads all our packages at the first completion."""
    folder = Path(os.environ["CODEWAVE_HOME"]).parent / ".config" / "ty"
    (folder / "lib/python3.11/site-packages").mkdir(parents=True, exist_ok=True)
    (folder / "ty.toml").write_text(f"environment.python = {json.dumps(str(folder))}\n")
