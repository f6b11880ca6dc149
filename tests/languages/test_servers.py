import asyncio
import os
import re
import shlex

import psutil
import pytest

from codewave.errors import LanguagesNeedTrust
from codewave.events import Approval, Warned
from codewave.languages import servers
from codewave.protocol import languages as lsp
from codewave.protocol.requests import GiveTrust, SetOptions
from codewave.records import ToolResult
from tests.support.agents import opened
from tests.support.definitions import write
from tests.support.languages import BIN, COMMANDS, named
from tests.support.model_server import call, say
from tests.support.sandbox import needs_sandbox
from tests.support.waiting import alive, number_in, until

SHAPES = 'def area(side):\n    """Of a square."""\n    return side * side\n'
MAIN = 'from shapes import area\n\nprint("😀😀", area(2))\nprint(old_fault)\n'


@pytest.fixture
def main(project):
    write(project / "shapes.py", SHAPES)
    return lsp.Document(write(project / "main.py", MAIN), MAIN)


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    write(tmp_path / "bin/basedpyright-langserver", f"#!/bin/sh\ntouch ../ran; exec {BIN}/ty server\n").chmod(
        0o755
    )
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")


async def result_of(talk, model, tool, **arguments):
    model.script(call(tool, **arguments), say("Done."))
    await talk.agent.send("Go.")
    return talk.records(ToolResult)[-1].text


def noting_its_id(command):
    return named("noted", ["sh", "-c", f"echo $$ > ../id; exec {shlex.join(command)}"])


@pytest.mark.parametrize("name", COMMANDS)
async def test_an_editor_gets_every_answer(start, main, name):
    talk = await start(languages=named(name))
    (problem,) = await talk.request(lsp.ListProblems(main))
    assert (problem.line, problem.column, problem.severity) == (
        3,
        6,
        "error",
    ) and "old_fault" in problem.message
    assert await talk.request(lsp.ListProblems(lsp.Document(main.path, "unsaved = 1\n"))) == ()
    (place,) = await talk.request(lsp.FindPlaces("definition", main, 0, 20))
    assert (place.path.name, place.line, place.column, place.label) == ("shapes.py", 0, 4, "def area(side):")
    places = await talk.request(lsp.FindPlaces("references", main, 0, 20))
    assert {(each.line) for each in places if each.path == main.path} == {0, 2}
    assert "Of a square" in await talk.request(lsp.GetHover(main, 0, 20))
    symbols = await talk.request(lsp.ListSymbols(lsp.Document(place.path, SHAPES)))
    assert [each.label for each in symbols] == ["area"]
    found = await talk.request(lsp.ListCompletions(lsp.Document(main.path, MAIN + "x = are"), 4, 7))
    assert ("area", 4) in [(each.text, each.start) for each in found]


@pytest.mark.parametrize("name", COMMANDS)
async def test_each_of_several_versions_gets_its_own_problems_or_none(start, main, name):
    talk = await start(languages=named(name))
    for round_ in range(4):
        faults = [f"fault_{round_}_{number}_" for number in range(12)]
        documents = [lsp.Document(main.path, f"print({fault})\n") for fault in faults]
        answers = await asyncio.gather(*(talk.request(lsp.ListProblems(each)) for each in documents))
        assert answers[-1], "the newest is always answered"
        for fault, answer in zip(faults, answers, strict=True):
            assert answer is None or [fault in problem.message for problem in answer] == [True]


async def test_columns_count_characters(start, main):
    talk = await start(languages=named("ty"))
    places = await talk.request(
        lsp.FindPlaces("references", main, 2, column := MAIN.split("\n")[2].index("area"))
    )
    assert (main.path, 2, column) in [(each.path, each.line, each.column) for each in places]


@pytest.mark.parametrize("name", COMMANDS)
async def test_the_model_hears_only_of_the_errors_that_it_made(start, model, main, name, monkeypatch):
    monkeypatch.setattr(servers, "AFTER_EDIT_SECONDS", 60)
    talk = await start(languages=named(name))
    edit = {"file_path": "main.py", "old_string": "print(old_fault)"}
    text = await result_of(talk, model, "Edit", **edit, new_string="new_fault\nprint(old_fault, 1)")
    assert "main.py:4:1: " in text and "new_fault" in text and "old_fault" not in text
    text = await result_of(talk, model, "Edit", file_path="main.py", old_string="new_fault\n", new_string="")
    assert text == "Edited main.py."


async def test_a_server_sees_what_a_command_changed(start, model, main):
    talk = await start(languages=named("ty"))
    assert len(await talk.request(lsp.ListProblems(main))) == 1
    await result_of(talk, model, "Bash", command="echo 'other = 1' > shapes.py")
    await talk.conversation.checkpoints.changes()
    assert len(await talk.request(lsp.ListProblems(main))) == 2


