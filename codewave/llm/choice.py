"""Which model to ask, where, and with which key."""

import difflib
import ipaddress
import os
from dataclasses import field
from urllib.parse import urlsplit

from codewave.base.credentials import SHORTEST_SECRET
from codewave.base.values import dataclass
from codewave.config import Effort, Folders, RetrySettings, Settings, WireName
from codewave.errors import KeyMissing, UsageError
from codewave.project.saving import keys_file, read_record, update_record

_WIRE_ENDINGS: dict[str, WireName] = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/messages": "messages",
}
_LOCAL_NAMES = (".localhost", ".local", ".lan", ".internal", ".home.arpa", ".ts.net")


@dataclass(frozen=True)
class Provider:
    """`suggested` are current models that the price table knows, with the usual choice first."""

    wire: WireName
    url: str
    key_variables: tuple[str, ...] = ()
    url_variable: str = ""
    suggested: tuple[str, ...] = ()


PROVIDERS = {
    "anthropic": Provider(
        "messages",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        "ANTHROPIC_BASE_URL",
        suggested=("claude-sonnet-5-6", "claude-opus-5-6", "claude-haiku-5-5"),
    ),
    "openai": Provider(
        "responses",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        "OPENAI_BASE_URL",
        suggested=("gpt-6.2-sol", "gpt-6.3-astra", "gpt-6-luna"),
    ),
    "google": Provider(
        "chat",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        suggested=("gemini-4-hydrogen", "gemini-4-carbon", "gemini-3.8-flash"),
    ),
    "openrouter": Provider(
        "chat",
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_KEY",),
        suggested=("~anthropic/claude-sonnet-latest", "~openai/gpt-sol-latest"),
    ),
    "deepseek": Provider(
        "chat",
        "https://api.deepseek.com/v1",
        ("DEEPSEEK_API_KEY",),
        suggested=("deepseek-v4-pro", "deepseek-flash"),
    ),
    "ollama": Provider("chat", "http://localhost:11434/v1"),
}


@dataclass(frozen=True)
class ModelChoice:
    """`max_output_tokens`, `effort` and `context_window` are None where the person has not set them."""

    provider: str
    name: str
    base_url: str
    api_key: str | None = field(default=None, repr=False)
    max_output_tokens: int | None = None
    effort: Effort | None = None
    context_window: int | None = None
    wire: WireName = "chat"
    retry: RetrySettings = field(default_factory=RetrySettings)
    wire_is_set: bool = False

    @property
    def label(self) -> str:
        return f"{self.provider}:{self.name}"

    @property
    def host(self) -> str:
        """The part of the address that is safe to show: a URL's user and path may hold secrets."""
        return urlsplit(self.base_url).netloc.rpartition("@")[2]

    @property
    def is_local(self) -> bool:
        """Whether it looks like a server that the person runs, on this machine or on their network."""
        address = urlsplit(self.base_url)
        name = address.hostname or ""
        if address.scheme == "http" or (self.provider == "ollama" and name != "ollama.com"):
            return True
        try:
            return not ipaddress.ip_address(name).is_global
        except ValueError:
            return "." not in name or name.endswith(_LOCAL_NAMES)

    @property
    def is_openai(self) -> bool:
        """Whether OpenAI or Azure serves it, rather than a server that is only compatible."""
        return self.host.endswith(("api.openai.com", ".azure.com"))

    @property
    def secret(self) -> str | None:
        """The key, unless it is only a placeholder."""
        return self.api_key if len(self.api_key or "") >= SHORTEST_SECRET else None

    def redact(self, text: str) -> str:
        return text.replace(self.secret, "[key]") if self.secret else text


