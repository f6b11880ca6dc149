"""How an editor gets a model and a key set: through the set-up, in a terminal."""

from acp import RequestError, schema

from codewave.acp_server.stdio import Json

METHOD = "setup"
_WHAT = "choose a model and paste its key, or an outside agent"


def methods(abilities: schema.ClientCapabilities) -> list[Json]:
    method = {"id": METHOD, "name": "Set up a model"}
    if abilities.auth and abilities.auth.terminal:
        return [{**method, "type": "terminal", "args": ["--setup"], "description": f"{_WHAT.capitalize()}."}]
    return [{**method, "description": f"Run `codewave acp --setup` in a terminal, to {_WHAT}."}]


def required(cause: str = "No model is set.") -> RequestError:
    remedy = "`codewave acp --setup`, in a terminal, saves a model and its key."
    return RequestError(RequestError.auth_required().code, f"{cause} {remedy}")
