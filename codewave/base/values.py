"""`dataclass`, without compiling six methods for each class. That took a quarter of every start.

The classes are real dataclasses to `fields`, `replace`, pydantic and mypy, and share one set of methods.
An instance is slower to make, so a class that is made by the thousand takes the standard decorator.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import MISSING, FrozenInstanceError
from typing import TYPE_CHECKING, Any

__all__ = ["dataclass"]

if TYPE_CHECKING:
    from dataclasses import dataclass
else:

    def dataclass(cls=None, /, *, frozen=False, eq=True):
        return _declare(cls, frozen, eq) if cls else lambda later: _declare(later, frozen, eq)


def _declare(cls: Any, frozen: bool, eq: bool) -> Any:
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or the signature is worked out, to serve as one.
    fields = dataclasses.fields(dataclasses.dataclass(cls, init=False, repr=False, eq=False))
    compared = [field.name for field in fields if field.compare]
    shown = [field.name for field in fields if field.repr]

    def key(self: object) -> tuple[object, ...]:
        return tuple([getattr(self, name) for name in compared])

    def describe(self: object) -> str:
        return f"{type(self).__qualname__}({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    methods: dict[str, object] = {"__init__": _initialiser(cls, fields), "__repr__": describe}
    if eq:
        methods["__eq__"] = lambda self, other: (
            key(self) == key(other) if type(other) is type(self) else NotImplemented
        )
        methods["__hash__"] = (lambda self: hash(key(self))) if frozen else None
    if frozen:
        methods["__setattr__"] = methods["__delattr__"] = _refuse
    for name in methods.keys() - vars(cls).keys():
        setattr(cls, name, methods[name])
    return cls


def _initialiser(cls: type, fields: "tuple[dataclasses.Field[Any], ...]") -> Callable[..., None]:
    names = [field.name for field in fields if field.init]
    defaults = {field.name: field.default for field in fields if field.default is not MISSING}
    factories = {f.name: f.default_factory for f in fields if f.default_factory is not MISSING}
    known, finish = frozenset(names), getattr(cls, "__post_init__", None)

    def initialise(self: object, /, *given: object, **named: object) -> None:
        if len(given) > len(names) or not (
            known.issuperset(named) and named.keys().isdisjoint(names[: len(given)])
        ):
            raise TypeError(f"{cls.__name__} takes {', '.join(names) or 'nothing'}, each at most once.")
        values = vars(self)
        values.update(defaults, **named)
        values.update(zip(names, given, strict=False))
        for name, factory in factories.items():
            if name not in values:
                values[name] = factory()
        if len(values) < len(fields):
            raise TypeError(
                f"{cls.__name__} needs {', '.join(name for name in names if name not in values)}."
            )
        if finish:
            finish(self)

    return initialise


def _refuse(_self: object, name: str, *_value: object) -> None:
    raise FrozenInstanceError(f"cannot change the field {name!r}")
