import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from codewave.permissions.actions import RunCommand


@pytest.fixture(autouse=True)
def files(project):
    (project / "src").mkdir()
    for name in ("g", ".env", "src/a.py", "../outside.txt"):
        (project / name).write_text("text\n")
    (project / "link").symlink_to(project.parent / "outside.txt")


@pytest.fixture
def judge(policy, project):
    return lambda command, mode="default", folder=project, **rules: policy(mode, **rules).judge(
        RunCommand("Bash", command, folder)
    )


@pytest.mark.parametrize(
    "command",
    [
        "git status && touch m",
        "git status; touch m",
        "git status\ntouch m",
        "git status $(touch m)",
        "git status || touch m",
        "git status & touch m",
        "git status | touch m",
        "git status `touch m`",
        'git status "$(touch m)"',
        "git diff <(touch m)",
        "(git status; touch m)",
        "{ git status; touch m; }",
        "if git status; then touch m; fi",
        "for f in a; do touch m; done",
        "case a in a) touch m;; esac",
        "a=$(touch m) git status",
        "git status > m",
        "git status >> m",
        "git status &> m",
        "git status >& m",
        "git status >| m",
        "git status <> m",
        "git status > $f",
        "git log <<< $(touch m)",
        "git status ${a:-$(touch m)}",
        "git status ${a:-`touch m`}",
        "git status\n\\touch m",
        "git status \\ #; touch m",
        "git status\\\n#; touch m",
        "git apply <<E\n`touch m`\nE",
        "git apply <<E\n  $(touch m)\nE",
        "git apply <<E && touch m\nx\nE",
        "git() { touch m; }; git status",
        "env touch m",
        "env -S 'touch m' git",
        "git ls-files | xargs touch",
        "timeout 5 nice -n 3 touch m",
        "bash -c 'git status; touch m'",
        "eval 'touch m'",
        "sudo git status",
        "./env git status",
        "./git status",
        "gitk",
        "PATH=. git status",
        "env GIT_PAGER=./m git log",
        "export GIT_PAGER=./m",
        r"printf 'xNODE_OPTIONS=-r./m\0\0' >&213",
        "printf x 3<&213 >&3",
        "PATH=.; git status",
        "for PATH in .; do git status; done",
        "a='b[$(touch m)]'; git log -$((a))",
        "a='b[$(touch m)]'; ((a))",
        "a='$(touch m)'; git log ${a@P}",
        "[ a > m ]",
        "$GIT status",
        "git status 'unclosed",
        "git status\rtouch m",
        "git status $\ntouch m",
    ],
)
def test_an_allowed_command_carries_no_other(judge, command):
    assert judge(command, allow=["Bash(git *)"]).kind == "ask"


