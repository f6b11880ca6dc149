"""The editor in the real app, by keys."""

import os

import pytest

from tests.support.model_server import call, say
from tests.support.terminal import DOWN, ENTER, ESC, SHIFT_TAB, TAB, UP, ctrl, pasted
from tests.support.waiting import until
from tests.tui.driven import ANSWERABLE, driven
from tests.tui.files.project import CART, END, F3, F6, SHIFT_DOWN, write

SAVE, ASKS = ctrl("s"), "Changed on disk. Keep yours"


@pytest.fixture
def file(project):
    write(project, {"a.txt": "one\ntwo\nthree\n"})
    return project / "a.txt"


@pytest.fixture
async def ui(project, model, file):
    async with driven(project, (80, 24)) as ui:
        ui.submit("/open a.txt:2")
        await ui.sees("a.txt:2:1")
        yield ui


async def holds(file, text):
    await until(lambda: file.read_bytes() == text.encode(), f"{text!r} in {file}")


async def test_a_burst_of_keys_lands_in_order_and_line_ends_are_kept(project, model, file):
    file.write_bytes(b"\xef\xbb\xbfif a:\r\n  b\r\nc\n")
    async with driven(project) as ui:
        ui.send("/open a.txt:2" + ENTER + END + "1" + ENTER + "2" + pasted("\r3\x1b[m") + SAVE + ESC, "hello")
        await holds(file, "\ufeffif a:\r\n  b1\r\n  2\r\n3\x1b[m\r\nc\n")
        await ui.holds("hello")
        ui.send(F3)
        await ui.sees("3␛[m", "UTF-8 BOM · mixed line ends")


async def test_find_go_to_line_indent_cut_and_undo(ui, file):
    ui.send(ctrl("f") + "T" + ENTER)
    await ui.sees("No match")
    ui.send(
        "\x7ft" + ENTER, ESC, "T" + ctrl("g") + "1" + ENTER + SHIFT_DOWN * 2 + TAB + TAB + SHIFT_TAB + SAVE
    )
    await holds(file, "    one\n    two\nThree\n")
    ui.send(ctrl("g") + "99" + ENTER + UP + ctrl("x") + ctrl("v") * 2 + SAVE)
    await holds(file, "    one\n    two\nThree\nThree\n")
    ui.send(ctrl("z") * 20 + SAVE)
    await holds(file, "one\ntwo\nthree\n")


async def test_a_clean_file_follows_the_disk_and_keeps_its_cursor(ui, file):
    file.write_text("one\n2\n3\nfour\n")
    await ui.sees("four", "a.txt:2:1", without="●")
    file.unlink()
    await ui.sees("not on disk", "four")
    ui.send(SAVE)
    await until(file.exists)
    await holds(file, "one\n2\n3\nfour\n")


async def test_the_place_outlasts_a_writer_that_empties_the_file_first(ui, file):
    file.write_text(long := "".join(f"line {number}\n" for number in range(1, 201)))
    await ui.sees("line 3")
    ui.send(ctrl("g") + "150" + ENTER)
    await ui.sees("a.txt:150:1", "line 145", "line 155")
    file.write_text("")
    await ui.sees("a.txt:1:1")
    file.write_text(long.upper())
    await ui.sees("a.txt:150:1", "LINE 145", "LINE 155")
    file.write_text("short")
    await ui.sees("a.txt:1:1", "short")
    file.write_text(long)
    await ui.sees("a.txt:1:1", "line 3")


async def test_a_file_is_followed_after_its_folder_is_made_anew(ui, project):
    write(project, {"sub/b.txt": "first\n"})
    ui.send(ESC, "/open sub/b.txt" + ENTER)
    await ui.sees("first")
    (project / "sub/b.txt").unlink()
    (project / "sub").rmdir()
    await ui.sees("not on disk")
    for text in ("second", "third"):
        write(project, {"sub/b.txt": text})
        await ui.sees(text)


