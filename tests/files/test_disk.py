import os
import resource
import tempfile
from contextlib import contextmanager

import pytest

from codewave.errors import FileError
from codewave.files.disk import read_bytes, write_bytes


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("names", [["f"], ["f", "hard"]])
def test_a_failed_write_leaves_the_old_file_whole_and_nothing_else(project, monkeypatch, names):
    monkeypatch.setattr(tempfile, "tempdir", str(project))
    (project / "f").write_bytes(b"old")
    for name in names[1:]:
        os.link(project / "f", project / name)
    with pytest.raises(FileError, match="too large"), room_for(1000):
        write_bytes(project / "f", b"new" * 1000)
    assert {path.name: path.read_bytes() for path in project.iterdir()} == dict.fromkeys(names, b"old")


def test_a_write_moves_the_modification_time(project):
    (project / "f").touch()
    os.utime(project / "f", (1, 1))
    write_bytes(project / "f", b"new")
    assert (project / "f").stat().st_mtime > 1


def test_a_file_past_the_limit_is_not_loaded(project):
    (project / "f").touch()
    os.truncate(project / "f", 2 << 30)
    with pytest.raises(FileError, match="20 MB"):
        read_bytes(project / "f")
