"""The commands that reach into the core: summaries, cost, effort, MCP, and the person's own."""

from codewave.events import ApprovalRequest
from tests.support.model_server import say
from tests.support.terminal import DOWN, ENTER, ESC, F1, FOCUS_GAINED, FOCUS_LOST, SHIFT_TAB, ctrl
from tests.support.waiting import until
from tests.tui.driven import ANSWERABLE, driven
from tests.tui.files.project import git


async def test_context_cost_and_a_summary_are_shown(project, model):
    model.script(say("Hello.", usage=(7400, 100)), say("We greeted each other."))
    async with driven(project, context_window=30_000) as ui:
        ui.submit("hi")
        await ui.sees("7.5k context (25%)")
        ui.submit("/cost")
        await ui.sees("7,400")
        ui.submit("/compact keep the greeting")
        await ui.sees("▸ Summary of the conversation", without="k context")
        assert "keep the greeting" in model.requests[-1].fresh and "We greeted" not in ui.text


async def test_every_fact_fits_a_small_status_bar(project, model):
    git(project, "init", "--initial-branch=fix-the-cart")
    model.script(say("Hello.", usage=(7400, 100)))
    async with driven(project, (80, 24), context_window=30_000, permission_mode="accept-edits") as ui:
        ui.submit("hi")
        await ui.sees("accept-edits · openai:scripted · 25% context · fix-the-cart", "F1 help")


async def test_the_branch_follows_a_command_and_another_terminal(project, model):
    git(project, "init", "--initial-branch=first")
    async with driven(project) as ui:
        await ui.sees("· first")
        ui.submit("!git checkout -qb second")
        await ui.sees("· second")
        git(project, "checkout", "-b", "third")
        ui.send(FOCUS_LOST + FOCUS_GAINED)
        await ui.sees("· third")


async def test_effort_reaches_the_model_and_mcp_reports(project, model):
    async with driven(project) as ui:
        ui.send("/effort huge" + ENTER + "/effort low" + ENTER + "/mcp" + ENTER + "hi" + ENTER)
        await ui.sees("There is no effort huge", "The effort is low.", "No MCP server", "Noted.")
    assert model.requests[0].body["reasoning_effort"] == "low"


async def test_own_commands_are_listed_and_run_as_prompts(project, model):
    (folder := project / ".codewave" / "commands").mkdir(parents=True)
    (folder / "review.md").write_text("---\ndescription: Look [b]hard\n---\nReview $ARGUMENTS closely.")
    (folder / "cost.md").write_text("Hidden by the built-in one.")
    async with driven(project, (100, 90)) as ui:
        ui.send(F1)
        await ui.sees("Look [b]hard", "/init", without="Hidden by")
        ui.send(ESC, "/rev")
        await ui.sees("/review", "Look [b]hard", without="/init")
        ui.send(ctrl("c") + ctrl("p") + "review" + ENTER + "the cart" + ENTER)
        await ui.sees("Noted.")
    assert model.requests[0].fresh == "Review the cart closely."


async def test_a_chosen_model_and_mode_carry_over_to_the_next_conversation(project, model):
    async with driven(project) as ui:
        ui.send("/model openai:other" + ENTER + SHIFT_TAB + "/clear" + ENTER + "hi" + ENTER)
        await ui.sees("new conversation", "Noted.", "accept-edits · openai:other")
    assert model.requests[0].body["model"] == "other"


async def test_a_long_plan_is_drawn_as_markdown_from_its_start(project, model):
    plan = "# The plan\n\n" + "".join(f"{n}. Do **step {n}**.\n" for n in range(1, 31))
    async with driven(project, (80, 24)) as ui:
        answer = ui.ask(ApprovalRequest("ExitPlanMode", plan))
        await ui.sees(
            "Accept this plan?", "Do step 1.", ANSWERABLE, "more lines (Ctrl-O shows all)", without="Always"
        )
        ui.send(ctrl("o"))
        await ui.sees("more lines (PageDown)")
        ui.send("\x1b[6~" * 4)
        await ui.sees("Do step 30.", without="more lines")
        ui.send(DOWN + ENTER)
        assert (await until(lambda: answer.result)).choice == "deny"
