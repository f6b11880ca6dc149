import pytest

from codewave.protocol.tasks import TaskOutput
from codewave.records import WorkflowStep
from codewave.tui.tasks.log_view import LogView
from tests.support.waiting import until
from tests.tui.tasks.stage import MemorySource, Stage, sees, task, type_ahead

SMALL, LARGE = (80, 24), (250, 70)

TEST_ERRORS = "warning: the cache folder is not writable\n"
TEST_LOG = (
    "collected 214 items\n\n"
    + "".join(f"tests/test_{name}.py \x1b[32m{'.' * 24}\x1b[0m\n" for name in ("auth", "cart", "orders"))
    + "tests/test_prices.py \x1b[32m.......\x1b[31mF\x1b[32m....\x1b[0m\n"
    + TEST_ERRORS
    + "\n    def test_discount_rounds_down():\n>       assert total(cart, discount=0.15) == 1699\n"
    + "\x1b[1;31mE       assert 1700 == 1699\x1b[0m\n\ntests/test_prices.py:48: AssertionError\n"
    + "\x1b[31m1 failed\x1b[0m, \x1b[32m213 passed\x1b[0m in 41.20s\n"
)
SUBAGENT_LOG = (
    "I will look for every place that rounds a price.\n"
    "→ Grep round\\(\n→ Read shop/prices.py\n→ Read shop/cart.py\n"
    "Two places round: shop/prices.py:31 rounds each line, and shop/cart.py:88 rounds the sum again, "
    "so a discount can gain a cent. I will check which one the invoices use.\n→ Grep total\\(\n"
)
SERVER_LOG = "\x1b[32mready\x1b[0m in 412 ms\n\n  Local: \x1b[36mhttp://localhost:5173/\x1b[0m\n\nGET / 200\n"


@pytest.fixture
def source(clock):
    def step(id, status, ago=None, lasted=None, **fields):
        start = ago and clock.now - ago * 1000
        return WorkflowStep(
            id=id, status=status, start_time=start, end_time=lasted and start + lasted * 1000, **fields
        )

    steps = (
        step("build", "completed", 95, 31, run="make build"),
        step("lint", "failed", 95, 4, run="make lint", exit_code=2),
        step("test", "running", 64, run="make test", needs=("build",)),
        step("docs", "skipped", run="make docs", needs=("lint",)),
        step("notes", "pending", prompt="Draft the release notes", needs=("build", "test")),
    )
    server = {
        "service": True,
        "keep": True,
        "ports": (5173,),
        "cpu_percent": 3.2,
        "memory_bytes": 182_000_000,
    }
    tests = {"description": "Run the tests", "command": "pytest -q", "exit_code": 1}
    return MemorySource(
        task("b07c1e", 90_000, 312, status="completed", command="docker build -t shop .", exit_code=0),
        task("b1f9a2", 4500, description="Dev server", command="npm run dev", **server),
        task("b24d70", 900, 41, status="failed", **tests),
        task("b3e815", 600, 75, status="killed", command="tail -f [/x] [b.log", stopped_by="user"),
        task("w4a6c3", 95, type="workflow", description="Release checks", steps=steps),
        task("b5b2d9", 40, command="npm init", interactive=True, waiting_for="input"),
        task("a6c048", 12, type="subagent", description="Find where prices are rounded"),
        b1f9a2=SERVER_LOG,
        b24d70=TaskOutput(TEST_LOG, stderr=TEST_ERRORS),
        w4a6c3="build: started\nlint: started\nlint: failed\nbuild: completed\ntest: started\n",
        b5b2d9="This utility walks you through creating a package.json file.\r\n\r\npackage name: (shop) ",
        a6c048=SUBAGENT_LOG,
    )


@pytest.fixture
def looks_right(snap_compare, source, home):
    def compare(*texts, keys=(), size=SMALL, source=source, **options):
        async def prepare(pilot):
            await sees(pilot.app, "Esc", "running of" if source.tasks else "")
            type_ahead(pilot.app, *keys)
            await sees(pilot.app, *texts)
            await pilot.pause()
            await until(lambda: not any(isinstance(worker.node, LogView) for worker in pilot.app.workers))

        return snap_compare(Stage(source, home, **options), terminal_size=size, run_before=prepare)

    return compare


@pytest.mark.parametrize("theme", ["dark", "light", "high-contrast"])
def test_tasks_list(looks_right, theme):
    assert looks_right("Dev server", theme=theme)


def test_tasks_list_large(looks_right):
    assert looks_right("182 MB", size=LARGE)


def test_tasks_empty(looks_right):
    note = "/bashes is deprecated. Use /tasks."
    assert looks_right("No background tasks", source=MemorySource(), note=note)


def test_tasks_filter(looks_right):
    assert looks_right("› b5b2d9", "Filter   npm", keys="/npm")


@pytest.mark.parametrize("size", [SMALL, LARGE], ids=["small", "large"])
def test_tasks_detail(looks_right, size):
    assert looks_right("213 passed", "not writable", "Pick a", open_id="b24d70", size=size)


def test_tasks_search(looks_right, source, project, monkeypatch):
    monkeypatch.chdir(project)
    (project / "b24d70.log").write_text(TEST_LOG)
    source.change("b24d70", output_path="b24d70.log")
    assert looks_right("3 matching lines", "1699", "Pick a", keys=[*"/assert", "enter"], open_id="b24d70")


def test_tasks_subagent(looks_right):
    assert looks_right("invoices", "following", "Pick a", open_id="a6c048")


def test_tasks_workflow(looks_right):
    assert looks_right("test: started", "following", open_id="w4a6c3")


def test_tasks_service(looks_right):
    assert looks_right("GET / 200", "following", open_id="b1f9a2")


def test_tasks_waiting_for_input(looks_right):
    assert looks_right("package name", "Stop typing", "following", keys="i", open_id="b5b2d9")


@pytest.fixture
def on_machines(clock):
    def there(id, ago, command, machine, state, note):
        return task(id, ago, command=command, machine=machine, machine_state=state, machine_note=note)

    away = (
        "The stop is pending, and is delivered once the machine answers. Cannot reach box: Permission "
        "denied (password). If it needs a password, a code or a new host key, log in once with: "
        "ssh -fNM -S /tmp/codewave-1000/login-5d41402abc4b2a76 -o ControlPersist=12h box"
    )
    return MemorySource(
        there("b1a7f0", 5400, "make test", "box", "unreachable", away),
        there("b2c913", 3000, "python train.py --lr 0.1", "gpu", None, "Slurm job 4107."),
        there("b3d5e8", 900, "python train.py --lr 1", "gpu", "stopping", "The stop was delivered."),
        there("b4e260", 60, "python evaluate.py", "gpu", "pending", "Slurm job 4112 waits: Resources."),
        b1a7f0="collected 214 items\n",
    )


def test_tasks_on_machines(looks_right, on_machines):
    assert looks_right("waits: Resources", "unreachable", "stopping", source=on_machines)


def test_tasks_on_machines_detail(looks_right, on_machines):
    assert looks_right("ssh -fNM", "214 items", "following", open_id="b1a7f0", source=on_machines)
