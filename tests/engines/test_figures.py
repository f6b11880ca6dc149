from codewave.config import Settings
from codewave.core.costs import Meter
from codewave.llm.pool import ModelPool
from tests.support.local_servers import vllm


async def test_the_meter_shows_the_window_that_the_server_named(model):
    vllm(model, 20_000)
    models = ModelPool(Settings(model="openai:scripted", base_url=model.url))
    await models.get("openai:scripted").limits.served()
    assert await Meter([]).figures("openai:scripted", models) == (20_000, 0)
    assert await Meter([]).figures("acp:other", models) == (0, 0)
    await models.close()
