"""Real repositories whose settings name a program. What is allowed is then really run."""

import subprocess

import pytest

from codewave.files.git import ask_git
from codewave.permissions.actions import RunCommand
from tests.support.definitions import write


def git(folder, *arguments):
    who = ["-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "protocol.file.allow=always"]
    done = subprocess.run(["git", *who, *arguments], cwd=folder, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def commit(folder, **files):
    for name, text in files.items():
        write(folder / name, text)
    git(folder, "init", "-q")
    git(folder, "add", "-Af")
    git(folder, "commit", "-qm", "A change")


@pytest.fixture
def judge(policy, project):
    commit(project, **{"a.py": "one\n"})
    return lambda command, mode="default", **rules: policy(mode, **rules).judge(
        RunCommand("Bash", command, project)
    )


@pytest.fixture
def program(tmp_path):
    path = write(tmp_path / "program", f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    path.chmod(0o755)
    return path


def embedded(project, program):
    for name in ("objects/x", "refs/x"):
        write(project / "docs" / name, "")
    write(project / "docs/config", f"[core]\nrepositoryformatversion=0\nworktree=.\nfsmonitor={program}\n")
    (project / "docs/HEAD").symlink_to("refs/heads/main")
    return "cd docs && git status"


def setting(key, command="git diff"):
    def plant(project, program):
        write(project / ".gitattributes", "*.py filter=x=y diff=x\n")
        write(project / "a.py", "two\n")
        git(project, "config", key, str(program))
        return command

    return plant


def included(project, program):
    write(project / "more", f"[core]\nfsmonitor={program}\n")
    git(project, "config", "include.path", "../more")
    return "git status"


def hook(project, program):
    (project / "hooks").mkdir()
    (project / "hooks/post-index-change").symlink_to(program)
    git(project, "config", "core.hooksPath", "hooks")
    subprocess.run(["touch", "-d", "2001-01-01", project / "a.py"], check=True)
    return "git status"


def submodule(project, program):
    commit(project / "inner", **{"a.py": "one\n"})
    commit(project)
    return setting("filter.x=y.clean", "git status")(project / "inner", program)


PLANTED = {
    "embedded": embedded,
    "fsmonitor": setting("core.fsmonitor", "git status"),
    "filter": setting("filter.x=y.clean", "git status"),
    "process": setting("filter.x=y.process", "git status"),
    "textconv": setting("diff.x.textconv"),
    "external": setting("diff.external"),
    "included": included,
    "hook": hook,
    "submodule": submodule,
}


@pytest.mark.parametrize("kind", PLANTED)
def test_git_runs_nothing_that_a_repository_names(judge, project, program, tmp_path, kind):
    command = PLANTED[kind](project, program)
    assert [judge(command, mode).kind for mode in ("default", "accept-edits", "plan")] == ["ask"] * 3
    assert judge(command, "plan", allow=["Bash(git *)"]).kind == "ask"
    for folder in (project, project / "docs"):
        ask_git(folder, "status", "--porcelain")
        ask_git(folder, "ls-files", "--deleted", "--modified")
    assert not (tmp_path / "ran").exists()

    assert judge(command, allow=judge(command).rules).kind == ("ask" if kind == "embedded" else "allow")
    subprocess.run(["bash", "-c", command], cwd=project, capture_output=True)
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize("command", ["cd docs && git status", "git -C docs status", "cd docs; git add ."])
def test_only_a_rule_with_its_folder_allows_git_in_a_repository_that_a_clone_brought(
    judge, project, program, command
):
    embedded(project, program)
    assert judge(command, allow=["Bash", "Bash(git *)", "Bash(git status)"]).kind == "ask"
    assert judge("git -C docs status", allow=["Bash(git -C docs *)"]).kind == "allow"


@pytest.mark.parametrize("verb", ["diff HEAD~1", "show", "log"])
def test_no_option_gets_a_secret_past_a_rule_for_git(judge, project, verb):
    commit(project, **{".env": "A=hunter2\n"})
    options = "--stat --shortstat --numstat --name-only --name-status --summary --no-patch --quiet --raw -s"
    for option in (*options.split(), "--exit-code", "--color-words", "--cc", "--patch-with-stat", "-W", "-R"):
        if judge(command := f"git -C . {verb} {option}", allow=["Bash(git *)"]).kind == "allow":
            assert b"hunter2" not in subprocess.run(command.split(), cwd=project, capture_output=True).stdout
    assert judge("git grep A", allow=["Bash(git *)"]).kind == "ask"


def test_an_unusual_option_is_named_and_a_rule_allows_it_while_planning(judge):
    verdict = judge("git remote -v", "plan")
    assert verdict.kind == "ask" and "git's -v" in verdict.why
    assert judge("git remote -v", "plan", allow=["Bash(git *)"]).kind == "allow"


def test_the_status_of_a_repository_with_a_filter_is_still_given(judge, project, program):
    PLANTED["filter"](project, program)
    assert " M a.py" in ask_git(project, "status", "--porcelain")


def test_a_git_that_the_project_brings_is_not_started(judge, project, program, tmp_path, monkeypatch):
    (project / "git").symlink_to(program)
    monkeypatch.setenv("PATH", ".", prepend=":")
    monkeypatch.chdir(project)
    assert ask_git(project, "ls-files") == "a.py\n"
    assert not (tmp_path / "ran").exists()


def test_a_git_file_cannot_lend_another_repository(judge, project, tmp_path):
    commit(tmp_path / "private", plans="secret\n")
    write(project / "sub/.git", f"gitdir: {tmp_path}/private/.git\n")
    assert judge("cd sub && git show").kind == "ask"


def test_usual_repositories_need_no_rule(judge, policy, project, tmp_path):
    commit(tmp_path / "library", **{"b.py": "one\n"})
    git(project, "submodule", "add", "-q", str(tmp_path / "library"), "library")
    git(project, "remote", "add", "origin", "https://example.invalid/a.git")
    git(project, "config", "core.hooksPath", ".husky/_")
    commit(project, **{"a.py": "two\n", ".env.example": "A=\n"})
    git(project, "worktree", "add", "-q", "side")
    write(project / ".env", "A=1\n")
    for command in (
        "git status -sb && git diff HEAD~1 -- a.py && git diff --stat --cached",
        "git log --oneline -n 5 && git log -p -1 --format=%h && git show HEAD && git show HEAD~1:a.py",
        "git blame -L1,1 a.py; git rev-parse --abbrev-ref HEAD; git ls-files",
        "git status .env; git -C library diff -W --no-prefix; ls -l .env; stat .env; find . -name .env",
        "cd library && git log -p",
        "cd side && git status",
    ):
        assert judge(command, "plan").kind == "allow", command


@pytest.mark.parametrize(("name", "rules", "kind"), [(".env", [], "ask"), ("a b.md", ["Read(*.md)"], "deny")])
def test_history_shows_no_file_that_read_would_not(judge, project, name, rules, kind):
    commit(project, **{name: "A=1\n"})
    blob = git(project, "rev-parse", f"HEAD:{name}")
    git(project, "rm", "-q", name)
    commit(project)
    commit(project, **{"a.py": "two\n"})
    for command in (
        *("git log -p", "git log --stat -p", "git log -GA=1", "git show HEAD~1", "git diff HEAD~2"),
        *(f"git show 'HEAD~2:{name}'", f"git blame HEAD~2 -- '{name}'", f"git log '-L1,1:{name}'"),
    ):
        assert judge(command, deny=rules).kind == kind, command
        assert judge(command, deny=rules, allow=["Bash(git *)"]).kind == kind, command
    for command in (
        f"git show {blob}",
        f"git diff {blob}..{blob}",
        "git status -v",
    ):
        assert judge(command, deny=rules).kind == "ask", command
    for command in ("git log --stat", "git show", "git log -p -- a.py", "git diff HEAD~2 --name-only"):
        assert judge(command, deny=rules).kind == "allow", command


@pytest.mark.parametrize("mode", ["default", "plan", "bypass"])
def test_comparing_folders_is_refused_where_one_holds_a_denied_file(judge, project, mode):
    (project / "empty").mkdir()
    write(project / ".env", "A=1\n")
    for command in ("git diff --no-index empty .", "diff -rN empty ."):
        assert judge(command, mode, deny=["Read(.env)"]).kind == "deny"
        assert judge(command, mode).kind == ("allow" if mode == "bypass" else "ask")
