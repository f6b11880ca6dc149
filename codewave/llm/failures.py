"""Turns what a server says of a failure into a plain sentence, and decides whether to try again."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from codewave.errors import ContextTooLong, KeyRefused, ModelError
from codewave.llm.choice import PROVIDERS, ModelChoice

LONGEST_QUOTE = 300

_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|prompt (is )?too long|input is too long|request_too_large"
    r"|exceeds the maximum number of tokens|maximum prompt length|exceeded model token limit"
    r"|reduce the length of the messages|maximum (model|allowed input) length|prompt exceeds max"
    r"|range of input length|prompt token count of|exceeds the context|too many (input )?tokens(?!,| per)"
)
_BAD_KEY = re.compile(r"(invalid|incorrect|valid)[ _](x-)?api[ _-]key|api key not valid|authentication_error")
_NO_CREDIT = re.compile(r"insufficient[ _](quota|balance|credits)|credit balance|billing_error")
_NO_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|valid|no such) model|^model: |model\S* .{0,100}(not found|not exist)"
)
_IMAGE = re.compile(r"\bimage|multimodal|\bvision")
_STALE_REASONING = re.compile(r"signature|thinking`? block|encrypted[ _]content|reasoning_(content|details)")


class Transient(ModelError):
    """The same request may well work later. `wait` is how long the server asked for."""

    def __init__(self, cause: str, wait: float | None = None) -> None:
        super().__init__(cause, "Try again later, or pick another model with /model.")
        self.wait = wait


class Unreachable(ModelError):
    """No connection could be made."""


class ImageRefused(ModelError):
    """The request may work without its images."""


class ReasoningRefused(ModelError):
    """The request may work without the signed reasoning of earlier replies."""


class UsageRefused(ModelError):
    """The request may work if it does not ask for token counts."""


def explain(
    choice: ModelChoice, status: int | None, payload: object, headers: Mapping[str, str]
) -> ModelError:
    """`status` is None for an error inside a stream. `payload` is the error's JSON, or else its text."""
    message, codes = _read(payload)
    if message.lstrip().startswith("<"):
        # A proxy's web page says no more than its status, and its markup could pass for a clue.
        message = ""
    if status is None:
        status = next((int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)), None)
    if status is None and "invalid_request_error" in codes:
        status = 400
    clues = f"{message[:2000]} {' '.join(codes)}".lower()
    host, said = choice.host, quote(choice, message)

    if status == 402 or _NO_CREDIT.search(clues):
        return ModelError(
            f"The account at {host} has no credit left{said}.", "Add credit, or use another model."
        )
    if status == 429 or "rate_limit" in clues:
        return Transient(f"{host} is limiting the rate of requests{said}.", _retry_after(headers))
    if status == 401 or _BAD_KEY.search(clues):
        variables = " or ".join((*PROVIDERS[choice.provider].key_variables[:1], "CODEWAVE_API_KEY"))
        cause = f"{host} refused the API key." if choice.api_key else f"{host} needs an API key."
        return KeyRefused(cause, f"Put a valid key in {variables}, or paste one in the app's /setup.")
    if status == 413 or _TOO_LONG.search(clues):
        remedy = "Use /compact or /clear, or pick a model with a larger window."
        return ContextTooLong(f"The conversation is too long for {choice.label}{said}.", remedy)
    if _NO_MODEL.search(clues):
        remedy = "Check the name, and set another with /model or --model."
        return ModelError(f"{host} has no model named {choice.name}{said}.", remedy)

    refusal = f"{host} refused the request{said}.", "Check the model's settings, or pick another with /model."
    if status in (400, 422) and "stream_options" in clues:
        return UsageRefused(*refusal)
    if status in (400, 404, 415, 422, 500) and _IMAGE.search(clues):
        return ImageRefused(*refusal)
    if status is None or status in (408, 409) or (status >= 500 and status != 501):
        return Transient(
            f"{host} failed{f' with status {status}' if status else ''}{said}.", _retry_after(headers)
        )
    if status in (404, 405, 501) or status < 400:
        return ModelError(
            f"{host} answered with status {status}{said}.", "Check the base URL and the model's name."
        )
    return ReasoningRefused(*refusal) if _STALE_REASONING.search(clues) else ModelError(*refusal)


def quote(choice: ModelChoice, text: str) -> str:
    """Someone else's words as a short aside on one line, without the key."""
    start = choice.redact(text)[: LONGEST_QUOTE * 4]
    line = " ".join("".join(char if char.isprintable() else " " for char in start).split()).rstrip(".")
    return f" ({line[:LONGEST_QUOTE]}{'…' if len(line) > LONGEST_QUOTE else ''})" if line else ""


def _read(payload: object) -> tuple[str, list[str]]:
    """The message and the codes of an error, in any of the shapes that servers give it."""
    if isinstance(payload, list) and payload:
        return _read(payload[0])
    if not isinstance(payload, dict):
        return str(payload or ""), []
    if payload.get("error") and not (isinstance(payload["error"], str) and payload.get("message")):
        return _read(payload["error"])
    message = str(payload.get("message") or payload.get("detail") or "")
    # OpenRouter's own message says only that the provider failed.
    if isinstance(metadata := payload.get("metadata"), dict) and metadata.get("raw"):
        message = f"{message}: {metadata['raw']}"
    return message, [str(payload[name]) for name in ("type", "code") if payload.get(name)]


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * seconds
    try:
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
