"""Asks a server that the person runs for the window that it serves, which is seldom the model's own."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from codewave.base.values import dataclass
from codewave.llm.choice import ModelChoice

if TYPE_CHECKING:
    from codewave.llm.connection import Connection

_ANSWER_SECONDS = 2


@dataclass(frozen=True)
class Served:
    """`remedy` has a place for the size. Some servers know their window only once the model is loaded."""

    remedy: str = "Give the server a window of {} tokens or more, or set context_window to the one it has."
    window: int | None = None
    cuts_in_silence: bool = False
    may_say_later: bool = False


async def ask_server(connection: "Connection", choice: ModelChoice) -> Served:
    """The list of models tells which server it is, so none is asked for another's paths but Ollama's."""
    listed = _rows(await connection.look_up("/v1/models", _ANSWER_SECONDS), "data")
    owners = [row.get("owned_by") for row in listed]
    if "llamacpp" in owners:
        return await _llama_cpp(connection, choice.name)
    if "organization_owner" in owners:
        return await _lm_studio(connection, choice.name)
    if any("max_model_len" in row for row in listed):
        return _vllm({str(row.get("id")): row for row in listed}, choice.name)
    return await _ollama(connection, choice)


async def _llama_cpp(connection: "Connection", name: str) -> Served:
    """This is one slot's share. A server with a single model ignores the query."""
    props = await connection.look_up(f"/props?model={quote(name, safe='')}&autoload=false", _ANSWER_SECONDS)
    window = _size(lambda: props["default_generation_settings"]["n_ctx"])
    remedy = "Start llama-server with --ctx-size {} or more for each of its --parallel slots."
    return Served(remedy, window, may_say_later=not window)


async def _lm_studio(connection: "Connection", name: str) -> Served:
    if models := _rows(await connection.look_up("/api/v1/models", _ANSWER_SECONDS), "models"):
        loaded = [(model, one) for model in models for one in _rows(model, "loaded_instances")]
        ours = [one for _, one in loaded if one.get("id") == name]
        ours += [one for model, one in loaded if model.get("key") == name]
        window = _size(lambda: ours[0]["config"]["context_length"])
    else:  # before version 0.4
        models = _rows(await connection.look_up("/api/v0/models", _ANSWER_SECONDS), "data")
        window = _size(lambda: {model["id"]: model for model in models}[name]["loaded_context_length"])
    remedy = "Load the model in LM Studio with a context length of {} or more."
    return Served(remedy, window, cuts_in_silence=True, may_say_later=not window)


def _vllm(models: dict[str, Any], name: str) -> Served:
    # An adapter has the window of its parent.
    window = _size(
        lambda: models[name].get("max_model_len") or models[models[name]["parent"]]["max_model_len"]
    )
    return Served("Start vLLM with --max-model-len {} or more.", window)


async def _ollama(connection: "Connection", choice: ModelChoice) -> Served:
    """Only a loaded model has a window, and another program may have loaded it with a window of its own.

    A request with no prompt loads it as our next request would have to.
    """
    running = await connection.look_up("/api/ps", _ANSWER_SECONDS)
    if not (isinstance(running, dict) and "models" in running) or choice.name.endswith((":cloud", "-cloud")):
        return Served()
    await connection.look_up("/api/generate", choice.retry.stall_timeout, {"model": choice.name})
    models = _rows(await connection.look_up("/api/ps", _ANSWER_SECONDS), "models")
    names = (choice.name.lower(), f"{choice.name.lower()}:latest")
    ours = [model for model in models if str(model.get("model")).lower() in names]
    remedy = "Start Ollama with OLLAMA_CONTEXT_LENGTH={} or more, or raise the context length in its app."
    window = _size(lambda: ours[0]["context_length"])
    return Served(remedy, window, cuts_in_silence=True, may_say_later=not ours)


def _rows(answer: Any, key: str) -> list[dict[str, Any]]:
    rows = answer.get(key) if isinstance(answer, dict) else None
    return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []


def _size(find: Callable[[], Any]) -> int | None:
    try:
        size = find()
    except (LookupError, TypeError):
        return None
    return size if type(size) is int and size > 0 else None
