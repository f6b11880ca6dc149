from tests.support.terminal import BACKSPACE, DOWN, ENTER, ESC, TAB, UP, ctrl, pasted
from tests.support.waiting import until
from tests.tui.driven import driven
from tests.tui.files.project import LEFT


async def test_keys_act_in_the_order_typed_and_history_outlasts_the_run(project, model):
    async with driven(project) as ui:
        ui.send(f"onx{BACKSPACE}e{ctrl('j')}二🙂\x1b[13;2ue\u0301{ENTER}draft{ctrl('a')}a ")
        await ui.holds("a draft")
        await ui.sees("Noted.")
        assert model.requests[0].fresh == "one\n二🙂\ne\u0301"
    async with driven(project) as ui:
        await ui.holds("a draft")
        ui.send(ctrl("u"), "new", UP)
        await ui.holds("one\n二🙂\ne\u0301")
        ui.send(UP)
        await until(lambda: ui.box.cursor_location[0] == 1)
        ui.send(DOWN, DOWN)
        await ui.holds("new")


async def test_a_paste_arrives_whole_and_never_submits(project, model):
    huge, coloured = "line of text\n" * 100_000, "\x1b[31mred\n\x1b]0;title\x07"
    async with driven(project) as ui:
        ui.send(pasted("a\r\n\tb\r"), pasted(huge), pasted(coloured), ".")
        await ui.sees("[Text #1: 1,300,000 characters][Text #2: 19 characters].")
        assert ui.agent.status == "idle" and not model.requests
        assert ui.box.value == f"a\n\tb\n{huge}{coloured}."
        ui.send(ctrl("c"), pasted("long " * 3000), pasted(coloured), ENTER)
        await ui.sees("Noted.")
        assert model.requests[0].fresh == "long " * 3000 + coloured


async def test_a_pasted_label_goes_whole_or_stays_whole(project, model):
    long = "long " * 3000
    async with driven(project) as ui:
        ui.send("a ", pasted(long), BACKSPACE, "b ", pasted(long), ctrl("w"), "c ")
        await ui.holds("a b c ")
        ui.send(pasted(long), LEFT * 3, "d", ENTER)
        await ui.sees("Noted.")
    assert model.requests[0].fresh == f"a b c {long}d"


async def test_a_mentioned_file_is_attached_but_not_shown(project, model):
    (project / "my notes.txt").write_text("remember the milk")
    async with driven(project) as ui:
        ui.submit('read @"my notes.txt" please')
        await ui.sees("Noted.", without="milk")
    assert "remember the milk" in model.requests[0].fresh


async def test_commands_and_files_are_completed(project, model):
    (project / ".gitignore").write_text("built.py\n")
    for name in ("builder.py", "built.py", "my notes.txt"):
        (project / name).touch()
    async with driven(project) as ui:
        ui.send("see @buil")
        await ui.sees("builder.py", without="built.py")
        ui.send(ENTER, "@note")
        await ui.sees("my notes.txt")
        ui.send(TAB)
        await ui.holds('see @builder.py @"my notes.txt" ')

        ui.send(ctrl("c"), "/mod")
        await ui.sees("/model [PROVIDER:NAME]", "/mode [MODE]")
        ui.send(ESC)
        await ui.sees("› /mod", without="/mode [MODE]")
        ui.submit("e")
        await ui.sees("accept-edits")
        ui.submit("/hel")
        await ui.sees("Keys and commands")
        ui.send(ESC, "/taks" + ENTER)
        await ui.sees("Did you mean /tasks?", "› /taks")


async def test_a_joined_emoji_and_a_marked_letter_each_take_one_key(project, model):
    family, left, right, delete = "👨\u200d👩\u200d👧", "\x1b[D", "\x1b[C", "\x1b[3~"
    async with driven(project) as ui:
        ui.send(pasted(f"中\te\u0301{family}{family}"), "\x7f" + left * 2 + "<" + right + ">" + delete)
        await ui.holds("中\t<e\u0301>")
