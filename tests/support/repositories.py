"""Real git repositories."""

import subprocess

from tests.support.definitions import write


def git(folder, *arguments):
    argv = ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost", *arguments]
    return subprocess.run(argv, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder, name, content):
    write(folder / name, content)
    git(folder, "add", "--all")
    git(folder, "commit", "-q", "-m", f"Change {name}")


def branches(folder):
    return git(folder, "branch", "--format=%(refname:short)").split()


def everything(folder):
    """Its commit, its index and its files."""
    files = {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and ".git" not in p.parts}
    return git(folder, "rev-parse", "HEAD"), git(folder, "ls-files", "--stage"), files