async def test_a_dirty_file_asks_and_either_version_can_be_had(ui, file):
    ui.send("mine ")
    await ui.sees("a.txt ●")
    file.write_text("theirs\n")
    await ui.sees(ASKS, "mine two")
    ui.send(SAVE)
    await ui.sees("- theirs", "+ mine two")
    ui.send(ENTER, SAVE, UP + ENTER)  # Enter alone goes back.
    await ui.sees("1  theirs", without=ASKS)
    assert file.read_text() == "theirs\n"
    ui.send(ctrl("z") + SAVE)
    await holds(file, "one\nmine two\nthree\n")


async def test_a_change_while_the_question_is_open_is_not_overwritten_unseen(ui, file):
    ui.send("mine ")
    await ui.sees("a.txt ●")
    file.write_text("first\n")
    ui.send(SAVE)
    await ui.sees("- first")
    file.write_text("second\n")
    ui.send(UP * 2 + ENTER)
    await ui.sees("- second")
    assert file.read_text() == "second\n"
    ui.send(UP * 2 + ENTER)
    await holds(file, "one\nmine two\nthree\n")


async def test_tabs_keep_their_edits_through_a_resize_and_closing_asks(ui, project, file):
    ui.send("x" + ctrl("n") + "notes.md")
    await ui.sees("new file")
    ui.send(ENTER + "# Notes" + F6)
    await ui.sees("a.txt ●   notes.md ●", "xtwo")
    await ui.resize(200, 40)
    await ui.sees("xtwo", "a.txt:2:2")
    ui.send(ctrl("w"))
    await ui.sees("Close with 1 unsaved file?")
    ui.send(DOWN + ENTER + ctrl("w") + ENTER + "back")
    await ui.holds("back")
    assert (file.read_text(), (project / "notes.md").read_text()) == ("one\ntwo\nthree\n", "# Notes")


async def test_quitting_with_unsaved_work_asks(ui, file):
    ui.send("x" + ctrl("q"))
    await ui.sees("Quit with 1 unsaved file?")
    ui.send(ESC)
    await ui.sees("xtwo", without="Quit with")
    ui.send(ctrl("q") + ENTER)
    await until(lambda: ui.app.lifetime.ending)
    assert file.read_text() == "one\nxtwo\nthree\n"


async def test_a_legacy_file_saves_ascii_and_asks_for_its_encoding_before_other_text(project, model, file):
    file.write_bytes("# Привет\nx = 1\n".encode("cp1251"))
    async with driven(project, (80, 24)) as ui:
        ui.send("/open a.txt:2" + ENTER + END + "0" + SAVE)
        await ui.sees("Saved a.txt", "? · LF")
        ui.send(UP + END + " мир" + SAVE)
        await ui.sees("Which encoding is a.txt in?", "# Привет")
        ui.send(ENTER)  # Enter alone goes back.
        await ui.sees("a.txt ●", without="Which encoding")
        assert file.read_bytes() == "# Привет\nx = 10\n".encode("cp1251")
        ui.send(SAVE + "1251" + ENTER)
        await ui.sees("1  # Привет мир", "CP1251 · LF", without="●")
        assert file.read_bytes() == "# Привет мир\nx = 10\n".encode("cp1251")
        ui.send(END + "ы" + SAVE)
        await until(lambda: file.read_bytes() == "# Привет миры\nx = 10\n".encode("cp1251"))


async def test_saving_over_other_line_ends_says_so(ui, file):
    ui.send("mine ")
    await ui.sees("a.txt ●")
    file.write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\n")
    ui.send(SAVE)
    await ui.sees("Encoding: UTF-8 BOM → UTF-8. Line ends: CRLF → LF.")


async def test_the_file_can_be_searched_from_the_prompt(ui):
    ui.send(ESC, "/find_in_file hree" + ENTER)
    await ui.sees("a.txt:3:6", "previous")


async def test_a_read_only_file_says_so_and_keeps_the_edits(ui, file, monkeypatch):
    access = os.access  # No mode stops root.
    monkeypatch.setattr(os, "access", lambda path, how: access(path, how) and (path, how) != (file, os.W_OK))
    file.chmod(0o444)
    await ui.sees("This file is read-only.")
    ui.send("x" + SAVE)
    await ui.sees("Make it writable first.", "a.txt ●")
    assert file.read_text() == "one\ntwo\nthree\n"


