"""Draws docs/picture.svg from the real app and a scripted model: python -m tests.support.readme_picture"""

import asyncio
import os
import re
import sys
import tempfile
from pathlib import Path

from tests.support.model_server import ModelServer, call, calls, say
from tests.support.terminal import DOWN, ENTER, ESC, ctrl
from tests.tui.driven import driven
from tests.tui.files.project import F2, FIX, RIGHT, make_shop

PICTURE = Path(__file__).resolve().parents[2] / "docs" / "picture.svg"
SIZE = (170, 34)
SCRIPTS = {
    "bin/serve": "echo 'Listening on http://localhost:8000'; exec sleep 300\n",
    "bin/check": "echo 'tests/test_checkout.py ........ [ 40%]'; exec sleep 300\n",
}
REPLIES = (
    calls(("Read", {"file_path": "shop/cart.py"}), text="I'll look at how the total is added up."),
    calls(("Edit", FIX), text="`total` adds each price once and ignores the **count**, at shop/cart.py:17."),
    call("Bash", command="sh bin/serve", description="Dev server", run_in_background=True, service=True),
    call("Bash", command="sh bin/check", description="The whole test suite"),
    say(
        "One thing, while the tests run:\n\n```python\ntotal(items) > FREE_SHIPPING_FROM\n```\n\n"
        "A cart of exactly 50.00 still pays for shipping. Should that be `>=`?"
    ),
)


async def take(project):
    async with driven(project, SIZE, permission_mode="accept-edits", allow=["Bash(sh bin/*)"]) as ui:
        ui.submit("The total is wrong when I buy two of a thing. Fix it and run the tests.")
        await ui.sees("40%", "[Ctrl-B] Background")
        ui.send(ctrl("b"))
        await ui.sees("2 tasks running", without="Working")
        ui.submit("Anything else in that file?")
        await ui.sees("Should that be", without="Working")
        ui.send(F2 + DOWN + RIGHT + ESC, "/open shop/cart.py:21" + ENTER + ESC, "Yes, and add a test for it")
        await ui.sees("add a test for it", "cart.py:21", " M", "suite  tests/test_checkout.py")
        return ui.app.export_screenshot(title="CodeWave", simplify=True)


def draw(folder, picture):
    """Needs an environment with no settings of the person's."""
    make_shop(project := folder / "shop", SCRIPTS)
    with ModelServer() as server:
        server.script(*REPLIES)
        os.environ.update(CODEWAVE_MODEL="openai:scripted", CODEWAVE_BASE_URL=server.url)
        svg = asyncio.run(take(project))
    # A README's picture may load no font from elsewhere.
    svg = re.sub(r"@font-face \{.*?\}\s*", "", svg, flags=re.DOTALL)
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    picture.write_text(svg.replace("Fira Code,", "Fira Code, Menlo, DejaVu Sans Mono,"), encoding="utf-8")


def main():
    picture = Path(sys.argv[1]) if len(sys.argv) > 1 else PICTURE
    with tempfile.TemporaryDirectory() as folder:
        search_path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=search_path, HOME=folder, CODEWAVE_HOME=f"{folder}/home", LANG="C.UTF-8")
        draw(Path(folder).resolve(), picture)
    print(picture)


if __name__ == "__main__":
    main()
