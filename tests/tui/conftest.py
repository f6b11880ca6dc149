"""Keeps every baseline in snapshots/, named after its test, and the same wherever it is drawn."""

import time
from types import SimpleNamespace

import pytest
from pytest_textual_snapshot import SVGImageExtension
from textual.css.stylesheet import Stylesheet

from codewave import records
from codewave.tui.chat.highlight import Highlighter
from tests.support.pictures import SNAPSHOTS

SVGImageExtension.dirname = classmethod(lambda cls, *, test_location: str(SNAPSHOTS))


def pytest_configure(config):
    # syrupy expects one folder for each test file.
    config.addinivalue_line("filterwarnings", r"ignore:\s*Can not relate snapshot location")


def pytest_collection_modifyitems(items):
    owners = {}
    for item in items:
        if "snap_compare" in item.fixturenames and owners.setdefault(item.name, item) is not item:
            raise pytest.UsageError(
                f"{item.nodeid} and {owners[item.name].nodeid} would share a baseline. Rename one."
            )


@pytest.fixture(autouse=True)
def utc(home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture(scope="session", autouse=True)
def styles_parsed_once():
    """Textual remembers parsed styles only for one app, and here are hundreds."""
    parse, by_theme, variables, known = Stylesheet._parse_rules, {}, None, None

    def parse_once(sheet, *arguments, **named):
        nonlocal variables, known
        if sheet._variables is not variables:
            variables = sheet._variables
            known = by_theme.setdefault(tuple(variables.items()), {})
        key = (*arguments, *named.items())
        if key not in known:
            known[key] = parse(sheet, *arguments, **named)
        return known[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Stylesheet, "_parse_rules", parse_once)
        yield


@pytest.fixture
def clock(monkeypatch):
    """Stops `records.now_ms` at `clock.now`, which is 2026-03-02 14:30:00 until a test moves it."""
    stopped = SimpleNamespace(now=1_772_461_800_000)
    monkeypatch.setattr(records, "time", SimpleNamespace(time_ns=lambda: stopped.now * 1_000_000))
    return stopped


@pytest.fixture(autouse=True)
def colours_at_once(request, monkeypatch):
    """A picture must not depend on when a lexer has loaded."""
    pieces = Highlighter.pieces

    def loading_first(self, code, language):
        if language and language not in self._lexers:
            self.load(language)
        return pieces(self, code, language)

    if "snap_compare" in request.fixturenames:
        monkeypatch.setattr(Highlighter, "pieces", loading_first)
