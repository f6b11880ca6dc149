"""Turns a server's result into a bounded one for the model."""

import json
from collections.abc import Iterable

import mcp_types as types

from codewave.agent.protocols import ToolOutput
from codewave.files.pictures import MAX_BYTES
from codewave.files.reading import MAX_OUTPUT_CHARACTERS
from codewave.records import Image

MAX_IMAGES = 4

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def output_of(result: types.CallToolResult) -> ToolOutput:
    texts, images = _split(result.content)
    if (structured := result.structured_content) is not None and not _repeats(structured, texts):
        texts.append(json.dumps(structured, ensure_ascii=False))
    text = "\n".join(texts) or ("(an image)" if images else "(no output)")
    return ToolOutput(bounded(text), "error" if result.is_error else "ok", images=images)


def output_of_resource(result: types.ReadResourceResult) -> ToolOutput:
    texts, images = _split(types.EmbeddedResource(resource=part) for part in result.contents)
    return ToolOutput(bounded("\n".join(texts)) or ("(an image)" if images else "(empty)"), images=images)


def output_of_prompt(result: types.GetPromptResult) -> ToolOutput:
    """One message. The roles are named only where the prompt has both."""
    is_dialogue = any(message.role != "user" for message in result.messages)
    blocks: list[types.ContentBlock] = []
    for message in result.messages:
        blocks += [*[types.TextContent(text=f"[{message.role}]")] * is_dialogue, message.content]
    texts, images = _split(blocks)
    return ToolOutput(bounded("\n\n".join(texts)), images=images)


def bounded(text: str) -> str:
    if (excess := len(text) - MAX_OUTPUT_CHARACTERS) <= 0:
        return text
    return f"{text[:MAX_OUTPUT_CHARACTERS]}\n[{excess:,} more characters are left out. Ask for less.]"


def _split(blocks: Iterable[types.ContentBlock]) -> tuple[list[str], tuple[Image, ...]]:
    texts: list[str] = []
    images: list[Image] = []
    for block in blocks:
        if len(images) < MAX_IMAGES and (image := _sendable_image(block)):
            images.append(image)
        else:
            texts.append(_text_of(block))
    return texts, tuple(images)


def _repeats(structured: object, texts: list[str]) -> bool:
    """Servers are asked to send the same as text. SDKs wrap a plain value or a list in `result`."""
    values = [_parsed(text) for text in texts]
    said = [*texts, *values, texts, values] if texts else []
    return any(structured in (each, {"result": each}) for each in said)


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _sendable_image(block: types.ContentBlock) -> Image | None:
    match block:
        case (
            types.ImageContent(mime_type=kind, data=data)
            | types.EmbeddedResource(resource=types.BlobResourceContents(mime_type=str(kind), blob=data))
        ) if kind in _IMAGE_TYPES and len(data) * 3 // 4 <= MAX_BYTES:
            return Image(media_type=kind, base64=data)
    return None


def _text_of(block: types.ContentBlock) -> str:
    match block:
        case (
            types.TextContent(text=text)
            | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
        ):
            return text
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
        case types.EmbeddedResource():
            return f"[The binary resource {block.resource.uri} is left out.]"
    return f"[Content of type {block.mime_type} is left out.]"
