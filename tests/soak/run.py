"""One long sitting, sittings that end in `kill -9`, work side by side, then the closing checks."""

import asyncio
import contextlib
import os
import signal
import subprocess
import time

import psutil

from tests.benchmarks.stage import NO_COMPACTION, log_of, task_records
from tests.soak import checks
from tests.soak.model import ASKS, SoakModel
from tests.soak.person import Person
from tests.soak.side_by_side import SideBySide
from tests.support.terminal import PROGRAM
from tests.support.waiting import PATIENCE

# A compaction would hide notices from the checks.
_SETTINGS = f"""{NO_COMPACTION}
ask = ["Bash({ASKS} *)"]
retry = {{ limit = 2, first_delay = 0.05 }}
[tasks]
timeout = 1
log_limit_mb = 0.5
"""

_SHARE_KILLED_AT_START = 0.15
_SHARE_WITH_HOSTS = 0.5
_START_SECONDS = 1.5
_LONGEST_LIFE_SECONDS = 3


class Soak:
    def __init__(self, stage, seed):
        self.faults = []
        self._stage = stage
        self._model = stage.model.policy = SoakModel(stage.model, seed)
        self._person = Person(stage, self._model, seed)

    def run(self, minutes, kills, rounds):
        side_by_side = SideBySide(self._stage, self._model, self._person)
        try:
            self._stage.configure(f'{_SETTINGS}on_exit = "stop"')
            self._sit(minutes)
            self._kill_and_resume(kills)
            self._found(checks.strays(lambda: checks.our_processes(self._stage)))
            self._stage.configure(_SETTINGS)
            self._found(side_by_side.run(rounds))
        except AssertionError as error:
            self._found([str(error)])
        except subprocess.TimeoutExpired as error:
            self._found([f"it hung: {error}\n{error.__context__ or ''}"])
        finally:
            self._found(checks.strays(lambda: checks.our_processes(self._stage)))
        asyncio.run(self._check_sessions())
        self._found(
            checks.lost_prompts(self._stage, (n for n in self._model.asked if n <= self._person.prompts))
        )
        self._found(checks.approvals(self._stage.project, side_by_side.allowed))
        self._found(checks.host_errors(self._stage.home))
        self._found(f"the model server refused a request: {why}" for why in self._stage.model.faults)
        sessions = self._stage.sessions()
        notices = sum(entry["kind"] == "notice" for session in sessions for entry in log_of(session))
        print(
            f"{self._person.prompts} prompts, {len(sessions)} sessions, {notices} notices, "
            f"{len(side_by_side.allowed)} approvals, {kills + side_by_side.kills} kills"
        )

    def _found(self, faults):
        for fault in faults:
            print(f"FAULT: {fault}", flush=True)
            self.faults.append(fault)

    def _sit(self, minutes):
        """The first round loads all that the app imports on first use, so creep counts from its end.

        A second screen stays on the first conversation, so that one host lasts long enough to creep.
        """
        deadline = time.monotonic() + minutes * 60
        with contextlib.ExitStack() as stack:
            self._person.greet(terminal := stack.enter_context(self._stage.launch()))
            (first,), (host,) = self._stage.live(), self._stage.hosts()
            onlooker = stack.enter_context(self._stage.launch("--resume", first))
            onlooker.sees("please greet")
            rests = [self._round(terminal, first, host)]
            while len(rests) < 2 or time.monotonic() < deadline:
                onlooker.forget()
                rests.append(self._round(terminal, first, host))
                if len(rests) % 10 == 0:
                    _show(rests)
            _show(rests)
            self._found(checks.creep(rests[0], rests[-1]))
            assert onlooker.process.poll() is None, f"the second screen ended by itself\n{onlooker.text}"

    def _round(self, terminal, first, host):
        terminal.forget()
        self._person.play(terminal)
        self._person.greet(terminal)
        self._person.command(terminal, f"/resume {first}")
        self._person.greet(terminal)
        terminal.until(self._stop_tasks, "the end of all tasks")
        terminal.until(lambda: self._stage.hosts() == [host], "the exit of the hosts that were left")
        return checks.Rest.of(terminal.app, host)

    def _stop_tasks(self):
        """As from another terminal. Gives whether none was running."""
        records = [record for session in self._stage.sessions() for record in task_records(session)]
        running = [record for record in records if record["task"]["status"] == "running"]
        stops = [
            subprocess.Popen(
                [PROGRAM, "tasks", "stop", record["task"]["id"]],
                cwd=self._stage.project,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            for record in running
            if record["owner"] == "main" and record["background"] and not record["task"]["keep"]
        ]
        for stop in stops:
            stop.wait(PATIENCE)
        return not running

    def _kill_and_resume(self, kills):
        chance, doomed = self._person.chance, []
        for count in range(1, kills + 1):
            with self._stage.launch("--continue") as terminal:
                if chance.random() < _SHARE_KILLED_AT_START:
                    time.sleep(chance.uniform(0, _START_SECONDS))
                else:
                    self._person.greet(terminal)
                    self._found(checks.strays(doomed.copy))
                    self._person.play(terminal, seconds=chance.uniform(0, _LONGEST_LIFE_SECONDS))
                for host in self._stage.hosts() if chance.random() < _SHARE_WITH_HOSTS else ():
                    with contextlib.suppress(psutil.NoSuchProcess):
                        host.kill()
                terminal.signal(signal.SIGKILL)
                assert terminal.exit_code() == -signal.SIGKILL, f"the app ended by itself\n{terminal.text}"
            # The next sitting starts at once, while the keepers are still stopping these.
            doomed = checks.endless_commands(checks.our_processes(self._stage))
            _reap_orphans()
            if count % 20 == 0:
                print(f"{count} kills", flush=True)

    async def _check_sessions(self):
        self._found([fault async for fault in checks.sessions_and_notices(self._stage)])


def _show(rests):
    first, last = rests[0], rests[-1]
    print(
        f"{len(rests)} rounds: memory {first.memory / 1e6:.0f} to {last.memory / 1e6:.0f} MB, "
        f"descriptors {first.descriptors} to {last.descriptors}, {last.stored / 1e6:.1f} MB in open sessions",
        flush=True,
    )


def _reap_orphans():
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