def choose_model(spec: str, settings: Settings) -> ModelChoice:
    """Resolves `provider:name`. The model settings hold only for the provider of `settings.model`."""
    provider_name, name = _split(spec)
    provider = PROVIDERS[provider_name]
    own = _settings_for(provider_name, settings)

    url = own.base_url or os.environ.get(provider.url_variable)
    usual = "chat" if provider.wire == "responses" and own.base_url else provider.wire
    address, wire = _address_and_wire(url or provider.url, own.wire, usual)
    key = (own.api_key.get_secret_value().strip() if own.api_key else "") or _usual_key(
        provider, address, own
    )
    if not key and not url and provider.key_variables:
        remedy = f"Set {provider.key_variables[0]}, or paste one in the app's /setup."
        raise KeyMissing(f"There is no key for {provider_name}.", remedy)
    if key and not (key.isascii() and key.isprintable()):
        raise UsageError(f"The key for {provider_name} holds a character that no key has.", "Copy it again.")

    return ModelChoice(
        provider=provider_name,
        name=name,
        base_url=address,
        api_key=key,
        max_output_tokens=own.max_output_tokens,
        effort=own.effort,
        context_window=own.context_window,
        wire=wire,
        retry=settings.retry,
        wire_is_set=own.wire is not None,
    )


def secret_variables(choice: ModelChoice) -> tuple[str, ...]:
    """The names of the environment variables that hold the key in use."""
    usual = ("CODEWAVE_API_KEY", *PROVIDERS[choice.provider].key_variables)
    return tuple(
        name
        for name, value in os.environ.items()
        if (choice.secret and choice.secret in value) or (name in usual and value.strip() == choice.api_key)
    )


def key_variable(provider: Provider) -> str | None:
    """The first of the provider's usual variables that is set."""
    return next((name for name in provider.key_variables if os.environ.get(name, "").strip()), None)


def stored_key(address: str) -> str | None:
    key = read_record(keys_file(Folders.of(os.sep))).get(address)
    return key if isinstance(key, str) else None


def store_key(address: str, key: str) -> None:
    """A pasted key is stored for one address, and goes to no other."""
    update_record(keys_file(Folders.of(os.sep)), {address: key})


def _usual_key(provider: Provider, address: str, settings: Settings) -> str | None:
    """A variable wins over a stored key, except at another server, which it was hardly meant for."""
    exported = os.environ[name].strip() if (name := key_variable(provider)) else None
    return (stored_key(address) or exported) if settings.base_url else (exported or stored_key(address))


def _split(spec: str) -> tuple[str, str]:
    provider, colon, name = (part.strip() for part in spec.partition(":"))
    provider = provider.lower()
    known = ", ".join(PROVIDERS)
    if not (provider and colon and name and name.isprintable()):
        raise UsageError(f"{spec!r} does not name a model.", f"Write provider:name, with one of {known}.")
    if provider not in PROVIDERS:
        nearest = difflib.get_close_matches(provider, PROVIDERS, 1)
        others = f"Use one of {known}; for any other compatible server, use openai with a base_url."
        raise UsageError(
            f"There is no provider {provider!r}.", f"Did you mean {nearest[0]}?" if nearest else others
        )
    return provider, name


def _settings_for(provider: str, settings: Settings) -> Settings:
    if settings.model and not settings.model.strip().lower().startswith("acp:"):
        return settings if settings.model.partition(":")[0].strip().lower() == provider else Settings()
    # With no model set, only a base URL says whose key this is.
    return settings if settings.base_url else settings.model_copy(update={"api_key": None})


def _address_and_wire(text: str, chosen: WireName | None, usual: WireName) -> tuple[str, WireName]:
    """The address that the wire's paths are added to, from any of the forms that people paste."""
    url = text.strip()
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise UsageError("The base URL is not a web address.", "Write it like http://localhost:8080/v1.")
    path = parts.path.rstrip("/")
    ending = next((ending for ending in _WIRE_ENDINGS if path.endswith(ending)), "")
    wire = chosen or _WIRE_ENDINGS.get(ending, usual)
    path = path.removesuffix(ending) if path else "/v1"
    if wire == "messages":
        path = path.removesuffix("/v1")
    return parts._replace(path=path, fragment="").geturl(), wire
