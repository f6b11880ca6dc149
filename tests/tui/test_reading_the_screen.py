"""A message that names a path is found wherever the path's length makes it break."""

import pytest

from tests.support.screen import shows
from tests.tui.driven import driven

ENDING = "/mine.toml: it is not a colour."


@pytest.mark.parametrize("as_toast", [False, True])
async def test_a_wrapped_message_is_read_whole(project, model, as_toast):
    async with driven(project, size=(80, 24)) as ui:
        for length in range(20, 80, 5):
            message = f"Bad /{'x' * length}{ENDING}"
            ui.app.clear_notifications()
            ui.app.notify(message) if as_toast else ui.app.chat.note(message)
            await ui.sees(message)


@pytest.mark.parametrize("screen", ["mine. toml", "mine.\n\ntoml", "mine.  ▌ news\ntoml", "mine.\nx toml"])
def test_text_that_is_broken_or_covered_is_not_found(screen):
    assert not shows(screen, "mine.toml")


async def test_a_long_toast_keeps_its_remedy_in_three_rows_and_the_chat_gets_it_whole(project, model):
    async with driven(project, size=(200, 24)) as ui:
        ui.app.notify(f"Cannot save {'long ' * 30}the middle {'long ' * 30}name. Make room.")
        await ui.sees("▌ Cannot save long")
        assert ui.app.screen.query_one("Toast").outer_size.height == 3
        assert "Make room." in "".join(row[-64:] for row in ui.text.split("\n")[:4]).split("▌")[-1]
        ui.app.clear_notifications()
        await ui.sees("the middle")
