"""What people's files define reaches the model."""

from tests.support.definitions import write
from tests.support.model_server import call, say


async def test_a_folders_instructions_arrive_once_with_the_first_allowed_touch(start, model, project):
    write(project / "api/CLAUDE.md", "Use tabs here.")
    for name in ("no", "a", "b"):
        write(project / "api" / name, "text")
    model.script(*(call("Read", file_path=f"api/{name}") for name in ("no", "a", "b")), say("Done."))
    talk = await start(deny=["Read(api/no)"])
    await talk.agent.send("Go.")
    assert [str(request.body).count("Use tabs here.") for request in model.requests] == [0, 0, 1, 1]
    assert len({request.system for request in model.requests}) == 1
