"""One table of scenarios runs through the app, print mode and ACP. Each must store the same records."""

import hashlib
import json
import subprocess
import threading
from dataclasses import dataclass, replace

import pytest
from pydantic import TypeAdapter

from codewave.records import Record
from tests.acp_server.editor import Editor
from tests.support.model_server import call, say
from tests.support.terminal import ESC, PROGRAM, Terminal
from tests.support.waiting import PATIENCE, wait_until

FILES = {
    "a.txt": "one\n",
    "job.sh": "for _ in $(seq 3000); do [ -e go ] && break; sleep 0.02; done; echo built",
    ".codewave/commands/review.md": "Review $ARGUMENTS with care.",
    ".codewave/commands/cost.md": "This must not be sent.",
    ".codewave/skills/greet/SKILL.md": "---\nname: greet\ndescription: Greets\n---\nGreet $ARGUMENTS warmly.",
}
FLAGS = ("--trust", "--allow", "Bash(sh job.sh)", "--deny", "Bash(touch *)")
TIMES_AND_IDS = {"id", "callId", "sessionId", "seconds", "startTime", "endTime"}
PAID = {"model": "openai:scripted", "usage": {"inputTokens": 1234, "outputTokens": 5}}


@dataclass
class Scenario:
    """A typed line, words that the person then reads, the model's part, and the records that result."""

    line: str
    shown: str
    replies: tuple = ()
    records: tuple = ()
    exit_code: int = 0


def user(text, **more):
    return {"kind": "user", "text": text, **more}


def reply(text):
    return {"kind": "reply", "text": text, **PAID}


def answered(line, text, prompt):
    return Scenario(line, text, (say(text),), (prompt, reply(text)))


def with_call(line, arguments, result, text, **more):
    asks = {"kind": "reply", "calls": [{"name": "Bash", "arguments": arguments}], **PAID}
    records = (user(line), asks, {"kind": "result", **result}, reply(text))
    return Scenario(line, text, (call("Bash", **arguments), say(text)), records, **more)


LOG = "SESSION/tasks/TASK.log"
BEGAN = "Started in the background. You will be notified when it ends; do not poll."
STARTS = with_call(
    "Build",
    {"command": "sh job.sh", "run_in_background": True},
    {"text": f"{BEGAN}\ntask_id: TASK\noutput_path: {LOG}", "status": "background"},
    "It has begun.",
)
JOB = {"type": "shell", "status": "completed", "command": "sh job.sh", "exitCode": 0, "outputPath": LOG}
NOTICED = replace(
    STARTS,
    shown="It is built.",
    replies=(*STARTS.replies, say("It is built.")),
    records=(*STARTS.records, {"kind": "notice", "task": JOB, "detail": "built"}, reply("It is built.")),
)
CANCELLED = Scenario(
    "Ponder",
    "Half a thought",
    (say(["Half a thought", " more"]).held(threading.Event(), after=1),),
    (
        user("Ponder"),
        {"kind": "reply", "text": "Half a thought", "interrupted": True},
        {"kind": "interruption", "status": "cancelled", "reason": "cancelled"},
    ),
    exit_code=130,
)
SEEN = [["PROJECT/a.txt", hashlib.sha256(b"one\n").hexdigest()]]
SKILL = "Skill greet. The files that it names are in PROJECT/.codewave/skills/greet"
CARRIED = f"These skills were loaded earlier, and still hold:\n\n{SKILL}\n\nGreet the team warmly."
# Record 24 is the cancel, which the model has not answered.
SUMMARY = {
    "summary": "The gist.",
    "carried": f"{CARRIED}\n\nThe user's latest message was:\nPonder",
    "kept": [24],
}
SCENARIOS = [
    answered("Hello", "Good day.", user("Hello")),
    answered(
        "See @a.txt now", "Seen.", user("See @a.txt now", attached="[Attached: a.txt]\n1\tone", seen=SEEN)
    ),
    with_call("Count", {"command": "cat a.txt"}, {"text": "one"}, "Counted."),
    with_call(
        "Mark",
        {"command": "touch m"},
        {"text": "The rule Bash(touch *) denies this. Do not try it another way.", "status": "denied"},
        "I may not.",
        exit_code=3,
    ),
    answered("/review the plan", "It is sound.", user("Review the plan with care.")),
    answered("/greet the team", "Welcome.", user(f"{SKILL}\n\nGreet the team warmly.")),
    Scenario("/cost", "9,872"),  # The input of eight replies. The project's cost.md is not sent.
    Scenario("/mode accept-edits", "accept-edits"),
    NOTICED,
    CANCELLED,
    Scenario(
        "/compact briefly",
        "conversation so far",
        (say("The gist."),),
        ({"kind": "compacted", **SUMMARY, **PAID},),
    ),
    Scenario("/model openai:other", "openai:other"),
    Scenario("/nonsense now", "There is no command /nonsense.", exit_code=2),
]


