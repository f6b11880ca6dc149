"""The models that a front end can offer to switch to."""

import asyncio
import contextlib

from codewave.base.patterns import lazy_pattern
from codewave.config import Settings
from codewave.errors import CodeWaveError
from codewave.llm.choice import PROVIDERS, ModelChoice, choose_model
from codewave.llm.trial import model_names

_MOST_LISTED = 200
_NOT_FOR_CHAT = lazy_pattern(r"embed|whisper|dall-e|moderation|transcribe|realtime|\b(tts|imagen|veo|sora)\b")


async def chat_models(choice: ModelChoice) -> list[str]:
    """Asks the server."""
    return [name for name in dict.fromkeys(await model_names(choice)) if not _NOT_FOR_CHAT.search(name)]


async def model_menu(current: str | None, settings: Settings, asks_server: bool) -> tuple[str, ...]:
    """Those in use, those that we suggest where there is a key, and the outside agents.

    A server of the person's own has other models, so the one in use can be asked for them.
    """
    listed: list[str] = []
    if asks_server and current:
        with contextlib.suppress(CodeWaveError):
            choice = await asyncio.to_thread(choose_model, current, settings)
            if not _has_suggestions(choice):
                listed = [f"{choice.provider}:{name}" for name in await chat_models(choice)][:_MOST_LISTED]
    suggested = await asyncio.to_thread(_suggested, settings)
    menu = [current, settings.model, *listed, *suggested, *(f"acp:{name}" for name in settings.agents)]
    return tuple(dict.fromkeys(filter(None, menu)))


def _suggested(settings: Settings) -> list[str]:
    usable = []
    for name, provider in PROVIDERS.items():
        with contextlib.suppress(CodeWaveError):  # It has no key.
            if _has_suggestions(choose_model(f"{name}:any", settings)):
                usable += [f"{name}:{model}" for model in provider.suggested]
    return usable


def _has_suggestions(choice: ModelChoice) -> bool:
    provider = PROVIDERS[choice.provider]
    return bool(provider.suggested) and choice.base_url == provider.url
