from codewave import events
from codewave.records import (
    Context,
    Interruption,
    Notice,
    Reply,
    SubagentUsage,
    ToolResult,
    Usage,
    UserCommand,
    UserMessage,
)
from tests.support.waiting import until
from tests.tui.chat.host import DIFF, call, hosted, task


async def test_a_stream_is_voided_by_a_retry_and_replaced_by_its_record():
    async with hosted(UserMessage(text="[b]hi")) as app:
        app.chat.show(events.TextDelta("void"))
        await app.sees("void")
        app.chat.show(events.Retrying("busy", 1, 3, 0))
        app.chat.show(events.ReasoningDelta("secret"))
        app.chat.show(events.TextDelta("draft"))
        await app.sees("draft")
        assert app.text() == "› [b]hi\n\n▸ Reasoning\n\ndraft"
        app.record(Reply(text="**final**", truncated=True))
        assert app.text() == "› [b]hi\n\nfinal\n\n… The reply was cut off at the model's output limit."
        assert app.chat.last_reply() == "**final**"


async def test_a_cancel_shows_in_the_next_frame_even_while_typing():
    async with hosted() as app:
        app.chat.typed()
        app.chat.show(events.TextDelta("half"))
        app.record(Reply(text="half", interrupted=True), Interruption(status="cancelled", reason="cancelled"))
        assert app.text() == "half\n\n… The reply was interrupted here.\n\n■ Cancelled"
        app.record(Interruption(status="failed", reason="No route."))
        assert app.colour_of("No route.") == app.theme_variables["error"]


async def test_a_call_is_one_line_with_its_progress_and_then_its_state():
    async with hosted() as app:
        (reply,) = call("Agent", description="look\naround")
        app.record(reply)
        assert app.text() == "○ Agent look ⏎ around"
        app.chat.show(events.CallStarted(reply.calls[0]))
        app.chat.show(events.CallProgress("c1", "\n".join(map(str, range(9)))))
        await app.sees("8")
        assert app.lines()[:7] == ["● Agent look ⏎ around  running", *(f"  │ {n}" for n in range(4, 9)), ""]
        app.record(
            ToolResult(call_id="c1", text="task_id: t", status="background", seconds=2),
            *call("Bash", {"text": "No such file\nmore", "status": "error", "seconds": 1}, command="x" * 99),
            *call("Bash", {"text": "Not run.", "status": "skipped"}, command="ls"),
        )
        assert app.lines()[:6] == [
            "→ Agent look ⏎ around  in the background · 2.0s",
            f"✗ Bash {'x' * 33}…  failed · 1.0s",
            "  │ No such file",
            "  │ more",
            "– Bash ls  skipped",
            "",
        ]


async def test_todos_are_left_to_the_list_above_the_prompt_unless_malformed():
    todos = [{"content": status, "status": status} for status in ("completed", "in_progress", "pending")]
    async with hosted(*call("TodoWrite", todos=todos), *call("TodoWrite", id="c2", todos=[3])) as app:
        assert app.text().strip() == "○ TodoWrite"


async def test_notices_wait_for_their_record_but_a_stop_by_the_user_shows_at_once_and_once():
    failed = Notice(task=task(status="failed", description="[/x] [b", exit_code=1), error_tail="boom")
    stopped = Notice(task=task(id="t2", status="killed", stopped_by="user", description="serve"))
    async with hosted() as app:
        app.chat.show(events.Noticed(failed))
        app.chat.show(events.Noticed(stopped))
        assert app.text() == "■ Killed: serve (12s)"
        app.record(failed, stopped)
        assert app.text() == "■ Killed: serve (12s)\n✗ Failed: [/x] [b (12s, exit code 1)\n  │ boom"
        for theme in ("textual-dark", "nord"):
            app.theme = theme
            await app.pilot.pause()
            colours = [app.colour_of("Killed"), app.colour_of("Failed")]
            assert colours == [app.theme_variables[name] for name in ("warning", "error")]


async def test_a_command_is_one_block_from_its_start_to_its_record():
    async with hosted() as app:
        app.chat.show(events.CommandProgress(task(command="make"), "1%\r50%"))
        await app.sees("│ 50%")
        app.record(
            UserCommand(task=task(command="make", status="failed", exit_code=2), output="\x1b[31mbad\n")
        )
        assert app.text() == "✗ ! make  failed · exit code 2 · 12s\n  │ bad"


async def test_context_notes_and_what_is_left_out():
    async with hosted(Context(text="a\nb"), SubagentUsage(model="m", usage=Usage())) as app:
        app.chat.show(events.StatusChanged("running"))
        app.chat.show(events.Warned("Disk [full]"))
        app.chat.note("*plain*")
        app.chat.note_markdown("*rich*")
        assert app.text() == "▸ Context  2 lines\n\n! Disk [full]\n\n· *plain*\n\nrich"


async def test_code_gains_its_colours():
    async with hosted(Reply(text="```python\nimport os\n```\n```no-such\nx\n```")) as app:
        await until(lambda: app.colour_of("import") == app.theme_variables["primary"])
        assert app.text() == " import os\n\n x"


async def test_export():
    records = [
        UserMessage(text="fix"),
        *call("Edit", {"text": "ok", "diff": DIFF}, file_path="a.py"),
        *call("Bash", {"text": "```"}, command="cat"),
        Reply(text="Done \ud800", reasoning="hidden"),
    ]
    async with hosted(*records) as app:
        assert app.chat.to_markdown() == (
            f"## You\n\nfix\n\n## CodeWave\n\n**Edit** (ok)\n\n```\na.py\n```\n\n```diff\n{DIFF}```\n\n"
            "**Bash** (ok)\n\n```\ncat\n```\n\n````\n```\n````\n\nDone ?\n"
        )
