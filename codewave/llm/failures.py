"""Turns what a server says of a failure into a plain sentence, and decides whether to try again."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from codewave.base.patterns import lazy_pattern
from codewave.errors import ContextTooLong, KeyRefused, ModelError, ReplyRefused
from codewave.llm.choice import PROVIDERS, ModelChoice

LONGEST_QUOTE = 300
OTHER_WORDS = "Say it in other words, or pick another model with /model."

_TOO_LONG = lazy_pattern(
    r"context[ _](length|window|size|limit)|prompt (is )?too long|input is too long|request_too_large"
    r"|exceeds the maximum number of tokens|maximum prompt length|exceeded model token limit"
    r"|reduce the length of the messages|maximum (model|allowed input) length|prompt exceeds max"
    r"|range of input length|prompt token count of|exceeds the context|too many (input )?tokens(?!,| per)"
)
_BAD_KEY = lazy_pattern(
    r"(invalid|incorrect|valid)[ _](x-)?api[ _-]key|api key not valid|authentication_error"
)
_NO_CREDIT = lazy_pattern(r"insufficient[ _](quota|balance|credits)|credit balance|billing_error")
_NO_MODEL = lazy_pattern(
    r"model_not_found|(unknown|invalid|valid|no such) model|^model: |model\S* .{0,100}(not found|not exist)"
)
_IMAGE = lazy_pattern(r"\bimage|multimodal|\bvision")
_STALE_REASONING = lazy_pattern(
    r"signature|thinking`? block|encrypted[ _]content|reasoning_(content|details)"
)
# No wait helps a request that is larger than a whole minute's allowance.
_OVER_THE_ALLOWANCE = lazy_pattern(r"request too large.*(?<!output )tokens per min")
_FILTERED = lazy_pattern(r"invalid_prompt|\w+_policy(_violation)?|content_filter")
# Inside a stream there is no status, so only the code tells that the request itself is at fault.
_LASTING = lazy_pattern(r"invalid_\w+|\w*image\w*|\w+_mismatch|unsupported_\w+|(permission|not_found)_error")
_WANTS_RESPONSES = lazy_pattern(
    r"/responses|responses (api|endpoint)|chatcompletion operation does not work|operationnotsupported"
    r"|requested operation is unsupported|not accessible via the /chat/completions"
)
_OPTIONS = {
    "stream_options": lazy_pattern(r"stream_options"),
    "prompt_cache_key": lazy_pattern(r"prompt_cache_key"),
    "summary": lazy_pattern(r"reasoning[. ]summar"),
    "include": lazy_pattern(r"encrypted content is not supported|(parameter|argument|field)\W+include\b"),
}
_TOOL_PLACE = lazy_pattern(r"function_declarations\[(\d+)\]|\btools(?:\.|\[)(\d+)\b(?!\]\.function_decl)")
_TOOL_NAME = lazy_pattern(r"(?:schema|parameters) (?:for|of) (?:function|tool) \W?([\w-]+)", re.IGNORECASE)
_OUTPUT_LIMIT = lazy_pattern(r"(?:max_tokens: \d+ >|model limit of|supports at most|equal to) `?(\d{3,9})")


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


class OptionRefused(ModelError):
    """The request may work without this option, which it does not need."""

    def __init__(self, cause: str, remedy: str, option: str) -> None:
        super().__init__(cause, remedy)
        self.option = option


class ToolsRefused(ModelError):
    """The request may work without the tools that have these places in its list, or these names."""

    def __init__(self, cause: str, remedy: str, tools: set[int | str]) -> None:
        super().__init__(cause, remedy)
        self.tools = tools


class OutputLimitRefused(ModelError):
    """The request may work if it allows a shorter reply. `most` is the limit that the server named."""

    def __init__(self, cause: str, most: int | None) -> None:
        super().__init__(cause, "Set a lower max_output_tokens.")
        self.most = most


class WireRefused(ModelError):
    """The request may work over Responses."""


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
    if status is None and any(_LASTING.fullmatch(code) or _FILTERED.fullmatch(code) for code in codes):
        status = 400
    clues = f"{message[:2000]} {' '.join(codes)}".lower()
    host, said = choice.host, quote(choice, message)

    if status == 402 or _NO_CREDIT.search(clues):
        return ModelError(
            f"The account at {host} has no credit left{said}.", "Add credit, or use another model."
        )
    if _OVER_THE_ALLOWANCE.search(clues):
        remedy = "Use /compact or /clear, or raise the account's rate limit."
        return ContextTooLong(f"The conversation is too long for the rate limit at {host}{said}.", remedy)
    if status == 429 or "rate_limit" in clues:
        return Transient(f"{host} is limiting the rate of requests{said}.", _retry_after(headers))
    if status == 401 or _BAD_KEY.search(clues):
        variables = " or ".join((*PROVIDERS[choice.provider].key_variables[:1], "CODEWAVE_API_KEY"))
        cause = f"{host} refused the API key." if choice.api_key else f"{host} needs an API key."
        return KeyRefused(cause, f"Put a valid key in {variables}, or paste one in the app's /setup.")

    refusal = f"{host} refused the request{said}.", "Check the model's settings, or pick another with /model."
    # First, since the words of a tool's schema could pass for any other clue.
    if status in (400, 422) and (tools := _tools_in(message, codes)):
        return ToolsRefused(*refusal, tools)
    if status == 413 or _TOO_LONG.search(clues):
        remedy = "Use /compact or /clear, or pick a model with a larger window."
        return ContextTooLong(f"The conversation is too long for {choice.label}{said}.", remedy)
    if choice.wire == "chat" and status in (400, 404, 405, 422) and _WANTS_RESPONSES.search(clues):
        return WireRefused(refusal[0], 'Set wire = "responses".')
    if _NO_MODEL.search(clues):
        remedy = "Check the name, and set another with /model or --model."
        return ModelError(f"{host} has no model named {choice.name}{said}.", remedy)
    if status in (400, 403, 422):
        if option := next((name for name, words in _OPTIONS.items() if words.search(clues)), None):
            return OptionRefused(*refusal, option)
        if choice.wire == "messages" and re.search(r"max(imum)?[ _]tokens", clues):
            named = _OUTPUT_LIMIT.search(clues)
            return OutputLimitRefused(refusal[0], int(named[1]) if named else None)
    if status in (400, 404, 415, 422, 500) and (_IMAGE.search(clues) or any("image" in c for c in codes)):
        return ImageRefused(*refusal)
    if any(map(_FILTERED.fullmatch, codes)):
        return ReplyRefused(refusal[0], OTHER_WORDS)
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


def _tools_in(message: str, codes: list[str]) -> set[int | str]:
    places = _TOOL_PLACE.findall(" ".join([message, *codes]))
    # A name is surer than a place, which a gateway that adds tools may have moved.
    return set(_TOOL_NAME.findall(message)) or {int((first or second)[:9]) for first, second in places}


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
    return message, [str(payload[name]) for name in ("type", "code", "param") if payload.get(name)]


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * seconds
    try:
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
