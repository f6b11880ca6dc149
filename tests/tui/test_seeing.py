"""What goes with a prompt, and what the conversation shows of the agent's work."""

import base64
import os

from PIL import Image

from tests.support.definitions import write
from tests.support.model_server import call, say
from tests.support.terminal import ENTER, ESC, ctrl
from tests.tui.driven import ANSWERABLE, driven, gated
from tests.tui.files.project import FIX, SHIFT_DOWN, make_shop

ALT_X = "\x1bx"


async def test_the_selection_shows_goes_along_and_can_be_left_out(project, model):
    make_shop(project)
    model.script(say("First."), say("Second."))
    async with driven(project, (160, 30)) as ui:
        ui.send("/open shop/cart.py:15" + ENTER + SHIFT_DOWN * 2 + ESC)
        await ui.sees("+ shop/cart.py:15, 2 lines selected")
        ui.submit("explain")
        await ui.sees("First.", without="Working")
        assert "shop/cart.py:15-16]\n15\tdef total(items):" in model.requests[-1].fresh
        ui.send(ALT_X, "more" + ENTER)
        await ui.sees("Second.", without="leaves it out")
        assert "cart.py" not in model.requests[-1].fresh


async def test_a_pasted_image_and_a_dropped_file_are_attached(project, model, tmp_path, monkeypatch):
    Image.new("RGB", (30, 20)).save(picture := tmp_path / "shot.png")
    write(tmp_path / "bin/wl-paste", f"#!/bin/sh\ncat {picture}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("WAYLAND_DISPLAY", "none")
    notes = write(project / "my notes.txt", "Buy tea.\n")
    model.script(say("Seen."))
    async with driven(project) as ui:
        ui.send(ctrl("v"), f"\x1b[200~'{notes}' \x1b[201~")
        await ui.sees("notes.txt")
        ui.submit("look")
        await ui.sees("Seen.", "Attached: ~/.codewave/pasted/", "my notes.txt")
    sent = str(model.requests[-1].body)
    assert "Buy tea." in sent and base64.b64encode(picture.read_bytes()).decode() in sent


async def test_edits_commands_and_the_to_do_list_show_in_place(project, model):
    make_shop(project)

    def todos(status):
        return call("TodoWrite", todos=[{"content": "Mend the sum", "status": status}])

    model.script(todos("pending"), call("Edit", **FIX), call("Bash", command="seq 101 130"))
    model.script(todos("completed"), say("Done."))
    async with driven(project, (100, 40), permission_mode="bypass") as ui:
        ui.submit("go")
        await ui.sees("Done.", "17 +     return sum(item.price * item.count", "26 more lines", "1 of 1 done")
        assert ui.text.count("Mend the sum") == 1 and "127" in ui.text and "126" not in ui.text


async def test_accepting_a_plan_chooses_the_mode(project, model):
    model.script(call("ExitPlanMode", plan="# Steps\n\n1. Write **it**"))
    model.script(call("Write", file_path="a", content="x"), say("Done."))
    async with driven(project, permission_mode="plan") as ui:
        ui.submit("plan")
        await ui.sees("Write it", "Accept the plan, and edit without asking", ANSWERABLE)
        ui.send("2")
        await ui.sees("Done.", "Write it", "accept-edits")
    assert (project / "a").exists()


async def test_a_command_with_an_ampersand_is_a_task_under_its_own_name(project, model):
    model.script(say("Noted."))
    async with driven(project) as ui:
        ui.submit(f"!{gated('go')} &")
        await ui.sees("In the background")
        (task,) = ui.app.conversations.snapshot.tasks
        assert (task.command, task.running) == (gated("go"), True)
        (project / "go").touch()
        await ui.sees("Completed")
