"""Spares a launch the modules that a library imports and CodeWave does not use."""

import importlib
import sys
from types import ModuleType


def stand_in_for(name: str, **members: object) -> None:
    """Whoever asks for any other member gets the real module, so a newer library is only slower."""
    module = ModuleType(name)

    def from_the_real_one(member: str) -> object:
        if member.startswith("__"):
            raise AttributeError(member)
        if sys.modules.get(name) is module:
            del sys.modules[name]
        return getattr(importlib.import_module(name), member)

    vars(module).update(members, __getattr__=from_the_real_one)
    sys.modules.setdefault(name, module)


def slim_pydantic() -> None:
    """Only for our own processes, and ahead of its import."""
    # The search reads every installed package, and a plug-in would see keys. Pydantic's own switch for it
    # is a variable, which commands would inherit.
    stand_in_for("pydantic.plugin._loader", get_plugins=tuple)
    # ACP's library has the source of each of its types parsed, for descriptions that nothing here shows.
    stand_in_for("pydantic._internal._docs_extraction", extract_docstrings_from_cls=lambda *_, **__: {})
