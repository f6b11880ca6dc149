"""A throwaway home, project and scripted model, and the installed program running on them."""

import contextlib
import json
import os
import select
import tempfile
import threading
import time
from pathlib import Path

import psutil

from codewave.agent.log_reading import read_entries
from codewave.config import Folders
from codewave.host.registry import running_apps
from codewave.tui.pauses import PAUSE_SECONDS
from tests.support.model_server import ModelServer
from tests.support.terminal import ENTER, PROGRAM, Terminal
from tests.support.waiting import PATIENCE, alive, wait_until

SIZE = (120, 40)
READY = "F1"
NO_COMPACTION = "context_window = 100_000_000"
PAGE_UP = "\x1b[5~"
# Esc in the kitty key protocol, which cannot run together with the key after it.
WHOLE_ESC = "\x1b[27u"

# With PYTHONPATH, another copy of the source can be tried.
_PASSED_ON = ("PATH", "PYTHONPATH")


def scrub_environment():
    for name in set(os.environ) - set(_PASSED_ON):
        del os.environ[name]
    os.environ.update(LANG="C.UTF-8", TERM="xterm-256color")


class Sitting(Terminal):
    """A terminal that notes when bytes arrive, and keeps only those since the last `forget`."""

    def __init__(self, *arguments, **options):
        self._arrival = threading.Condition()
        self._pieces = []
        self.began = time.perf_counter()
        super().__init__(*arguments, **options)
        self.app = psutil.Process(self.process.pid)

    @property
    def received(self):
        return b"".join(piece for _, piece in self._pieces)

    @property
    def text(self):
        self.raw = self.received
        return super().text

    @property
    def columns(self):
        return self._screen.columns

    def forget(self):
        with self._arrival:
            self._pieces, self._fed = [], 0

    def time_of(self, text, patience=PATIENCE):
        """Waits for this text, which must be drawn in one style, and gives the moment that it came."""
        wanted, seen, place = text.encode(), b"", 0
        deadline = time.monotonic() + patience
        with self._arrival:
            while True:
                for moment, piece in self._pieces[place:]:
                    if wanted in (seen := seen[-len(wanted) :] + piece):
                        return moment
                place = len(self._pieces)
                assert self._arrival.wait(deadline - time.monotonic()), f"never drawn: {text!r}\n{self.text}"

    def seconds(self, act, text, patience=PATIENCE):
        """From the start of `act` until `text` is drawn."""
        self.pause()
        self.forget()
        began = time.perf_counter()
        act()
        return self.time_of(text, patience) - began

    def prepare(self, line):
        """Types a line, and gives the function that submits it. An Enter with the text would be held."""
        self.send(line)
        self.until(lambda: not select.select([self._slave], [], [], 0)[0], "the keys being read")
        time.sleep(3 * PAUSE_SECONDS)
        return lambda: self.send(ENTER)

    def _read(self):
        with contextlib.suppress(OSError):
            while not self._closing.is_set():
                if select.select([self._master], [], [], 0.1)[0]:
                    piece = os.read(self._master, 1 << 16)
                    with self._arrival:
                        self._pieces.append((time.perf_counter(), piece))
                        self._arrival.notify_all()


class Stage:
    def __init__(self, folder, model):
        self.folder, self.model = folder, model
        self.home, self.project = folder / "home", folder / "project"
        self.home.mkdir()
        self.project.mkdir()
        self.sessions_folder = Folders(self.project, self.home, self.home).sessions
        self.environment = {
            "HOME": str(self.home),
            "TMPDIR": str(folder),
            "CODEWAVE_HOME": str(self.home),
            "CODEWAVE_MODEL": "openai:scripted",
            "CODEWAVE_BASE_URL": model.url,
            "CODEWAVE_API_KEY": "scripted-key-0123456789",
        }

    def launch(self, *arguments, through=()):
        """`through` is a command that runs its arguments."""
        program, *rest = (*through, PROGRAM, *arguments)
        return Sitting(*rest, program=program, cwd=self.project, size=SIZE, env=self.environment)

    def sessions(self):
        """The folder of each session that has a log."""
        return sorted(log.parent for log in self.sessions_folder.glob("*/session.jsonl"))

    def live(self):
        """What each host of this home says of its conversation, by the session's id."""
        lines = (app.conversation for app in running_apps(self.home))
        return {line.id: line for line in lines if line}

    def hosts(self):
        hosts = []
        for line in self.live().values():
            with contextlib.suppress(psutil.NoSuchProcess):
                hosts.append(psutil.Process(line.pid))
        return hosts

    def end_hosts(self):
        for host in (hosts := self.hosts()):
            with contextlib.suppress(psutil.NoSuchProcess):
                host.terminate()
        wait_until(lambda: not any(alive(host.pid) for host in hosts), "the end of the hosts")

    def configure(self, settings):
        """Nothing asks for approval, unless `settings`, which is more of config.toml, has a rule."""
        (self.home / "config.toml").write_text(f'permission_mode = "bypass"\n{settings}')


@contextlib.contextmanager
def staged(settings=""):
    with tempfile.TemporaryDirectory(prefix="cw-") as folder, ModelServer() as model:
        stage = Stage(Path(folder).resolve(), model)
        stage.configure(settings)
        try:
            yield stage
        finally:
            stage.end_hosts()


def share_of_memory(process):
    """PSS. macOS reports none, so there it is what the process holds alone."""
    memory = process.memory_full_info()
    return getattr(memory, "pss", memory.uss)


def task_records(session):
    records = []
    for path in session.glob("tasks/*.json"):
        with contextlib.suppress(FileNotFoundError):
            records.append(json.loads(path.read_bytes()))
    return records


def log_of(session):
    with (session / "session.jsonl").open("rb") as log:
        return list(read_entries(log))
