import shutil

import pytest

from codewave.tui.prompt.files import best_matches, list_files
from tests.tui.files.project import git, make_shop, write


def test_a_name_beats_a_folder_which_beats_scattered_letters():
    paths = ["a/p/p.txt", "app/x.py", "src/wrapper.py", "src/deep/App.py", "other.md"]
    assert best_matches(paths, "app", 9) == ["src/deep/App.py", "src/wrapper.py", "app/x.py", "a/p/p.txt"]


def test_a_query_is_never_a_pattern():
    assert best_matches(["[id]^\\.tsx", "id.tsx"], "[id]^\\", 9) == ["[id]^\\.tsx"]
    assert best_matches(["a" * 4000], "a" * 200 + "b", 9) == []


@pytest.mark.parametrize("twist", ["none", "no repository", "inner repository", ".ignore"])
def test_the_listing_has_what_is_on_disk_and_not_ignored(project, twist):
    make_shop(project)
    write(project, {"new/née.py": "", "junk.pyc": ""})
    (project / "README.md").unlink()
    expected = {".gitignore", "new/née.py", "tests/test_cart.py"}
    expected |= {f"shop/{name}.py" for name in ("__init__", "cart", "stock")}
    if twist == "no repository":
        shutil.rmtree(project / ".git")
    elif twist == "inner repository":
        git(project / "new", "init")
    elif twist == ".ignore":
        write(project, {".ignore": "new/\n"})
        expected ^= {".ignore", "new/née.py"}
    assert sorted(list_files(project)) == sorted(expected)
