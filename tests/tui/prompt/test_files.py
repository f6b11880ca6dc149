from codewave.tui.prompt.files import best_matches


def test_a_name_beats_a_folder_which_beats_scattered_letters():
    paths = ["a/p/p.txt", "app/x.py", "src/wrapper.py", "src/deep/App.py", "other.md"]
    assert best_matches(paths, "app", 9) == ["src/deep/App.py", "src/wrapper.py", "app/x.py", "a/p/p.txt"]


def test_a_query_is_never_a_pattern():
    assert best_matches(["[id]^\\.tsx", "id.tsx"], "[id]^\\", 9) == ["[id]^\\.tsx"]
    assert best_matches(["a" * 4000], "a" * 200 + "b", 9) == []