class App:
    def __init__(self, project):
        self.program = Terminal(*FLAGS, cwd=project, size=(120, 40))

    def submit(self, line):
        self.program.sees("F1 help")
        self.program.submit(line)

    def sees(self, text):
        self.program.sees(text)

    def cancel(self):
        self.program.send(ESC)

    def ends(self, scenario):
        self.sees(scenario.shown)


class Acp:
    def __init__(self, project):
        self.program, self._project, self._chat = Editor(*FLAGS), project, None

    def submit(self, line):
        if self._chat is None:
            self.program.initialize()
            self._chat = self.program.new(self._project)
        self._chat.forget()
        self._request = self._chat.begin(line)

    def sees(self, text):
        wait_until(lambda: text in self._chat.text(), text)

    def cancel(self):
        self.program.send(self._chat.cancellation)

    def ends(self, scenario):
        assert self._chat.stop_reason(self._request) == ("cancelled" if scenario is CANCELLED else "end_turn")
        self.sees(scenario.shown)


class PrintMode:
    """Each line is a run of its own, which continues the session."""

    def __init__(self, project):
        self.program, self._project, self._run = self, project, None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._run.kill()
        self._run.communicate()

    def submit(self, line):
        argv = [PROGRAM, "-p", line, *FLAGS, "--output-format", "stream-json"]
        argv += ["--continue"] if self._run else []
        self._output = self._project.parent / "output"
        with self._output.open("w") as output:
            self._run = subprocess.Popen(argv, cwd=self._project, stdin=subprocess.DEVNULL, stdout=output)

    def sees(self, text):
        wait_until(lambda: text in self._output.read_text(), text)

    def cancel(self):
        subprocess.run([PROGRAM, "cancel"], cwd=self._project, check=True, timeout=PATIENCE)

    def ends(self, scenario):
        assert self._run.wait(PATIENCE) == scenario.exit_code
        result = json.loads(self._output.read_text().splitlines()[-1])
        assert scenario.shown in result["error" if scenario.exit_code == 2 else "answer"]


def stored(home, project):
    """The session's records, less times, ids and the fields that have their default."""
    records, adapter = [], TypeAdapter(Record)
    for log in home.glob("projects/*/*/session.jsonl"):
        text = log.read_text().replace(str(log.parent), "SESSION").replace(str(project), "PROJECT")
        for task in log.parent.glob("tasks/*.json"):
            text = text.replace(task.stem, "TASK")
        for line in text.split("\n")[1:-1]:  # The first names the format, and the last may not be whole yet.
            if line.startswith('{"kind":"prefix"'):
                continue
            record = adapter.validate_json(line)
            records.append(
                {"kind": record.kind, **timeless(record.model_dump(mode="json", exclude_defaults=True))}
            )
    return records


def timeless(value):
    if isinstance(value, dict):
        return {key: timeless(part) for key, part in value.items() if key not in TIMES_AND_IDS}
    return [timeless(part) for part in value] if isinstance(value, list) else value


@pytest.mark.parametrize("front_end", [App, PrintMode, Acp])
def test_every_front_end_stores_the_same_records(front_end, model, home, project):
    for name, text in FILES.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    person, right, requests = front_end(project), [], 0
    with person.program:
        for scenario in SCENARIOS:
            model.script(*(replace(answer, usage=(1234, 5)) for answer in scenario.replies))
            person.submit(scenario.line)
            if scenario is NOTICED:
                person.sees(STARTS.shown)
                (project / "go").touch()
            elif scenario is CANCELLED:
                person.sees(scenario.shown)
                person.cancel()
            person.ends(scenario)
            right.extend(scenario.records)
            requests += len(scenario.replies)
            wait_until(lambda: len(stored(home, project)) >= len(right), scenario.line)
            assert (stored(home, project), len(model.requests)) == (right, requests), scenario.line
    assert stored(home, project) == right
