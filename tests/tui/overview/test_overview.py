"""The overview, on real hosts."""

import threading
from contextlib import asynccontextmanager
from pathlib import Path
from unittest.mock import AsyncMock

from codewave.core.costs import Meter
from codewave.host.registry import live_conversations
from codewave.protocol.requests import Leave, Submit, WhenFinished
from codewave.records import LiveConversation, SessionSummary, UnmergedWorktree
from codewave.tui.overview.app import SessionsApp
from tests.support.model_server import call, fail, say
from tests.support.terminal import DOWN, ENTER, ESC, ctrl
from tests.support.waiting import until
from tests.tui.driven import Driven, driven, gated
from tests.tui.files.project import git, write
from tests.tui.nearby import NearbyOpener


@asynccontextmanager
async def overview(opener):
    app = SessionsApp(opener)
    async with app.run_test(size=(100, 30), notifications=True):
        yield Driven(app)


async def begin(opener, model, prompt, *replies, **options):
    """Gives its client, once the model has been asked."""
    model.script(*replies)
    asked, client = len(model.requests), await opener.connect(lambda event: None, **options)
    await client.request(Submit(prompt))
    await until(lambda: len(model.requests) > asked)
    return client


async def finish(client):
    await client.request(WhenFinished())
    await client.request(Leave("detach"))


def held():
    return say("never").held(threading.Event())


async def test_a_question_in_another_project_comes_first_and_is_answered_there(project, model, tmp_path):
    (far := tmp_path.resolve() / "far-shop").mkdir()
    async with NearbyOpener(project, {}) as here, NearbyOpener(far, {}) as there:
        await begin(here, model, "older job", held())
        await begin(there, model, "make it", call("Bash", command="touch made"))
        await begin(here, model, "newer job", held())
        await until(lambda: any(line.question for line in live_conversations(here.folders.state)))
        async with overview(here) as ui:
            await ui.sees("far-shop · Asks: Bash touch made", "older job", "newer job")
            assert ui.text.index("make it") < min(ui.text.index("older job"), ui.text.index("newer job"))
            ui.send(ctrl("a"))
            await ui.sees("Allow Bash?", "Enter choose")
            ui.send(ENTER)
            await until((far / "made").exists)
            await ui.sees(without="Asks:")


async def test_a_row_has_its_figures_and_takes_a_line_and_a_stop(project, model, monkeypatch):
    monkeypatch.setattr(Meter, "figures", AsyncMock(return_value=(0, 0.25)))  # This server has no prices.
    async with NearbyOpener(project, {"permission_mode": "bypass"}) as opener:
        edit = call("Write", file_path="a.txt", content="1\n2\n")
        job = call("Bash", command=gated("never"), run_in_background=True)
        await begin(opener, model, "build", edit, job, say("Begun [b]now."), say("Heard."))
        async with overview(opener) as ui:
            await ui.sees("1 task", "+2 −0", "$0.25", "working", "Begun [b]now.")
            ui.send(ctrl("a"))
            await ui.sees("No approval is waiting there.")
            ui.send(ctrl("s"), "/nonsense" + ENTER)
            await ui.sees("Send to build", "There is no")
            ui.send(ctrl("u"), "one more" + ENTER)
            await ui.sees("Heard.", without="Send to")
            assert model.requests[-1].fresh == "one more"
            ui.send(ctrl("x"))
            await ui.sees("Stop build?")
            ui.send(ESC)
            await ui.sees("working", without="Stop build?")
            assert opener.conversations
            ui.send(ctrl("x"), ENTER)
            await ui.sees("Earlier", "build", without="Live")
            assert not opener.conversations


async def test_earlier_ones_are_found_by_their_text_and_enter_takes_the_match(project, model):
    async with NearbyOpener(project, {}) as opener:
        await finish(wanted := await begin(opener, model, "first", say("The Zebra is é.")))
        await finish(await begin(opener, model, "second", say("A horse.")))
        async with overview(opener) as ui:
            await ui.sees("Earlier", "first", "second")
            ui.send("zebra horse")
            await ui.sees("Nothing matches")
            ui.send(ctrl("u") + "É zebra" + ENTER)
            assert await until(lambda: ui.app.return_value) == wanted.snapshot.session_id


async def test_a_worktree_is_listed_while_it_has_unmerged_work(project, model):
    write(project, {"a.txt": "old\n"})
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "-m", "First")
    async with NearbyOpener(project, {"permission_mode": "accept-edits"}) as opener:
        edit = call("Write", file_path="b.txt", content="new\n")
        await finish(maker := await begin(opener, model, "change", edit, say("Done."), worktree="login"))
        await finish(await begin(opener, model, "only look", say("Seen."), worktree="untouched"))
        async with overview(opener) as ui:
            await ui.sees("Worktrees that hold work", "/merge login", without="untouched")
            ui.send("login" + ENTER)
            assert await until(lambda: ui.app.return_value) == maker.snapshot.session_id


async def test_the_app_tells_of_the_others_and_switches_to_one(project, model):
    async with NearbyOpener(project, {}) as opener, driven(project) as ui:
        await begin(opener, model, "doomed", fail(400, "No such model"))
        await ui.sees("✗ Failed: doomed")
        gate = threading.Event()
        await begin(opener, model, "asker", call("Bash", command="touch x"), say("Touched.").held(gate))
        await ui.sees("? Needs you: asker", "1 waiting")
        ui.submit("/sessions")
        await ui.sees("Asks: Bash touch x", "on screen", without="Needs you")
        ui.send(ctrl("a"))
        await ui.sees("Allow Bash?", "Enter choose")
        ui.send(ENTER)
        await ui.sees(without="Allow Bash?")
        ui.send(ESC)
        await ui.sees("F1 help", without="1 waiting")
        gate.set()
        await ui.sees("✓ Finished: asker")
        ui.send("/sessions" + ENTER, "asker" + ENTER)
        await until(lambda: len(ui.app.conversations.snapshot.records) == 4)


class _Fixed(NearbyOpener):
    async def live(self):
        return [
            LiveConversation("a", "/shop", 1, "Cart total", status="waiting", question="Bash pytest -q"),
            LiveConversation(
                *("b", "/code/billing", 2, "", "Move the invoices to the new tax tables, and keep old ones"),
                *("working", "Edit billing/invoices.py", "", 2, (148, 31), 1.274),
            ),
            LiveConversation("c", "/shop", 3, "文档", last_line="The server said 400.", outcome="failed"),
        ]

    async def worktrees(self):
        return [UnmergedWorktree("fix-login", "codewave-fix-login", Path("/trees/fix-login"), "d")]

    async def earlier(self, words="", *, everywhere=False):
        return [
            SessionSummary("d", "Why does the login loop?", 1_772_461_800_000, "", "/shop", True),
            SessionSummary("e", "Add a dark theme", 1_772_361_800_000, "", "/code/site", False),
        ]


def test_overview_of_every_kind(snap_compare, project):
    async def prepare(pilot):
        ui = Driven(pilot.app)
        await ui.sees("fix-login", "dark theme")
        ui.send(DOWN)
        await ui.settled()

    assert snap_compare(SessionsApp(_Fixed(project, {})), terminal_size=(80, 24), run_before=prepare)