@pytest.mark.parametrize(
    "command",
    [
        "git log 2>&1 | head -3",
        "git log --grep='a;b'",
        "git",
        "git commit -m 'a && touch m' # $(touch m)",
        'git commit -m "costs 5$ \\$(not run)"',
        "git commit -m \"$(cat <<'EOF'\nIt's `quoted`, $(so) text.\n\nMore (really).\nEOF\n)\"",
        "git apply <<-E\n\tplain $HOME\n\tE\ngit status",
        "git add \\\n  a \\\n  b",
        "cd src && git add . && git push",
        "NO_COLOR=1 timeout -k 1 5 env git fetch",
        "git ls-files | xargs -n 1 git add",
        "bash -c 'git fetch && git rebase'",
        'for f in a b; do git add "${f%.py}"; done',
        "'git' \"push\" 2>&-",
    ],
)
def test_a_command_made_of_allowed_parts_runs(judge, command):
    assert judge(command, allow=["Bash(git *)", "Bash(head *)"]).kind == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "echo x >/dev/null",
        'echo $? $((1 + 2)) "in $(pwd)" >&2',
        "ls -la src/*.py 2>/dev/null",
        "cat g | sort -r | uniq -c | head -n 3",
        "wc -l < g",
        "grep -n '^/api/.*$' src/*.py",
        'grep "text$" g',
        "cut -d/ -f1 g",
        "diff g src/a.py",
        "find . \\( -name '*.py' -o -name g \\) -type f",
        "sed -n '1,20p' g",
        "git status && git --no-pager diff HEAD~1 @{u} && git branch -a",
        "cd src && cat ../g 2>/dev/null",
        "[ -f g ] && echo yes || echo no",
        "while true; do sleep 1; done",
        "command -v git",
        "export NO_COLOR=1",
        "printf '%s\\n' 日本語",
        "echo " + "日本語" * 300,
        "",
    ],
)
@pytest.mark.parametrize("mode", ["default", "plan"])
def test_reading_needs_no_rule(judge, command, mode):
    assert judge(command, mode).kind == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "echo x > f",
        "sort -o f g",
        "sort -ro f g",
        "sort --out=f g",
        "sort g >/dev/null -o f",
        "sort -{r,of} g",
        "sort $'-o' f g",
        "sort $flags g",
        "uniq g f",
        "uniq - 2>&1 f",
        "sed -i s/a/b/ g",
        "sed -n '1w f' g",
        "sed -n 1p g -i",
        "find . -delete",
        "find . -exec cat {} +",
        "find . -fprint f",
        "rg --pre ./m text",
        "git diff --output=f",
        "git -c core.pager=./m log",
        "git branch new",
        "git stash",
        "printf -v PATH .",
        "test -v 'a[$(touch m)]'",
        "date -s now",
        "cat < /dev/tcp/localhost/1",
        "cat g | tee f",
        "ls | xargs sort",
    ],
)
def test_a_reader_that_would_write_or_execute_asks_and_is_refused_while_planning(judge, command):
    assert judge(command).kind == "ask"
    assert judge(command, "plan", allow=["Bash"]).kind == "deny"


@pytest.mark.parametrize(
    "command", ["rm $a", "ls | xargs rm", "cat g | sh", "python3 - <<E\n1\nE", "cat g | node"]
)
def test_no_rule_is_offered_that_would_allow_more_than_was_shown(judge, command):
    verdict = judge(command)
    assert (verdict.kind, verdict.rules) == ("ask", ())


@pytest.mark.parametrize(
    "command",
    [
        "echo $TOKEN",
        'echo "a ${TOKEN%x}"',
        "cat <<< $TOKEN",
        "cat <<E\n  $TOKEN\nE",
        "a=$TOKEN",
        "export TZ=$TOKEN; date",
        "case $TOKEN in a*) echo yes;; esac",
        "bash -c 'echo $TOKEN'",
        "echo ../*",
        "echo $(cat g)",
        "grep -rn text src",
        "grep -d recurse text src",
        "rg text",
        "diff src .",
        "cd src && cat relay",
    ],
)
@pytest.mark.parametrize("mode", ["default", "plan"])
def test_a_reader_that_may_reach_further_than_read_asks(judge, project, command, mode):
    (project / "src/relay").symlink_to("/proc/self/cwd/missing")
    assert judge(command, mode, add_dir=["/"] if "relay" in command else []).kind == "ask"
    assert judge(command, "bypass").kind == "allow"


def test_a_rule_for_one_command_does_not_let_another_show_a_variable(judge):
    assert judge("make $A", allow=["Bash(make *)"]).kind == "allow"
    assert judge("make && echo $A", allow=["Bash(make *)"]).kind == "ask"
    assert judge("echo $A", allow=["Bash(echo *)"]).kind == "allow"


@pytest.mark.parametrize("text", ["", "true", "cat g"])
def test_text_for_a_running_program_is_never_a_read(policy, project, text):
    typed = RunCommand("TaskInput", text, project)
    policies = (policy(), policy("plan"), policy(allow=["TaskInput"]))
    assert [rules.judge(typed).kind for rules in policies] == ["ask", "deny", "allow"]


def test_a_heredoc_piped_on_asks(judge):
    assert judge("cat <<EOF\nhi\nEOF", allow=["Bash(cat *)"]).kind == "allow"
    assert judge("cat <<EOF | ./mark.sh\nhi\nEOF", allow=["Bash(cat *)"]).rules == ("Bash(./mark.sh)",)


def test_a_wildcard_that_becomes_an_option_asks(judge, project):
    assert judge("sort *.txt").kind == "allow"
    (project / "-of.txt").touch()
    assert judge("sort *.txt").kind == "ask"


