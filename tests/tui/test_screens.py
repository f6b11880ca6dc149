"""How the app looks. Events are played into it, so that no duration or id differs between runs."""

from types import SimpleNamespace

import pytest
from textual.widgets._toast import ToastRack

from codewave import events
from codewave.protocol.requests import ListedRule
from codewave.records import BackgroundTask, Notice, Reply, ToolCall, ToolResult, Usage, UserMessage
from codewave.tui import approvals
from codewave.tui.chat.transcript import Transcript
from codewave.tui.dialogs.permissions import PermissionsDialog
from tests.support.terminal import F1, ctrl
from tests.support.waiting import until
from tests.tui.driven import ANSWERABLE, Driven, make_app

SMALL, WIDE = (80, 24), (250, 70)
DIFF = """\
--- a/shop/cart.py
+++ b/shop/cart.py
@@ -11,4 +11,5 @@
 def total(items):
     \"\"\"The price of a cart, in cents.\"\"\"
-    return sum(item.price for item in items)
+    prices = (item.price * item.count for item in items)
+    return sum(prices)
"""
READ = ToolCall(id="1", name="Read", arguments={"file_path": "shop/cart.py"})
TEST = ToolCall(id="2", name="Bash", arguments={"command": "pytest -q"})
BEGINNING = (
    UserMessage(text="The cart's total is wrong when I buy two of a thing."),
    Reply(text="I'll look at how it is added up.", calls=(READ,)),
    ToolResult(call_id="1", text="def total(items): ...", seconds=0.1),
)


@pytest.fixture
def shows(snap_compare, project, model, clock, monkeypatch):
    """Compares the screen after `scene(ui)`, once these texts are on it."""
    monkeypatch.setattr(approvals, "QUIET_SECONDS", 0.02)

    def compare(scene, *texts, size=SMALL, once=lambda ui: True):
        app = make_app(project)

        async def prepare(pilot):
            ui = Driven(app)
            ui.play = lambda *played: [ui.conversation.audience.emit(event) for event in played]
            ui.play(*map(events.Recorded, BEGINNING))
            await until(lambda: len(app.conversations.snapshot.records) == len(BEGINNING))
            scene(ui)
            await ui.sees(*texts)
            await until(lambda: once(ui))

        return snap_compare(app, terminal_size=size, run_before=prepare)

    return compare


async def then(ui, key):
    await ui.sees(ANSWERABLE)
    ui.send(key)


def task(clock, description, **fields):
    return BackgroundTask(
        **{"id": "b7k2", "type": "shell", "start_time": clock.now - 83_000, "output_path": "/log"} | fields,
        description=description,
    )


@pytest.mark.parametrize("size", [SMALL, WIDE], ids=["small", "wide"])
def test_app_chat(shows, size):
    def scene(ui):
        text = "`total` ignores **how many** there are:\n\n- it adds each price once\n- no test buys two"
        ui.play(events.Recorded(Reply(text=text, usage=Usage(input_tokens=4100, output_tokens=90))))
        ui.send("Fix it, and add a test")

    assert shows(scene, "no test buys two", "add a test", size=size)


def test_app_greeting(shows):
    assert shows(lambda ui: ui.app.chat.load(Transcript()), "Open a file")


@pytest.mark.parametrize("theme", ["dark", "light", "high-contrast"])
def test_app_rich_chat(shows, theme):
    todos = [
        {"content": "Count each item", "status": "completed"},
        {"content": "Test it", "status": "pending"},
    ]
    edit = ToolCall(id="3", name="Edit", arguments={"file_path": "shop/cart.py"})
    plan = ToolCall(id="4", name="TodoWrite", arguments={"todos": todos})
    text = (
        "| Cart | Was | Is |\n|---|--:|--:|\n| Two teas | 250 | 500 |\n\n"
        '```python\nassert total([Item("tea", 250, 2)]) == 500  # cents\n```\n\n'
        "See shop/cart.py:13 and [the docs](https://example.com/cart)."
    )

    def scene(ui):
        ui.app.theme = theme
        records = (
            Reply(reasoning="The count is ignored.\nMultiply by it.", calls=(edit, plan)),
            ToolResult(call_id="3", text="Edited.", diff=DIFF, seconds=0.1),
            ToolResult(call_id="4", text="Noted."),
            Reply(text=text),
        )
        ui.play(*map(events.Recorded, records))

    def is_highlighted(ui):
        return any(segment.text == "assert" for row in ui.app.chat._shown for segment in row.line.strip)

    assert shows(scene, "the docs", once=is_highlighted)


def test_app_hint(shows):
    def scene(ui):
        ui.play(
            events.StatusChanged("running"),
            events.Recorded(Reply(calls=(TEST,))),
            events.CallStarted(TEST),
            events.CallProgress("2", "tests/test_cart.py ....F..."),
            events.ReleasableChanged(True),
            events.QueueChanged(
                (events.Queued("a", "Then update the changelog"),),
                (events.Queued("b", "Skip the slow ones"),),
            ),
        )

    assert shows(scene, "[Ctrl-B] Background", "....F...")


