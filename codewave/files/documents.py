"""The text of a PDF and the cells of a notebook, line by line. Both block."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from codewave.base.text import plain
from codewave.errors import FileError

_OUTPUT_CHARACTERS = 2000


def pdf_lines(file: BinaryIO, path: Path) -> Iterator[str]:
    """A page is read only once its lines are wanted."""
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        pages = pypdf.PdfReader(file).pages
        for number, page in enumerate(pages, 1):
            text = page.extract_text().encode(errors="replace").decode().strip()
            yield f"[Page {number} of {len(pages)}{'' if text else ' has no text. It may be a scan.'}]"
            yield from text.splitlines()
    except pypdf.errors.FileNotDecryptedError:
        raise FileError(f"{path} needs a password.", "Save a copy without one.") from None
    except Exception as error:  # noqa: BLE001 - the library raises nearly anything on a damaged file
        raise FileError(f"{path} is a PDF that cannot be read: {str(error)[:200]}.") from None


def notebook_lines(text: str) -> list[str] | None:
    """None unless it is a notebook of format 4."""
    try:
        cells = json.loads(text)["cells"]
        parts = [part for number, cell in enumerate(cells, 1) for part in _cell(number, cell)]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return "\n".join(parts).encode(errors="replace").decode().split("\n")


def _cell(number: int, cell: dict[str, Any]) -> Iterator[str]:
    yield f"[Cell {number}, {cell['cell_type']}]"
    yield "".join(cell["source"]).rstrip("\n")
    for output in cell.get("outputs", ()):
        data = output.get("data", {})
        text = "\n".join(output.get("traceback", ())) or "".join(
            output.get("text") or data.get("text/plain", "")
        )
        text = plain(text).rstrip("\n")
        others = "".join(f", with {kind}" for kind in data if kind != "text/plain")
        yield f"[Output{others}{', cut short' * (len(text) > _OUTPUT_CHARACTERS)}]"
        yield text[:_OUTPUT_CHARACTERS]
