"""Two real language servers for Python: pylsp pushes its diagnostics, and ty must be asked."""

import sys
from pathlib import Path

BIN = Path(sys.executable).parent
COMMANDS = {"pylsp": [str(BIN / "pylsp")], "ty": [str(BIN / "ty"), "server"]}


def named(name, command=None):
    """The setting `languages`."""
    return {name: {"command": command or COMMANDS[name], "files": ["*.py"]}}
