"""A measured figure beside its limit, and the way to compare several things fairly."""

import statistics
from typing import NamedTuple


class Figure(NamedTuple):
    """`rule` is "at most", "at least" or "exactly". Without a limit, a figure is only shown."""

    name: str
    value: float
    unit: str = ""
    limit: float | None = None
    rule: str = "at most"
    basis: str = ""

    @property
    def holds(self):
        if self.limit is None:
            return True
        excess = self.value - self.limit
        return {"at most": excess <= 0, "at least": excess >= 0, "exactly": excess == 0}[self.rule]

    @property
    def cells(self):
        value = f"{self._amount(self.value)} ({self.basis})" if self.basis else self._amount(self.value)
        if self.limit is None:
            return self.name, value, "", ""
        return self.name, value, f"{self.rule} {self._amount(self.limit)}", "yes" if self.holds else "**no**"

    def _amount(self, number):
        return f"{round(number, 2):g} {self.unit}".strip()


def ratio(name, small, large, limit):
    """Compares two times in seconds."""
    return Figure(name, large / small, "x", limit, basis=f"{large * 1000:.1f} against {small * 1000:.1f} ms")


def medians(measure, subjects, runs):
    """The median for each subject. They take turns, so that a drifting load falls on all alike."""
    samples = [[] for _ in subjects]
    turns = list(zip(subjects, samples, strict=True))
    for _ in range(runs):
        for subject, taken in turns:
            taken.append(measure(subject))
        turns.reverse()
    return [statistics.median(taken) for taken in samples]
