"""A soak that finds nothing means something only if its checks can fail."""

import json

import pytest

from codewave.agent.session import Session
from codewave.records import UserMessage
from tests.benchmarks.stage import staged
from tests.soak import checks


@pytest.fixture
def stage():
    with staged() as stage:
        yield stage


def stored(stage, name, sent, unsent=()):
    session = Session(name, stage.sessions_folder / name / "session.jsonl")
    for number in sent:
        session.append(UserMessage(text=f"please talk {number}"))
    session.close()
    notes = {"unsent": [f"please talk {number}" for number in unsent], "lastPrompt": len(sent)}
    session.path.with_name("notes.json").write_text(json.dumps(notes))
    return session.path.parent


def test_a_prompt_that_is_lost_doubled_or_offered_again_is_found(stage):
    stored(stage, "a", [1, 3])
    session = stored(stage, "b", [3, 4], unsent=[4, 5])
    assert list(checks.lost_prompts(stage, [1, 2])) == [
        "prompt 2 is in the logs 0 times",
        "prompt 3 is in the logs 2 times",
    ]
    assert list(checks.offered_again(session)) == ["prompt 4 was sent, and is offered again"]


def test_an_approval_that_is_lost_doubled_or_never_given_is_found(tmp_path):
    for name in ("1.a", "3.a", "3.b", "4.a"):
        (tmp_path / f"approved-{name}").touch()
    assert list(checks.approvals(tmp_path, {1: True, 2: True, 3: True, 4: False, 5: False})) == [
        "the call of prompt 2 was allowed, and ran 0 times",
        "the call of prompt 3 was allowed, and ran 2 times",
        "the call of prompt 4 was never allowed, and ran 1 times",
    ]


def test_what_a_host_reports_is_a_fault(tmp_path):
    (log := tmp_path / "host-errors.log").touch()
    assert not list(checks.host_errors(tmp_path))
    log.write_text("Traceback")
    assert list(checks.host_errors(tmp_path)) == ["a host reported an error:\nTraceback"]
