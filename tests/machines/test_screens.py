from tests.machines.talking import begin
from tests.support.agents import opened, waits_for
from tests.tui.driven import driven


async def test_the_app_tells_of_tasks_that_were_left_running_and_of_what_holds_them_up(model, project, far):
    async with opened(project, machines={"far": far.settings}) as talk:
        for name in "ab":
            await begin(talk, model, waits_for(name))
        session = talk.conversation.id
    far.stop()
    async with driven(project) as ui:
        await ui.sees(f"2 tasks were left running on far. /resume {session} shows them.", without="kept")
        ui.submit(f"/resume {session}")
        await ui.sees("…  unreachable")
    for name in "ab":
        (far.home / "work" / name).touch()