async def test_alt_backspace_deletes_a_word_and_a_command_may_follow_esc_at_once(ui, file):
    ui.send(END + ESC + "\x7f" + "2" + ESC + "/save" + ENTER)
    await holds(file, "one\n2\nthree\n")


async def test_a_wide_name_leaves_room_for_the_position(ui, project):
    write(project, {(name := "名" * 60 + "终.txt"): ""})
    ui.send(ESC, f"/open {name}" + ENTER)
    await ui.sees("名终.txt:1:1 · UTF-8 · LF")


async def test_failures_show_where_the_chat_is_hidden(ui, project, file):
    (project / "b.png").write_bytes(b"\x89PNG\0")
    ui.send(ctrl("n") + "png" + ENTER)
    await ui.sees("binary", "a.txt:2:1")
    ui.send(ctrl("g") + "x" + ENTER)
    await ui.sees("x is not a line number")


async def test_escape_leaves_the_turn_running_and_an_approval_waits_for_the_editor(ui, model, project):
    model.script(call("Bash", command="touch made"), say("Done."))
    ui.send(ESC, "go" + ENTER + F3)
    await ui.sees("Review · Bash touch made")
    ui.app.approvals._quiet_at = 0
    ui.app.approvals._update()
    assert not ui.app.approvals.question
    ui.send(ESC)
    await ui.sees(ANSWERABLE)
    ui.send(ENTER)
    await ui.sees("Done.")


@pytest.mark.parametrize("is_pasted", [False, True])
async def test_minified_code_is_left_plain_and_a_paste_has_a_limit(project, model, is_pasted):
    code = ("var a=1;" * 2400 + "\n") * 9
    write(project, {"min.js": "" if is_pasted else code})
    async with driven(project) as ui:
        ui.send("/open min.js:10" + ENTER + pasted(code) * is_pasted + pasted("x" * 2_000_000), "last" + SAVE)
        await ui.sees("Saved", "10  last", "take the file past")
        assert not ui.app.panes.editor.current.area.is_syntax_aware


@pytest.mark.parametrize("name", ["long.py", "long.rb"], ids=["by grammar", "by line"])
async def test_code_is_coloured_far_down_a_file_and_follows_the_theme(project, model, name):
    write(project, {name: CART * 50 + "return 'last'\n"})

    def colour():
        strips = ui.app.panes.editor.current.area.render_lines(ui.app.panes.editor.current.area.size.region)
        return next((s.style.color.triplet.hex for strip in strips for s in strip if "last" in s.text), None)

    async with driven(project) as ui:
        ui.submit(f"/open {name}:1051")
        await ui.sees("'last'")
        await until(lambda: colour() == ui.app.get_theme("dark").success)
        ui.app.theme = "light"
        await until(lambda: colour() == ui.app.get_theme("light").success)


async def test_a_key_that_changes_the_colour_of_other_lines_redraws_them(project, model):
    (project / "a.py").write_text('x = ""\nimport os\n# """\n')
    async with driven(project) as ui:

        def colour():
            x, y = ui.app.panes.editor.current.area.content_region.offset
            return ui.app.screen.get_style_at(x + 5, y + 1).color

        ui.submit("/open a.py")
        await ui.sees("2  import os")
        as_keyword = colour()
        ui.send(END + '"')
        await until(lambda: colour() != as_keyword)
        ui.send("\x7f")
        await until(lambda: colour() == as_keyword)


async def test_a_line_that_was_gone_to_stays_in_the_middle_while_the_size_settles(ui, project):
    write(project, {"long.txt": "line\n" * 200})
    ui.send(ESC + "/open long.txt:100" + ENTER)
    await ui.sees("long.txt:100:1")
    area = ui.app.panes.editor.current.area
    for rows in (40, 30):
        await ui.resize(80, rows)
        await until(lambda: area.size.height > 20 and area.scroll_offset.y == 99 - area.size.height // 2)
