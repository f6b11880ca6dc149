"""The package as people install it, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.support.terminal import ENTER, Terminal

ROOT = Path(__file__).parents[2]


def test_installed_from_a_git_url_it_runs_with_its_themes(tmp_path, project):
    repository, environment = tmp_path / "repository", tmp_path / "environment"
    for folder in ("codewave", "themes"):
        shutil.copytree(ROOT / folder, repository / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, repository)
    for git in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-mAll"],
    ):
        subprocess.run(["git", *git], cwd=repository, check=True, capture_output=True)

    # pip builds the wheel and installs it. The libraries are borrowed, so that no network is needed.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    python = environment / "bin" / "python"
    libraries = sysconfig.get_path("purelib")
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(libraries)
    install = ["install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    subprocess.run([python, "-m", "pip", *install, f"git+{repository.as_uri()}"], check=True)
    shutil.rmtree(repository)
    where = subprocess.check_output([python, "-c", "import codewave; print(codewave.__file__)"], cwd=project)
    assert os.fsdecode(where).startswith(str(environment))

    with Terminal(cwd=project, program=str(environment / "bin" / "codewave")) as terminal:
        terminal.send("!echo $((6 * 7))" + ENTER)
        terminal.sees("42")
        terminal.send("/theme" + ENTER)
        terminal.sees("dark", "light", "high-contrast")


def test_help_and_a_keeper_import_nothing_heavy():
    for module in ("codewave.cli.main", "codewave.tasks.keeper.server"):
        program = f"import sys, {module}; print(*sys.modules)"
        loaded = subprocess.check_output([sys.executable, "-S", "-c", program], cwd=ROOT, text=True).split()
        assert not {"asyncio", "pydantic", "textual"} & set(loaded)


def test_opening_a_workspace_loads_no_sdk_and_no_screen():
    program = "import sys, codewave.headless.run; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = {"textual", "openai", "anthropic", "mcp", "acp", "genai_prices", "tree_sitter", "psutil", "yaml"}
    assert not heavy & set(loaded)
