"""Turns a prompt's content blocks into the request that submits it."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema
from pydantic import Field

from codewave.acp_server.calls import facts
from codewave.errors import UsageError
from codewave.project.written import validate
from codewave.protocol.requests import InView, Submit
from codewave.records import Image, Stored


class ActiveFile(Stored):
    path: str = Field(pattern=r"^/[^\x00]*$", max_length=4096)
    first: int = Field(1, ge=1)
    selection: str = ""


def read_prompt(request: schema.PromptRequest) -> Submit:
    line = _read_blocks(request.prompt)
    if (given := facts(request).get("inView")) is None:
        return line
    file = validate(ActiveFile, given, "inView")
    return replace(line, in_view=InView(Path(file.path), file.first, file.selection))


def _read_blocks(blocks: Iterable[object]) -> Submit:
    typed, attached, images = "", "", []
    after_text = False
    for block in blocks:
        match block:
            case schema.TextContentBlock(text=text):
                typed += f"\n{text}" if after_text else text
            case schema.ImageContentBlock():
                images.append(Image(media_type=block.mime_type, base64=block.data))
            case schema.ResourceContentBlock():
                typed = _with_mention(typed, block.uri)
            case schema.EmbeddedResourceContentBlock(resource=resource):
                typed = _with_mention(typed, resource.uri)
                if isinstance(resource, schema.TextResourceContents):
                    attached += f"\n\nThe editor's text of {_place(resource.uri)}:\n{resource.text}"
                elif resource.mime_type and resource.mime_type.startswith("image/"):
                    images.append(Image(media_type=resource.mime_type, base64=resource.blob))
            case _:
                raise UsageError("CodeWave takes no audio.", "Send text, images or files.")
        after_text = isinstance(block, schema.TextContentBlock)
    if not typed.strip() and not images:
        raise UsageError("The prompt is empty.", "Send some text.")
    text = typed if typed.strip() else "(See the image.)"
    # A CodeWave that drives this one has attached what its person named. The rest may be a model's words.
    typed, piped = ("", text) if "CODEWAVE_DRIVEN_AS" in os.environ else (text, "")
    return Submit(typed, piped=piped, attached=attached.lstrip(), images=tuple(images), waits_for_tools=True)


def _with_mention(typed: str, uri: str) -> str:
    gap = " " if typed[-1:].strip() else ""
    return f"{typed}{gap}`{_place(uri)}`"


def _place(uri: str) -> str:
    """A file's path, which the tools take, with the lines that the editor marked."""
    if not uri.startswith("file:///"):
        return uri
    parts = urlsplit(uri)
    return unquote(parts.path) + (f"#{parts.fragment}" if parts.fragment else "")
