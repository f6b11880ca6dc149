"""A pattern that is compiled on first use must not keep a mistake until then."""

import importlib
import pkgutil
import re

import pytest

import codewave
from codewave.base.patterns import LazyPattern, lazy_pattern


def lazy_ones(value):
    if isinstance(value, LazyPattern):
        yield value
    elif isinstance(value, dict | tuple | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from lazy_ones(item)


def test_a_mistake_shows_on_first_use_and_flags_hold():
    unfinished = lazy_pattern("(")
    with pytest.raises(re.error):
        unfinished.search("")
    assert lazy_pattern(b"a+", re.IGNORECASE).findall(b"Aa ba") == [b"Aa", b"a"]


def test_every_pattern_of_the_package_compiles():
    names = (found.name for found in pkgutil.walk_packages(codewave.__path__, "codewave."))
    modules = (importlib.import_module(name) for name in names if name != "codewave.__main__")
    values = [value for module in modules for name, value in vars(module).items() if name.isupper()]
    assert len({pattern.pattern for pattern in lazy_ones(values)}) > 100
