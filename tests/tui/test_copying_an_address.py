from codewave.events import ApprovalRequest, Choices
from tests.tui.driven import ENTER, driven


async def test_an_address_that_ends_a_question_can_be_copied_whole(project, model):
    address = "https://login.invalid/authorize?state=" + "x" * 200
    async with driven(project) as ui:
        await ui.sees("›")
        ui.ask(ApprovalRequest("MCP", f"Log in at:\n{address}", choices=Choices(takes_text=False)))
        await ui.sees("1. Copy the address", "Enter choose")
        ui.send(ENTER)
        await ui.sees("(copied)")
        assert ui.app.clipboard == address
