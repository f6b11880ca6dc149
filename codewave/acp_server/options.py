"""A session's mode and model, as the editor's menus."""

from typing import cast

from codewave.acp_server.editor import Editor
from codewave.acp_server.stdio import Json
from codewave.config import PermissionMode
from codewave.errors import UsageError
from codewave.protocol.client import Client
from codewave.protocol.requests import ListModels, SetOptions

_MODES = {
    "default": ("Ask", "Asks before edits, and before commands that change something"),
    "accept-edits": ("Accept edits", "Edits files in the project without asking"),
    "plan": ("Plan", "Reads and plans, and changes nothing"),
    "auto": ("Auto", "Edits files in the project, and runs commands in a sandbox, without asking"),
    "bypass": ("Bypass", "Asks nothing; deny rules still hold"),
}


class Options:
    """The mode is a config option too, since an editor that shows those ignores `modes`."""

    def __init__(self, editor: Editor, client: Client) -> None:
        self.models: tuple[str, ...] = ()
        self._editor, self._client = editor, client

    async def find_models(self, *, asks_server: bool = False) -> bool:
        """Whether there are new ones. Those of earlier servers stay, as a way back."""
        before, found = self.models, await self._client.request(ListModels(asks_server))
        self.models = tuple(dict.fromkeys([*self.models, *found]))
        return self.models != before

    async def set(self, option: str, value: str) -> None:
        """The core checks the value."""
        if option not in ("mode", "model"):
            raise UsageError(f"There is no option {option[:80]!r}.", "Set mode or model.")
        change = (
            SetOptions(model=value) if option == "model" else SetOptions(mode=cast(PermissionMode, value))
        )
        await self._client.request(change)

    def announce(self) -> None:
        self._editor.update("config_option_update", **self.current())

    def at_opening(self) -> Json:
        modes = [{"id": mode, "name": name, "description": text} for mode, (name, text) in _MODES.items()]
        return {
            "modes": {"currentModeId": self._client.snapshot.mode, "availableModes": modes},
            **self.current(),
        }

    def current(self) -> Json:
        snapshot = self._client.snapshot
        modes = [{"value": mode, "name": name, "description": text} for mode, (name, text) in _MODES.items()]
        model = snapshot.model or ""
        models = [
            {"value": each, "name": each or "No model"} for each in dict.fromkeys([*self.models, model])
        ]
        return {"configOptions": [_menu("mode", snapshot.mode, modes), _menu("model", model, models)]}


def _menu(name: str, value: str, options: list[Json]) -> Json:
    heading = {"id": name, "name": name.capitalize(), "category": name}
    return {**heading, "type": "select", "currentValue": value, "options": options}
