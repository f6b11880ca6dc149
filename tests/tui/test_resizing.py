"""Whatever was opened in a large terminal looks, in a small one, as if it had been opened there."""

import pytest

from codewave.events import ApprovalRequest
from tests.support.terminal import DOWN, ENTER, ESC, F1, ctrl
from tests.support.waiting import until
from tests.tui.driven import driven
from tests.tui.files.project import write

SMALL, HUGE = (80, 24), (250, 70)
LONG_PATH = "很长的名字/" * 9 + "cart.py"


def ask(ui):
    request = ApprovalRequest("Bash", "echo 很长的命令 " * 90, always_rules=("Bash(echo *)",))
    if ui.conversation.audience.activity.approvals:
        ui.app.approvals.review()
    else:
        ui.ask(request)


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        (F1, "Keys and commands"),
        (ctrl("p") + DOWN, "Ctrl-S  /steer"),
        (ctrl("n"), "名字/cart.py"),
        (ctrl("t"), "No background tasks"),
        ("/setup" + ENTER, "Enter choose"),
        (ask, "Esc decide later"),
    ],
    ids=["help", "palette", "finder", "tasks", "setup", "approval"],
)
async def test_a_dialog_follows_the_terminal(project, model, keys, text):
    async def show():
        keys(ui) if callable(keys) else ui.send(keys)
        await ui.sees(text)

    write(project, {LONG_PATH: ""})
    async with driven(project, SMALL) as ui:
        await show()
        await ui.settled()
        wanted = ui.text
        ui.send(ESC)
        await ui.sees(without=text)
        await ui.resize(*HUGE)
        await show()
        await ui.resize(*SMALL)
        await until(lambda: ui.text == wanted, wanted)