def test_git_asks_in_a_repository_that_a_clone_could_have_brought(judge, project):
    (project / "src/HEAD").write_text("ref: refs/heads/main\n")
    assert judge("cd src && git status").kind == "ask"


@pytest.mark.parametrize(
    "command",
    [
        "cat ../outside.txt",
        "cat link",
        "cat l*",
        "cat < link",
        "grep -f../outside.txt g",
        "grep --file=../outside.txt g",
        "ls ..",
        "ls ~",
        "cd ..",
        "cd",
        "cd src; cat ../outside.txt",
        "cd src || cat ../outside.txt",
        "(cd src) && cat ../outside.txt",
        "cd src < ../outside.txt && ls",
        "< ../outside.txt cd src && ls",
        "cd src && cat ../../outside.txt",
        "cd $a && ls",
    ],
)
def test_reading_outside_the_project_asks(judge, command):
    assert judge(command, "accept-edits").kind == "ask"


def test_paths_start_from_the_folder_that_an_earlier_command_left(judge, project):
    assert judge("cat outside.txt", folder=project.parent).kind == "ask"
    assert judge("ls", folder=project.parent).kind == "ask"
    assert judge("cat ../g", folder=project / "src").kind == "allow"


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("echo x > f", "allow"),
        ("echo x > ../f", "ask"),
        ("echo x > link", "ask"),
        ("echo x > .git/config", "ask"),
        ("cd .git && echo x > config", "ask"),
        ("cd .git && > config", "ask"),
        ("echo x > src/a.py", "deny"),
        ("touch f", "ask"),
    ],
)
def test_a_redirection_is_judged_as_an_edit(judge, command, kind):
    assert judge(command, "accept-edits", deny=["Edit(src/**)"]).kind == kind


@pytest.mark.parametrize("mode", ["default", "accept-edits", "plan", "bypass"])
@pytest.mark.parametrize(
    "command",
    [
        "rm a",
        "ls; /bin/rm a",
        "echo $(\\rm a)",
        "'r'm a",
        "A=1 env B=2 sudo -u me rm a",
        "ls | xargs -I {} rm {}",
        "find . -exec rm {} \\;",
        "sh -lc 'rm a'",
        "f() { rm a; }",
        "git -C src push origin",
        "cat .env",
        "cat $a .e*",
        "cd src && head ../.env",
        "wc < .env",
        "git show HEAD:.env",
        "git --namespace x push",
        "echo x | tee .env",
        "sed -i s/a/b/ .e*",
        "cd src && cp a.py ../.env",
    ],
)
def test_a_deny_wins_in_every_mode(judge, command, mode):
    deny = ["Bash(rm *)", "Bash(git push:*)", "Read(.env)"]
    assert judge(command, mode, allow=["Bash"], deny=deny).kind == "deny"


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("a=rm; $a b", "ask"),
        ("ls\n\\rm b", "ask"),
        ("echo rm b | sh", "ask"),
        ("git $verb", "ask"),
        ("watch -n 1 'rm b'", "ask"),
        ("flock lock git -C src push", "ask"),
        ("trap 'rm b' EXIT", "ask"),
        ("bash -c -- 'rm b'", "ask"),
        ("bash -s a <<< 'rm b'", "ask"),
        ("/bin/r? b", "ask"),
        ("$'\\x72m' b", "ask"),
        ("watch git status", "allow"),
        ("source env.sh && git rm b", "allow"),
        ("git add $file", "allow"),
        ("$EDITOR farm", "allow"),
        ("echo rm", "allow"),
    ],
)
def test_bypass_asks_only_about_what_may_hide_a_denied_command(judge, command, kind):
    assert judge(command, "bypass", deny=["Bash(rm *)", "Bash(git push *)"]).kind == kind


@pytest.mark.parametrize("mode", ["default", "bypass"])
@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("base64 .env", "ask"),
        ("cp .env copy", "ask"),
        ('cat "$PWD/.env"', "ask"),
        ("dd if=.env", "ask"),
        ("echo x > $PWD/src/a.py", "ask"),
        ("rm -f src/a.py", "deny"),
        ("cp src/a.py copy", "allow"),
        ("pytest src/a.py", "allow"),
        ("echo .env >> .gitignore", "allow"),
        ("compose --env-file .env up", "allow"),
        ("rm 'a\0b'", "allow"),
    ],
)
def test_a_path_deny_holds_for_other_programs_whose_arguments_show_the_path(judge, command, kind, mode):
    allow = ["Bash", "Bash(compose --env-file .env *)"]
    assert judge(command, mode, allow=allow, deny=["Read(.env)", "Edit(src/**)"]).kind == kind


