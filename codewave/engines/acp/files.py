"""Reads and writes files for an outside agent."""

import asyncio
from dataclasses import replace
from pathlib import Path

from acp import RequestError, schema

from codewave.engines.acp.engine import Loan
from codewave.engines.acp.permissions import Permissions
from codewave.engines.acp.quirks import Quirks
from codewave.errors import FileError
from codewave.files.diff import split_lines
from codewave.files.disk import MAX_FILE_BYTES, locate, read_bytes, real, shown
from codewave.files.replace import flatten, keep_line_ends
from codewave.files.revision import changes_line_ends, revision_diff
from codewave.files.text import EncodingNeeded, TextFile, printable


async def read_file(
    loan: Loan, permissions: Permissions, request: schema.ReadTextFileRequest, quirks: Quirks
) -> str:
    path = locate(loan.project, request.path)
    await permissions.check_read(path)
    text = await asyncio.to_thread(_read_lines, path, request.line or 1, request.limit)
    if text is None and not quirks.reads_missing_as_empty:
        raise RequestError.resource_not_found(str(path))
    return text or ""


async def write_file(loan: Loan, permissions: Permissions, request: schema.WriteTextFileRequest) -> None:
    """Keeps the file's encoding and line ends."""
    given, content = locate(loan.project, request.path), request.content
    path, name = await asyncio.to_thread(real, given), shown(loan.project, given)
    if len(content) > MAX_FILE_BYTES:
        raise FileError(f"{name} would be larger than 20 MB.", "Write it with a command.")
    old = new = diff = ""

    def propose(before: bytes | None) -> bytes:
        nonlocal old, new, diff
        file = TextFile() if before is None else TextFile.for_editing(before, given)
        text = content if "\r\n" in content else keep_line_ends(file.text, content)
        try:
            after = file.encode(text)
        except EncodingNeeded as error:  # The protocol has no way to name one.
            raise FileError(error.cause, "Change only ASCII text, or convert the file first.") from None
        # An edit that was approved as lines of text does not cover new line ends.
        ends_change = before is not None and changes_line_ends(file.text, text)
        old, new = flatten(file.text), text if ends_change else flatten(text)
        diff = revision_diff(None if before is None else file, replace(file, text=text), name)
        return after

    approved = await loan.writer.preview(path, propose)
    await permissions.check_write(given, old, new, diff)

    def land(before: bytes | None) -> bytes:
        if before != approved.before:
            raise FileError(f"{name} changed while approval was open.", "Read it again, then retry.")
        return approved.after

    await loan.writer.change(path, land)


def _read_lines(path: Path, first: int, limit: int | None) -> str | None:
    if (data := read_bytes(path)) is None:
        return None
    return printable("".join(split_lines(TextFile.decode(data, path).text)[first - 1 :][:limit]))