def test_app_completion(shows):
    assert shows(lambda ui: ui.send("/"), "/tasks [ID]")


def test_app_toasts(shows, clock):
    def scene(ui):
        ended = [
            task(clock, "Build the site", status="completed", exit_code=0),
            task(clock, "Run the tests", status="failed", exit_code=1),
            task(clock, "Dev server", status="killed", id="c9d4"),
        ]
        ui.app._disable_notifications, ui.app.NOTIFICATION_TIMEOUT = False, 300
        ui.app.screen.mount(ToastRack())
        ui.play(*(events.Noticed(Notice(task=t, error_tail="assert 250 == 500\n1 failed")) for t in ended))

    assert shows(scene, "Completed", "Failed", "Killed")


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_app_approval_of_a_diff(shows, theme):
    edit = ToolCall(id="3", name="Edit", arguments={"file_path": "shop/cart.py"})
    request = events.ApprovalRequest(
        "Edit",
        "shop/cart.py",
        "shop/cart.py would be changed.",
        DIFF,
        ("Edit(shop/**)",),
        call_id="3",
        offer_auto="Use auto mode in this project: edits and sandboxed commands run without asking.",
    )

    def scene(ui):
        ui.app.theme = theme
        ui.play(events.Recorded(Reply(calls=(edit,))), events.CallStarted(edit))
        ui.ask(request)

    assert shows(scene, ANSWERABLE, "waiting for approval")


def test_app_approval_shown_whole(shows):
    def scene(ui):
        ui.ask(events.ApprovalRequest("Edit", "shop/cart.py", diff=DIFF + "+# more\n" * 20))
        ui.app.run_worker(then(ui, ctrl("o")))

    assert shows(scene, "more lines (PageDown)")


def test_app_approval_with_its_rule_being_edited(shows):
    def scene(ui):
        ui.ask(events.ApprovalRequest("Bash", "pytest -q", always_rules=("Bash(pytest *)",)))
        ui.app.run_worker(then(ui, "\x1b[C"))

    assert shows(scene, "Esc go back")


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_app_permissions(shows, theme):
    rules = (
        ListedRule("deny", "Read(.env)", ".codewave/config.toml", False),
        ListedRule("ask", "Bash(git push *)", "~/.config/codewave/config.toml", False),
        ListedRule("allow", "Bash(pytest *)", "this session", True),
    )

    def scene(ui):
        ui.app.theme = theme
        ui.app.push_screen(PermissionsDialog(ui.app.conversations, rules))

    assert shows(scene, "this session")


def test_app_approval_for_a_subagent(shows):
    request = events.ApprovalRequest(
        "Bash",
        "pip install -e . && pytest -q tests/test_cart.py",
        why="No rule allows pip install.",
        always_rules=("Bash(pip install *)", "Bash(pytest *)"),
        asker="Review the cart",
    )
    assert shows(lambda ui: ui.ask(request), ANSWERABLE)


def test_app_approval_of_a_plan(shows):
    plan = "# Count each item\n\n1. Multiply by `count` in **total**.\n2. Add a test that buys two."
    request = events.ApprovalRequest("ExitPlanMode", plan, why="Accepting this plan ends plan mode.")
    assert shows(lambda ui: ui.ask(request), ANSWERABLE)


def test_app_theme_picker(shows):
    assert shows(lambda ui: ui.submit("/theme"), "high-contrast")


def test_app_find(shows):
    assert shows(lambda ui: ui.submit("/find cart"), "earlier")


def test_app_quit(shows, clock):
    def scene(ui):
        running = [task(clock, "Dev server"), task(clock, "Review the cart", type="subagent", id="c9d4")]
        ui.app.conversations.snapshot.tasks_by_id.update({task.id: task for task in running})
        ui.send(ctrl("q"))

    assert shows(scene, "Go back")


def test_app_resume(shows, clock, monkeypatch):
    def sessions(*_):
        titles = [
            "Why is checkout slow?",
            "Rename Basket to Cart everywhere, " + "and then " * 9,
            "添加测试 [b]",
        ]
        return [
            SimpleNamespace(
                id=f"s{n}", name="", title=title, updated_ms=clock.now - n * 90_000_000, was_interrupted=False
            )
            for n, title in enumerate(titles)
        ]

    def scene(ui):
        monkeypatch.setattr("codewave.agent.catalog.search_sessions", sessions)
        ui.submit("/resume")

    assert shows(scene, "checkout")


@pytest.mark.parametrize("size", [SMALL, WIDE], ids=["small", "wide"])
def test_app_help(shows, size):
    assert shows(lambda ui: ui.send(F1), "Ctrl-B", size=size)


@pytest.mark.parametrize("size", [SMALL, WIDE], ids=["small", "wide"])
def test_app_palette(shows, size):
    assert shows(lambda ui: ui.send(ctrl("p")), "Ctrl-B", size=size)