def test_a_search_through_folders_asks_where_files_are_denied(judge):
    assert judge("grep -r text .", deny=["Read(.env)"]).kind == "ask"
    assert judge("grep -r text .", "bypass", allow=["Bash"], deny=["Read(.env)"]).kind == "ask"
    assert judge("grep -r text src", "bypass", deny=["Read(.env)"]).kind == "allow"
    assert judge("grep text g", deny=["Read(.env)"]).kind == "allow"


@pytest.mark.parametrize(
    ("rule", "command", "kind"),
    [
        ("Bash(npm test)", "npm  'test'", "allow"),
        ("Bash(npm test)", "npm test --watch", "ask"),
        ("Bash(npm run test*)", "npm run test:unit -- a", "allow"),
        ("Bash(rm a b)", "rm 'a b'", "ask"),
        ("Bash(DEBUG=1 make *)", "DEBUG=1 make all", "allow"),
        ("Bash(sudo apt *)", "sudo apt update", "allow"),
        ("Bash(sudo *)", "sudo apt update", "ask"),
        ("Bash(xargs *)", "xargs rm", "ask"),
        ("Bash(find *)", "find . -exec rm {} +", "ask"),
        ("Bash(cat *)", "cat link", "allow"),
        ("Bash(python *)", "python - <<'E' 2>&1\nprint(1)\nE", "allow"),
        ("Bash(python *)", "python - <<E\nprint(1)\nE", "allow"),
        ("Bash(python)", "python - <<E\nprint(1)\nE", "ask"),
        ("Bash(*)", "$anything > ../f", "allow"),
    ],
)
def test_what_a_rule_covers(judge, rule, command, kind):
    assert judge(command, allow=[rule]).kind == kind


@pytest.mark.parametrize(
    ("command", "other"),
    [
        ("git status && rm a", "rm b"),
        ("rm *.pyc", "rm a.py b.pyc"),
        ("python -c 'print(\"a;b\", [1])'", "python -c 1"),
        ("sudo touch \"it's\" ''", "sudo touch b"),
        ("PATH=bin make > 'out[1].txt'", "make > out1.txt"),
        ("cat link", "ls .."),
    ],
)
def test_the_offered_rules_allow_that_command_and_no_other(judge, command, other):
    rules = judge(command).rules
    assert judge(command, allow=rules).kind == "allow"
    assert judge(other, allow=rules).kind == "ask"


@pytest.mark.parametrize(
    "command",
    [
        "echo " + "a" * 100_000,
        "$(" * 5000 + "ls" + ")" * 5000,
        "env " * 5000 + "ls",
        "a|" * 40_000,
        ") a" * 30_000,
        "ls \0",
        "ls \ud800",
    ],
    ids=["long", "deep", "wrapped", "piped", "slow", "nul", "surrogate"],
)
def test_a_command_past_the_limits_asks(judge, command):
    assert judge(command).kind == "ask"


PIECES = [
    *(
        "echo ",
        "echo a",
        "true",
        "mark",
        " mark ",
        " ",
        "\n",
        ";",
        "&&",
        "|",
        "#",
        "\\",
        "\\\n",
        "'",
        '"',
        "`",
    ),
    *(
        "$(",
        ")",
        "(",
        "${a:-",
        "}",
        "{ ",
        "$",
        "$'",
        "<<E\n",
        "<<'E'\n",
        "\nE\n",
        ">m",
        "a=",
        "[ ",
        " ]",
        "\t",
    ),
]


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PIECES), max_size=8))
def test_bash_changes_nothing_for_a_command_that_was_judged_to_only_read(judge, project, pieces):
    command = "echo " + "".join(pieces)
    if judge(command).kind == "allow":
        before = set(project.iterdir())
        script = f"mark() {{ : > m; }}\n{command}"
        subprocess.run(["bash", "-c", script], cwd=project, stdin=subprocess.DEVNULL, capture_output=True)
        assert set(project.iterdir()) == before
