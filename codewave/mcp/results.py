"""Turns a server's result into a bounded one for the model."""

import json

import mcp_types as types

from codewave.agent.protocols import ToolOutput
from codewave.files.pictures import MAX_BYTES
from codewave.files.reading import MAX_OUTPUT_CHARACTERS
from codewave.records import Image

MAX_IMAGES = 4

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def output_of(result: types.CallToolResult) -> ToolOutput:
    texts: list[str] = []
    images: list[Image] = []
    for block in result.content:
        if isinstance(block, types.ImageContent) and _is_sendable(block) and len(images) < MAX_IMAGES:
            images.append(Image(media_type=block.mime_type, base64=block.data))
        else:
            texts.append(_text_of(block))
    if not texts and result.structured_content is not None:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    text = "\n".join(texts) or ("(an image)" if images else "(no output)")
    return ToolOutput(bounded(text), "error" if result.is_error else "ok", images=tuple(images))


def bounded(text: str) -> str:
    if (excess := len(text) - MAX_OUTPUT_CHARACTERS) <= 0:
        return text
    return f"{text[:MAX_OUTPUT_CHARACTERS]}\n[{excess:,} more characters are left out. Ask for less.]"


def _is_sendable(image: types.ImageContent) -> bool:
    return image.mime_type in _IMAGE_TYPES and len(image.data) * 3 // 4 <= MAX_BYTES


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
