"""An ordinary piece of work, to count the questions that it takes."""

import sys

from codewave.events import Approval
from codewave.records import ToolResult
from tests.support.definitions import write
from tests.support.model_server import call, calls, say

_NO_PLUGINS = "export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"


async def fix_a_bug(start, model, project, mode, choice):
    """Five edits in three files, and three runs of pytest. Gives the questions."""
    write(project / "cart.py", "from tax import RATE\ndef total(n):\n    return n - RATE\n")
    write(project / "tax.py", "RATE = 0\n")
    write(project / "test_cart.py", "from cart import total\ndef test_total():\n    assert total(1) == 3\n")

    def edit(name, old, new):
        return call("Edit", file_path=name, old_string=old, new_string=new)

    def test(arguments):
        return call("Bash", command=f"{sys.executable} -m pytest {arguments}")

    model.script(
        calls(*(("Read", {"file_path": name}) for name in ("cart.py", "tax.py", "test_cart.py"))),
        edit("cart.py", "n - RATE", "n + RATE"),
        test("-q"),
        edit("tax.py", "0", "2.0"),
        edit("cart.py", "(n):", "(n=0):"),
        test("-x test_cart.py 2>&1 | tail -5"),
        edit("test_cart.py", "== 3", "== 3\n    assert total() == 2"),
        edit("tax.py", "2.0", "2  # percent"),
        test("test_cart.py::test_total -v"),
        say("Fixed."),
    )
    asked = []

    async def approve(request):
        asked.append(request)
        return Approval(choice)

    talk = await start(permission_mode=mode, approve=approve, shell={"init": _NO_PLUGINS})
    talk.agent.send("Fix the total.")
    await talk.handle.when_finished()
    runs = [
        result.text
        for result in talk.records(ToolResult)
        if " passed" in result.text or " failed" in result.text
    ]
    assert ["1 passed" in text for text in runs] == [False, True, True]
    assert (project / "tax.py").read_text() == "RATE = 2  # percent\n"
    return asked
