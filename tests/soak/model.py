"""The model's side of the soak. A prompt `please KIND N` gets the answer of that kind."""

import collections
import random
import re
import threading
import time

from tests.support.model_server import call, calls, fail, say

# A command that only a stop can end, so that a stray one is still there when the checks run.
ENDLESS = ["sleep", "86400"]
_ENDLESS = " ".join(ENDLESS)
# The one command that needs approval. Each run of it leaves a file of its own.
ASKS, RAN = "mktemp", "approved-"
_PROMPT = re.compile(r"please (\w+) (\d+)")
_PROSE = "## Plan 计划\n\nThe **task** runs in a `shell`.\n\n- one\n- two\n\n```python\nx = f(1)\n```\n\n"


class _Delay:
    """A gate that opens by itself."""

    def __init__(self, seconds):
        self._end = time.monotonic() + seconds

    def wait(self, timeout):
        time.sleep(timeout)
        return time.monotonic() > self._end


def _brief(chance):
    return (
        f"echo out; echo err >&2; sleep {chance.choice((0, 0.02, 0.2, 1))}; exit {chance.choice((0, 0, 3))}"
    )


def _bash(chance, command, **options):
    return call("Bash", command=command, run_in_background=chance.random() < 0.5, **options)


def _talk(chance):
    chunks = re.findall(r"\S+\s*", _PROSE * chance.randint(1, 30))
    return say(chunks).held(_Delay(chance.random()), after=chance.randrange(len(chunks)))


def _flood(chance):
    source = chance.choice(("yes flood", "yes | tr -d '\\n'", "cat /dev/urandom"))
    return _bash(chance, f"{source} | head -c {chance.choice((100_000, 3_000_000, 20_000_000))}")


def _subagents(chance):
    def one():
        kind = chance.choice(("talk", "command", "burst", "flood", "failure", "endless"))
        prompt = f"please {kind} {chance.randrange(10**9, 10**10)}"
        return "Agent", {"description": kind, "prompt": prompt, "run_in_background": chance.random() < 0.6}

    return calls(*(one() for _ in range(chance.randint(1, 4))))


def _workflow(chance):
    steps = [
        {"id": "build", "run": _brief(chance)},
        {"id": "watch", "run": chance.choice((_brief(chance), _ENDLESS))},
        {"id": "review", "prompt": f"please talk {chance.randrange(10**9, 10**10)}", "needs": ["build"]},
    ]
    return call("Workflow", description="Release", steps=steps)


def _failure(chance):
    return chance.choice(
        (
            fail(500, "Overloaded."),
            fail(429, "Slow down.", {"retry-after": "1"}),
            fail(400, "Refused."),
            say(["Cut ", "off"]).dropped(after=1),
        )
    )


KINDS = {
    "talk": _talk,
    "command": lambda chance: _bash(chance, _brief(chance), timeout=chance.choice((0, 20, 200))),
    "burst": lambda chance: calls(*[("Bash", {"command": _brief(chance), "run_in_background": True})] * 5),
    "endless": lambda chance: _bash(chance, f"(setsid {_ENDLESS} &); trap '' HUP; {_ENDLESS}"),
    "leftover": lambda chance: _bash(chance, f"{_ENDLESS} & echo left"),
    "kept": lambda chance: _bash(chance, f"sleep {chance.uniform(0, 4):.2f}; echo kept", keep=True),
    "watch": lambda chance: _bash(chance, f"echo ready; {_brief(chance)}", notify_on="ready"),
    "flood": _flood,
    "subagents": _subagents,
    "workflow": _workflow,
    "failure": _failure,
}


class SoakModel:
    """A server's policy. `asked` counts the requests for each prompt's number."""

    def __init__(self, server, seed):
        self.asked = collections.Counter()
        self._server, self._seed = server, seed
        self._chance = random.Random(seed)
        self._lock = threading.Lock()

    def __call__(self, request):
        with self._lock:
            self._server.requests.clear()
            prompts = _PROMPT.findall(request.fresh) if request.rows[-1].role == "user" else []
            self.asked.update(int(number) for _, number in prompts)
            if not prompts:
                return self._follow_up(request)
            kind, number = prompts[-1]
            chance = random.Random(f"{self._seed} {number}")
            if kind == "question":
                return call("Bash", command=f"{ASKS} {RAN}{number}.XXXXXX")
            if kind not in KINDS or (kind == "failure" and self.asked[int(number)] > chance.randint(1, 3)):
                return say("Done.")
            return KINDS[kind](chance)

    def _follow_up(self, request):
        """After a result or a notice, the model may fail, or read or stop a task that it was told of."""
        draw, ids = self._chance.random(), re.findall(r"^task_id: (\w+)", request.fresh, re.MULTILINE)
        if RAN in request.fresh:
            return say("Noted.")
        if draw < 0.1:
            return _failure(self._chance)
        if ids and draw < 0.25:
            return call("TaskOutput", task_id=ids[0], block=True, timeout=500)
        if ids and draw < 0.35:
            return call("TaskStop", task_id=ids[0])
        return say(["Noted", "."]).held(_Delay(self._chance.choice((0, 0, 0.2))), after=1)
