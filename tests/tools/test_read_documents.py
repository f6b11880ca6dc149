"""Read on images, PDFs and notebooks."""

import base64
import io
import json
import random

import pypdf
import pytest
from PIL import Image
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from codewave.files.pictures import MAX_BYTES
from codewave.records import ToolResult
from tests.support.model_server import call, say


@pytest.fixture
async def read(start, model):
    talk = await start()

    async def result_of(name, **arguments):
        model.script(call("Read", file_path=name, **arguments), say("Seen."))
        await talk.agent.send("Look.")
        return talk.records(ToolResult)[-1]

    return result_of


def write_pdf(path, *texts, password=None):
    def table(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer = pypdf.PdfWriter()
    for text in texts:
        page, stream = writer.add_blank_page(200, 200), DecodedStreamObject()
        font = table(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
        page[NameObject("/Resources")] = table(Font=table(F=font))
        stream.set_data(f"BT /F 12 Tf 20 20 Td ({text}) Tj ET".encode())
        page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    writer.write(path)


@pytest.mark.parametrize(("size", "scaled"), [((9000, 90), (2000, 20)), ((1200, 1200), (1200, 1200))])
async def test_a_large_image_is_scaled(read, project, size, scaled):
    Image.frombytes("RGB", size, random.Random(0).randbytes(3 * size[0] * size[1])).save(project / "a.png")
    (image,) = (await read("a.png")).images
    with Image.open(io.BytesIO(data := base64.b64decode(image.base64))) as picture:
        assert (picture.size, picture.get_format_mimetype()) == (scaled, image.media_type)
    assert len(data) <= MAX_BYTES


async def test_a_pdf_gives_its_text_by_page(read, project):
    write_pdf(project / "a.pdf", "Hello", "", "Bye")
    assert (await read("a.pdf", limit=3)).text.split("\n") == [
        "1\t[Page 1 of 3]",
        "2\tHello",
        "3\t[Page 2 of 3 has no text. It may be a scan.]",
        "[More follows: use offset 4.]",
    ]
    assert (await read("a.pdf", offset=5)).text == "5\tBye"


async def test_a_damaged_or_locked_file_is_named(read, project):
    write_pdf(project / "locked.pdf", "Hello", password="x")
    (project / "bad.pdf").write_bytes(b"%PDF-1.4\nnonsense")
    (project / "bad.png").write_bytes(b"\x89PNG\r\n\x1a\nnonsense")
    for name, cause in {"locked.pdf": "password", "bad.pdf": "cannot be read", "bad.png": "damaged"}.items():
        assert (result := await read(name)).is_error and cause in result.text


async def test_a_notebook_gives_its_cells(read, project):
    outputs = [{"text": ["2\n"]}, {"data": {"image/png": "AAAA", "text/plain": "<Figure>"}}]
    cells = [{"cell_type": "markdown", "source": "# Hi"}]
    cells += [{"cell_type": "code", "source": ["a = 1\n", "a + 1"], "outputs": outputs}]
    (project / "a.ipynb").write_text(json.dumps({"cells": cells}), "utf-8-sig")
    lines = [line.partition("\t")[2] for line in (await read("a.ipynb")).text.split("\n")[1:]]
    assert lines[:5] == ["[Cell 1, markdown]", "# Hi", "[Cell 2, code]", "a = 1", "a + 1"]
    assert lines[5:] == ["[Output]", "2", "[Output, with image/png]", "<Figure>"]
    assert '1\t{"cells"' in (await read("a.ipynb", encoding="utf-8")).text
    (project / "a.ipynb").write_text("<<<<<<< ours\n")
    assert (await read("a.ipynb")).text == "1\t<<<<<<< ours"
