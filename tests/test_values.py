"""Our decorator against the standard one."""

import dataclasses

import pytest
from pydantic import TypeAdapter

from codewave.base import values


def declared(dataclass):
    @dataclass(frozen=True)
    class Base:
        name: str
        key: str = dataclasses.field(default="", repr=False)

    @dataclass(frozen=True)
    class Thing(Base):
        notes: tuple[str, ...] = dataclasses.field(default_factory=tuple, compare=False)
        size: int = dataclasses.field(default=0, init=False)

        def __post_init__(self):
            object.__setattr__(self, "size", len(self.name))

    return Base, Thing


@pytest.fixture(params=[dataclasses.dataclass, values.dataclass], ids=["standard", "ours"])
def kinds(request):
    return declared(request.param)


def test_making_comparing_and_showing(kinds):
    base, thing = kinds
    one = thing("ab", notes=("x",), key="k")
    assert vars(one) == {"name": "ab", "key": "k", "notes": ("x",), "size": 2}
    assert one == thing("ab", "k") != thing("ab") and len({one, thing("ab", "k"), base("ab", "k")}) == 2
    assert repr(one).endswith(".Thing(name='ab', notes=('x',), size=2)")
    assert thing.__match_args__ == ("name", "key", "notes") and dataclasses.replace(one, name="abc").size == 3
    assert TypeAdapter(base).validate_python({"name": "a"}) == base("a")


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ((), {}),
        (("a", "b", (), 1), {}),
        (("a",), {"name": "b"}),
        (("a",), {"size": 1}),
        (("a",), {"other": 1}),
    ],
)
def test_wrong_arguments(kinds, given, named):
    with pytest.raises(TypeError):
        kinds[1](*given, **named)


def test_a_frozen_one_does_not_change(kinds):
    with pytest.raises(dataclasses.FrozenInstanceError):
        kinds[1]("a").name = "b"
