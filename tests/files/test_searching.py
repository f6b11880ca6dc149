import shutil

import pytest

from codewave.errors import CodeWaveError, FileError
from codewave.files.searching import Query, hits, replacements
from codewave.protocol.review import RewriteFiles

FILES = {
    ".gitignore": b"build/\n",
    "build/a.py": b"cart\n",
    "src/a.py": b"x = Cart(1)\r\ncart.add()\r\n",
    "src/bin": b"\0cart",
    ".hidden/b.md": b"\xef\xbb\xbfcart",
    "tests/wide.py": "cart é\n".encode("utf-16"),
}


@pytest.fixture(params=["ripgrep", "alone"], autouse=True)
def files(request, project, monkeypatch):
    if request.param == "alone":
        monkeypatch.setenv("PATH", "")
    elif not shutil.which("rg"):
        pytest.skip("ripgrep is not installed")
    for name, data in FILES.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_bytes(data)


@pytest.mark.parametrize(
    ("query", "places"),
    [
        (Query("cart"), "a.py:1 a.py:2 b.md:1 wide.py:1"),
        (Query("Cart("), "a.py:1"),
        (Query("é"), "wide.py:1"),
        (Query("c.rt"), ""),
        (Query(r"^c.rt\S+$", True), "a.py:2"),
        (Query("(?<== )cart", True), "a.py:1"),
        (Query("cart", files="*.{py,md}, !tests !.hidden/"), "a.py:1 a.py:2"),
        (Query("cart", files="./tests"), "wide.py:1"),
    ],
)
def test_what_is_found(project, query, places):
    assert sorted(f"{h.path.name}:{h.line}" for h in hits(project, query, lambda: False)) == places.split()


@pytest.mark.parametrize(("text", "new"), [("(", ""), ("cart", r"\9")])
def test_a_bad_pattern_or_replacement_is_named(project, text, new):
    with pytest.raises(CodeWaveError, match=r"not a valid regular|replacement cannot"):
        replacements(project, Query(text, True), new, lambda: False)


async def test_replacing_keeps_each_files_form_and_is_undone(start, project):
    talk = await start()
    rewrites, diff = replacements(project, Query("(c)art", True), r"\1ar", lambda: False)
    assert "+x = Car(1)" in diff
    await talk.request(RewriteFiles(tuple(rewrites)))
    changed = {"src/a.py": b"x = Car(1)\r\ncar.add()\r\n", ".hidden/b.md": b"\xef\xbb\xbfcar"}
    changed["tests/wide.py"] = "car é\n".encode("utf-16")
    assert {name: (project / name).read_bytes() for name in FILES} == FILES | changed
    await talk.handle.undo_rewind()
    assert {name: (project / name).read_bytes() for name in FILES} == FILES
    (project / "tests/wide.py").write_text("by hand")
    with pytest.raises(FileError, match="nothing was replaced"):
        await talk.request(RewriteFiles(tuple(rewrites)))
    assert (project / "src/a.py").read_bytes() == FILES["src/a.py"]


def test_plain_text_is_replaced_as_it_is_written(project):
    (rewrite,), _ = replacements(project, Query("add()"), r"\1\n", lambda: False)
    assert rewrite.data.endswith(b"cart.\\1\\n\r\n")