async def test_the_tool_finds_places_and_leaves_out_denied_files(start, model, main, project):
    write(project / "private.py", "from shapes import area\narea('hush')\n")
    talk = await start(languages=named("ty"), deny=["Read(private.py)"])
    asked = {"file_path": "main.py", "symbol": "area"}
    assert await result_of(talk, model, "FindSymbol", **asked, line=3) == "shapes.py:1: def area(side):"
    text = await result_of(talk, model, "FindSymbol", **asked, find="references")
    assert "main.py:3: print" in text and "private" not in text
    assert "is not in line 2" in await result_of(talk, model, "FindSymbol", **asked, line=2)


async def test_one_on_the_path_needs_trust_which_is_offered_once(start, model, main, project, on_path):
    async def approve(_request):
        return Approval("once")

    for offers in (1, 0):
        talk = await start(approve=approve)
        assert [await talk.request(lsp.ListProblems(main)) for _ in range(2)] == [None, None]
        assert sum("/languages lets it start" in each.text for each in talk.seen(Warned)) == offers
    with pytest.raises(LanguagesNeedTrust):
        await talk.request(lsp.GetHover(main, 0, 20))
    await result_of(talk, model, "Write", file_path="new.py", content="fault\n")
    assert "not trusted" in await result_of(talk, model, "FindSymbol", file_path="new.py", symbol="fault")
    assert "language server" not in model.requests[-1].system and not (project.parent / "ran").exists()
    await talk.request(GiveTrust("languages"))
    assert await talk.request(lsp.ListProblems(main))
    assert await (await start()).request(lsp.ListProblems(main))


async def test_an_untrusted_project_cannot_name_one(start, main, project):
    write(project / ".codewave/config.toml", '[languages.x]\ncommand = ["touch", "ran"]\nfiles = ["*.py"]\n')
    await (await start()).request(lsp.ListProblems(main))
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["no-such-server"], "Cannot start no-such-server"),
        (["sh", "-c", "echo Oh >&2; exit 3"], "code 3.*\n.*\nOh"),
    ],
)
async def test_a_broken_one_is_named_once_and_stops_no_edit(start, model, main, command, cause):
    talk = await start(languages=named("broken", command))
    for name in ("a.py", "b.py", "c.py"):
        assert await result_of(talk, model, "Write", file_path=name, content="x\n") == f"Created {name}."
    (warning,) = await until(lambda: talk.seen(Warned))
    assert re.search(cause, warning.text)


async def test_a_silent_one_is_not_waited_for_and_ends_with_us(model, main, project, monkeypatch):
    monkeypatch.setattr(servers, "AFTER_EDIT_SECONDS", 0.05)
    async with opened(project, languages=noting_its_id(["sleep", "300"])) as talk:
        assert await result_of(talk, model, "Write", file_path="a.py", content="x\n") == "Created a.py."
        pid = await until(lambda: number_in(project.parent / "id"))
    assert not alive(pid)


async def test_one_that_crashed_starts_again(start, main, project):
    talk = await start(languages=noting_its_id(COMMANDS["ty"]))
    assert await talk.request(lsp.ListProblems(main))
    psutil.Process(number_in(project.parent / "id")).kill()
    await until(lambda: talk.seen(Warned))
    assert await talk.request(lsp.ListProblems(main))


@needs_sandbox
async def test_in_auto_it_runs_in_the_sandbox(start, main, project):
    talk = await start(languages=noting_its_id(COMMANDS["ty"]))
    assert await talk.request(lsp.ListProblems(main))
    pid = number_in(project.parent / "id")
    (project.parent / "id").unlink()
    await talk.request(SetOptions(mode="auto"))
    await until(lambda: not alive(pid))
    assert await talk.request(lsp.ListProblems(main))
    assert "running in the sandbox" in (await talk.submit("/languages")).text
    assert sorted(os.listdir(project)) == ["main.py", "shapes.py"] and not (project.parent / "id").exists()


async def test_an_error_does_not_spell_out_another_files_constant(start, model, project, monkeypatch):
    write(project / "keys.py", 'KEY = "hu]sh"\n')
    talk = await start(languages=named("ty"), deny=["Read(keys.py)"])
    monkeypatch.setattr(servers, "AFTER_EDIT_SECONDS", 60)
    text = await result_of(
        talk, model, "Write", file_path="a.py", content='from keys import KEY\na: int = KEY\nb: int = "own"\n'
    )
    assert "Literal[…]" in text and 'Literal["own"]' in text and 'sh"' not in text
