"""Text and names as people really write them."""

import pytest

from codewave.errors import FileError
from codewave.files.mentions import mentioned, set_apart
from tests.support.file_tools import FileTools

SHOT = "Shot at 9.41\u202fAM.txt"
SOURCE = f"""\
label = "Total: 6 EUR"
label = "Total:\u00a05 EUR"
limit = settings.limit if settings.has_own_limit_for(request.user, request.path) else 5001
print(“it’s done”)
name = "cafe\u0301 zero\u200bwidth"
blob = "{"lorem ipsum " * 100}needle in the hay {"dolor sit " * 100}"
"""


@pytest.mark.parametrize(
    ("old", "line", "difference"),
    [
        ('label = "Total: 5 EUR"', 2, "'\\xa0' (U+00A0 NO-BREAK SPACE) where old_string has ' '"),
        ("Total: 5", 2, "U+00A0 NO-BREAK SPACE"),
        ('6 EUR"\nlabel = "Total: 5 EUR"\nlimit', 2, "U+00A0 NO-BREAK SPACE"),
        ("else 5000", 3, "it has '1' where old_string has '0', after 'else 500'"),
        ('print("it\'s done")', 4, "U+201C LEFT DOUBLE QUOTATION MARK"),
        ("café zero", 5, "U+0301 COMBINING ACUTE ACCENT"),
        ("zerowidth", 5, "U+200B ZERO WIDTH SPACE) where old_string has nothing"),
        ("needle in thy hay", 6, "it has 'e' where old_string has 'y'"),
    ],
)
async def test_a_near_miss_names_the_line_and_the_difference(project, old, line, difference):
    (project / "f").write_text(SOURCE)
    with pytest.raises(FileError) as error:
        await FileTools(project).edit("f", old, "new")
    assert f"Line {line} differs" in str(error.value) and difference in str(error.value)


@pytest.mark.parametrize(
    ("real", "given", "difference"),
    [
        (SHOT, "Shot at 9.41 AM.txt", "U+202F NARROW NO-BREAK SPACE"),
        ("cafe\u0301/menu.txt", "café/menu.txt", "U+0301"),
        ("Bob’s.txt", "Bob's.txt", "U+2019"),
        ("Readme.txt", "readme.txt", "it has 'R' where your path has 'r'"),
    ],
)
async def test_a_file_that_looks_the_same_is_named(project, real, given, difference):
    (project / real).parent.mkdir(exist_ok=True)
    (project / real).write_text("one")
    if (project / given).exists():
        pytest.skip("This file system takes the two names for one.")
    tools = FileTools(project)
    for attempt in (tools.read(given), tools.edit(given, "one", "two")):
        with pytest.raises(FileError) as error:
            await attempt
        assert f"There is {project / real}" in str(error.value) and difference in str(error.value)
    assert difference in (await tools.write(given, "two")).text
    assert (project / real).read_text() == "one"


async def test_a_denied_look_alike_is_not_named(project):
    (project / "Bob’s.txt").write_text("one")
    with pytest.raises(FileError, match="Check the path"):
        await FileTools(project, deny=["Read(Bob’s.txt)"]).read("Bob's.txt")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("请看 @说明.md，然后总结", ["说明.md"]),
        ("请看@说明.md然后总结", ["说明.md"]),
        ("比较@说明.md和@a.py、@b，c.py。", ["说明.md", "a.py", "b，c.py"]),
        ("（＠a.py:2）を読んで", ["a.py"]),
        ("@a.py를 봐", ["a.py"]),
        ("“@a.py” and @说明.md's title", ["a.py", "说明.md"]),
        ("@nobody,@a.py—why?", ["a.py"]),
        ('@"Shot at 9.41 AM.txt"', [SHOT]),
        ("me@a.py josé@a.py @a.pyc @a.py.bak @说明书 @a.py/下", []),
    ],
)
def test_a_mention_ends_where_the_sentence_goes_on(project, text, names):
    for name in ("说明.md", "说明", "a.py", "b，c.py", SHOT):
        (project / name).touch()
    assert [mention.path.name for mention in mentioned(text, project).values()] == names
    from_project = mentioned(set_apart(text, project, ""), project).values()
    assert [(mention.path.name, mention.typed) for mention in from_project] == [(n, False) for n in names]
