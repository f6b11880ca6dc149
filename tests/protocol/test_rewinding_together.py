import asyncio

from codewave.errors import UsageError
from tests.support.model_server import call, say


async def test_the_later_of_two_rewinds_to_one_prompt_is_refused(start, model, project):
    talk = await start()
    model.script(call("Write", file_path="a", content="a"), say("Done."))
    await talk.agent.send("go")
    first, second = await asyncio.gather(talk.handle.rewind(1), talk.handle.rewind(1), return_exceptions=True)
    assert first is None and isinstance(second, UsageError) and not (project / "a").exists()
