"""Only tui/compat/ leans on what is private to Textual.

Ruff sees `other._name`, but not `self._name` or an override. To import-linter, a library is one module.
"""

import ast
import importlib
import inspect
import re
from functools import cache
from pathlib import Path

import pytest

import codewave.tui

TUI = Path(codewave.tui.__file__).parent


@cache
def members_of(base):
    return {*vars(base), *re.findall(r"self\.(_\w+)", inspect.getsource(base))}


def private_uses(source, namespace):
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            paths = [[*getattr(node, "module", "").split("."), *a.name.split(".")] for a in node.names]
            names |= {part for path in paths if "textual" in path[:2] for part in path}
        elif isinstance(node, ast.ClassDef) and node.name in namespace:
            own = namespace[node.name]
            theirs = [members_of(base) for base in own.__mro__ if base.__module__.startswith("textual")]
            used = {part.attr for part in ast.walk(node) if isinstance(part, ast.Attribute)}
            defined = {name for name in vars(own) if re.search(rf"def {name}\(|\b{name} =", source)}
            names |= (used | defined) & set().union(*theirs)
    return {name for name in names if re.match("_[^_]", name)}


def test_nothing_outside_compat_uses_a_private_name():
    found = {}
    for path in set(TUI.rglob("*.py")) - set(TUI.glob("compat/*.py")):
        module = importlib.import_module(".".join(path.relative_to(TUI.parents[1]).with_suffix("").parts))
        if names := private_uses(path.read_text(), vars(module)):
            found[path] = names
    assert not found


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("import textual._compositor", "_compositor"),
        ("from textual.widgets._toast import Toast", "_toast"),
        ("from textual import _xterm_parser", "_xterm_parser"),
        ("class Mine(App):\n def _fatal_error(self): ...", "_fatal_error"),
        ("class Mine(App):\n def look(self): return self._driver, self._own", "_driver"),
    ],
)
def test_each_kind_of_private_use_is_seen(source, name):
    exec("from textual.app import App\n" + source, namespace := {"__name__": __name__})
    assert private_uses(source, namespace) == {name}
