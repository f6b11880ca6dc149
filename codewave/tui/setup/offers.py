"""Where a model can come from, and saving the choice so that later runs do just what was tried."""

import os
import re
import shlex
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from pydantic import SecretStr

from codewave.base.values import dataclass
from codewave.config import Folders, Settings
from codewave.errors import CodeWaveError, UsageError
from codewave.llm.choice import PROVIDERS, ModelChoice, choose_model, key_variable, store_key, stored_key
from codewave.project.known_agents import KNOWN_AGENTS, KnownAgent
from codewave.project.saving import save_settings
from codewave.project.written import read_toml

# Stands for a server that needs no key, so that it is not sent the one for OpenAI.
_NO_KEY = "none"
_ANY_MODEL = "model"


@dataclass(frozen=True)
class ModelOffer:
    """`key` is one that the person has just pasted."""

    provider: str
    base_url: str | None = None
    key: str | None = None


class ModelOffers:
    """A variable or the project outranks the person's file, so an address or key from there is fixed."""

    def __init__(self, folders: Folders, settings: Settings) -> None:
        self._folders, self._settings = folders, settings
        path = folders.settings / "config.toml"
        saved = read_toml(path) if path.exists() else {}
        key = settings.api_key.get_secret_value() if settings.api_key else None
        url_is_fixed = os.environ.get("CODEWAVE_BASE_URL") or settings.base_url != saved.get("base_url")
        self.fixed_url = settings.base_url if url_is_fixed else None
        # A key in the file belongs to the file's own model or address, if it has one.
        is_spoken_for = key == saved.get("api_key") and (saved.get("model") or saved.get("base_url"))
        self._fixed_key = None if is_spoken_for else key
        self._wire_is_saved = "wire" in saved and not os.environ.get("CODEWAVE_WIRE")
        self._earlier: ModelChoice | None = None
        if key and is_spoken_for:
            with suppress(UsageError):
                self._earlier = choose_model(saved.get("model") or f"openai:{_ANY_MODEL}", settings)

    def outranking_key(self, source: ModelOffer) -> str | None:
        """Names a key that would be used instead of a pasted one."""
        if self._fixed_key:
            return "CODEWAVE_API_KEY" if os.environ.get("CODEWAVE_API_KEY") else "api_key"
        return None if source.base_url else key_variable(PROVIDERS[source.provider])

    def has_key(self, source: ModelOffer) -> bool:
        try:
            return bool(self.choice(source).api_key)
        except CodeWaveError:
            return False

    def choice(self, source: ModelOffer, name: str = _ANY_MODEL) -> ModelChoice:
        """Raises a UsageError for a missing key, or a key, address or name that cannot be one."""
        spec = f"{source.provider}:{name}"

        def with_key(key: str | None) -> ModelChoice:
            update = {"model": spec, "base_url": source.base_url, "api_key": SecretStr(key) if key else None}
            return choose_model(spec, self._settings.model_copy(update=update | self._wire_change(source)))

        key, address = self._fixed_key or source.key, with_key(_NO_KEY).base_url
        if not key and self._earlier and self._earlier.base_url == address:
            key = self._earlier.api_key
        if not key and source.base_url and not self.fixed_url:
            key = stored_key(address) or _NO_KEY
        return with_key(key)

    def save_model(self, source: ModelOffer, name: str) -> str:
        choice = self.choice(source, name)
        changes: dict[str, object] = {"model": choice.label, **self._wire_change(source)}
        if not self.fixed_url:
            changes["base_url"] = source.base_url
        if self._earlier and (source.key or self._earlier.base_url != choice.base_url):
            # Left in the file, it would go to the new address.
            store_key(self._earlier.base_url, self._earlier.api_key or _NO_KEY)
            changes["api_key"] = None
        if source.key or choice.api_key == _NO_KEY:
            store_key(choice.base_url, source.key or _NO_KEY)
        save_settings(self._folders, changes)
        return choice.label

    def _wire_change(self, source: ModelOffer) -> dict[str, None]:
        """A saved wire belongs to the server that it was saved with."""
        provider = (self._settings.model or source.provider).partition(":")[0]
        is_same = (provider, self._settings.base_url) == (source.provider, source.base_url)
        return {"wire": None} if self._wire_is_saved and not is_same else {}

    def save_agent(self, name: str, command: list[str] | None = None) -> str:
        """Without a command, the agent is one that the settings have already."""
        defined = {f"agents.{name}.command": command} if command else {}
        save_settings(self._folders, {"model": f"acp:{name}", **defined})
        return f"acp:{name}"

    def new_agent(self, line: str) -> tuple[str, list[str]]:
        """A free name, and the words of its command."""
        try:
            program, *rest = shlex.split(line)
        except ValueError:
            raise UsageError("The command is empty, or a quote is not closed.", "Correct it.") from None
        if not shutil.which(program := os.path.expanduser(program)):
            raise UsageError(f"There is no program {program}.", "Install it, or give its whole path.")
        name = self.free_name(re.sub(r"[^A-Za-z0-9_-]+", "-", Path(program).name))
        return name, [os.path.abspath(program) if os.sep in program else program, *rest]

    def free_name(self, stem: str) -> str:
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        return next(name for name in names if name not in self._settings.agents)

    def agents_on_path(self) -> list[KnownAgent]:
        """Also those that still lack their adapter, but none that the settings have. Nothing is run."""
        commands = [agent.command for agent in self._settings.agents.values()]
        new = (agent for agent in KNOWN_AGENTS if not any(map(agent.is_started_by, commands)))
        return [agent for agent in new if is_installed(agent) or shutil.which(agent.name)]


def is_installed(agent: KnownAgent) -> bool:
    return shutil.which(agent.command[0]) is not None


def server_at(typed: str) -> ModelOffer:
    """An address with a port and no scheme is a machine nearby; any other needs https."""
    if "://" not in typed:
        typed = f"{'http' if re.match(r'localhost$|[^/]*:[0-9]+(/|$)', typed) else 'https'}://{typed}"
    return ModelOffer("openai", typed)
