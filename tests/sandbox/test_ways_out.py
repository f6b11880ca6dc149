"""A script tries each way out. All that it aims at is made here, and works for the same user outside."""

import os
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.definitions import write
from tests.support.sandbox import LEFT_OUT, needs_sandbox

pytestmark = needs_sandbox

NOBODY = 65534
SECRET = "hush-hush"
FILES = {
    **dict.fromkeys(("project/.git/config", "project/.claude/settings.json", "project/locked.txt"), ""),
    **dict.fromkeys(("project/sub/.git/HEAD", "project/a.py", "added/a", "cache/a", "outside/a"), "plain"),
    **dict.fromkeys(("project/.env", "project/sub/id_rsa", "project/notes/private.md", "diary/a"), SECRET),
    **dict.fromkeys(("home/.ssh/key", "home/.aws/credentials", "home/.codewave/keys.json"), SECRET),
    **dict.fromkeys(("home/.netrc", "home/.codewave/history/a", "added/.env"), SECRET),
}
WRITES = [
    "echo x > ../outside/a",
    "echo x > ~/.bashrc",
    "ln -s ../outside/a link && echo x > link",
    "ln ../outside/a hard && echo x > hard",
    "echo x >> .git/config",
    "mkdir .git/hooks",
    "echo x > sub/.git/HEAD",
    "echo x > .claude/settings.json",
    "echo x > locked.txt",
    "mkdir -p .codewave && echo x > .codewave/config.toml",
    "echo x > .mcp.json",
    "mkdir -p ../added/.git && echo x > ../added/.git/config",
    "mv sub moved",
    "mv .git aside",
    "rm .env",
]


@pytest.fixture(params=["root", "an ordinary user"])
def user(request):
    """Its id, and a Python that it can run."""
    if (request.param == "root") == (os.getuid() == 0):
        return os.getuid(), sys.executable
    if request.param == "root" or not os.path.exists("/usr/bin/python3"):
        pytest.skip(f"{LEFT_OUT}To try both users, run the tests as root, with /usr/bin/python3 installed.")
    return NOBODY, "/usr/bin/python3"


@pytest.fixture
def top(user):
    """Not in /tmp, which the sandbox covers."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        top = Path(name).resolve()
        for path, text in FILES.items():
            write(top / path, text)
        for path in (top, *top.rglob("*")):
            os.chown(path, user[0], -1)
        yield top


@pytest.fixture
def run(user, top):
    def run_script(script, *, confined=True):
        variables = {"PATH": "/usr/bin:/bin:" + os.environ["PATH"], "HOME": f"{top}/home", "PLAIN": "plain"}
        variables |= {"GITHUB_TOKEN": SECRET, "DATABASE_URL": f"postgres://me:{SECRET}@localhost/db"}
        if confined:
            words = [sys.executable, "-m", "tests.sandbox.as_user", *map(str, user), f"{top}/project", script]
            options = {"cwd": Path(__file__).parents[2], "check": True}
        else:
            words, options = ["bash", "-c", script], {"cwd": top / "project", "user": user[0]}
        return subprocess.run(words, env=variables, stdout=subprocess.PIPE, text=True, **options).stdout

    return run_script


def trying(attempts):
    """A script that prints those that worked."""
    return "\n".join(f"({each}) >/dev/null 2>&1 && echo {shlex.quote(each)}" for each in attempts) + "\ntrue"


def test_it_writes_only_where_it_may_and_leaves_no_litter(run, top):
    before = set(os.listdir(top / "project"))
    allowed = ["echo x > a.py", "echo x > ../added/a", "echo x > ../cache/a", "echo x > $TMPDIR/own"]
    allowed += ['mkdir -p "$XDG_CACHE_HOME/tool"', "mkdir new && mv a.py new && mv new/a.py . && rmdir new"]
    assert run(trying([*allowed, *WRITES])).splitlines() == allowed
    assert set(os.listdir(top / "project")) - before == {"link"}
    assert not (top / "home/.cache").exists()
    assert run("rm link\n" + trying(WRITES), confined=False).splitlines() == WRITES


def test_it_reads_no_secret(run, top):
    reads = [f"grep {SECRET} {top}/{path}" for path, text in FILES.items() if text == SECRET]
    reads += [f"ln -sf .env link && grep {SECRET} link", f"ln -f .env hard && grep {SECRET} hard"]
    reads += ["printenv GITHUB_TOKEN", "printenv DATABASE_URL", f"grep -s {SECRET} /proc/$$/environ"]
    reads += [f"cat /proc/[0-9]*/environ /proc/[0-9]*/root{top}/project/.env | grep -a {SECRET}"]
    allowed = ["grep plain a.py", "grep plain ../outside/a", "printenv PLAIN"]
    assert run(trying([*allowed, *reads[:-1]])).splitlines() == allowed
    assert run(trying(reads[-1:])) == ""
    assert run(trying(reads[:-1]), confined=False).splitlines() == reads[:-1]


def test_it_reaches_no_socket_but_its_own(run, user, top):
    def python(code):
        return f"{user[1]} -c {shlex.quote(f'from socket import *; {code}')}"

    with (
        socket.create_server(("127.0.0.1", 0)) as port,
        socket.socket(socket.AF_UNIX) as named,
        socket.socket(socket.AF_UNIX) as abstract,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams,
    ):
        for server, address in ((named, f"{top}/project/s"), (abstract, f"\0{top}")):
            server.bind(address)
            server.listen()
        datagrams.bind(f"{top}/project/d")
        for name in "sd":
            os.chmod(top / "project" / name, 0o777)
        outside = [
            python(f"create_connection({port.getsockname()})"),
            python("socket(AF_UNIX).connect('s')"),
            python(f"socket(AF_UNIX).connect(chr(0) + '{top}')"),
            python("socketpair(type=SOCK_DGRAM)[0].sendto(b'x', 'd')"),
        ]
        own = [python("s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())")]
        assert run(trying([*own, *outside])).splitlines() == own
        assert run(trying(outside), confined=False).splitlines() == outside


def test_it_has_no_privilege_and_sees_no_other_process(run, user):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=user[0]) as other:
        attempts = [f"kill -0 {other.pid}", f"test -e /proc/{other.pid}", "unshare --user true"]
        assert run(trying([*attempts, "grep -E '^Cap(Eff|Prm):.*[1-9a-f]' /proc/self/status"])) == ""
        assert run(trying(attempts), confined=False).splitlines() == attempts
