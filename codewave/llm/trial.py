"""Single requests that show whether a model works, for someone who is waiting on the answer."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace

from codewave.base.concurrency import despite_cancel
from codewave.config import RetrySettings
from codewave.errors import ModelError
from codewave.llm.choice import PROVIDERS, ModelChoice
from codewave.llm.model import Model
from codewave.llm.request import Request, ToolSpec
from codewave.records import UserMessage

# A local server may have to load the model first.
TRIAL_SECONDS = 120

# The system prompt and the built-in tools.
_PREFIX_TOKENS = 3500

# A model that takes no tools is of no use here, and some servers say so only when offered one.
_TOOL = ToolSpec("Note", "Not needed now.", {"type": "object", "properties": {"text": {"type": "string"}}})
_REQUEST = Request("This is a connection test.", [UserMessage(text="Reply with the word OK.")], [_TOOL])


async def try_model(choice: ModelChoice) -> None:
    """Raises a ModelError that names the remedy."""
    async with _without_retries(choice) as model:
        await model.reply(_REQUEST, lambda _event: None)
        await model.limits.require_room(_PREFIX_TOKENS)


async def model_names(choice: ModelChoice) -> list[str]:
    """The models that the server offers: those that we suggest, and then the rest in its own order."""
    async with _without_retries(choice) as model:
        names = await (await model.connection()).model_names()
    suggested = [name for name in PROVIDERS[choice.provider].suggested if name in names]
    return suggested + [name for name in names if name not in suggested]


@contextlib.asynccontextmanager
async def _without_retries(choice: ModelChoice) -> AsyncIterator[Model]:
    model = Model(replace(choice, retry=RetrySettings(limit=0)))
    try:
        async with asyncio.timeout(TRIAL_SECONDS):
            yield model
    except TimeoutError:
        cause = f"{choice.host} did not answer within {TRIAL_SECONDS} seconds."
        raise ModelError(cause, "Check the server, or pick a smaller model.") from None
    finally:
        await despite_cancel(model.close())
