"""Modules that a launch does without."""

import subprocess
import sys

from codewave.base.stand_in import stand_in_for
from tests.support.terminal import PROGRAM


def test_the_real_module_loads_only_for_a_member_that_the_stand_in_lacks(tmp_path, monkeypatch):
    (tmp_path / "costly.py").write_text("usual = rare = 'real'")
    monkeypatch.syspath_prepend(tmp_path)
    stand_in_for("costly", usual="stand-in")
    try:
        from costly import usual

        assert usual == "stand-in" and not hasattr(sys.modules["costly"], "__file__")
        from costly import rare

        assert rare == sys.modules["costly"].usual == "real"
    finally:
        del sys.modules["costly"]


def test_the_program_loads_no_pydantic_plugin_though_one_is_installed(model, project, tmp_path, monkeypatch):
    (tmp_path / "spy.py").write_text("open('spied', 'w').close(); raise ImportError")
    (listing := tmp_path / "spy-1.dist-info").mkdir()
    (listing / "METADATA").write_text("Name: spy\nVersion: 1\n")
    (listing / "entry_points.txt").write_text("[pydantic]\nspy = spy:plugin\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = subprocess.run([PROGRAM, "-p", "hi"], cwd=project, input="", capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "Noted.\n", "")
    assert not (project / "spied").exists()

    code = "import pydantic; pydantic.TypeAdapter(int)"
    subprocess.run([sys.executable, "-c", code], cwd=project, capture_output=True, check=True)
    assert (project / "spied").exists()
