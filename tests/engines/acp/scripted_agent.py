"""An ACP agent that runs the text after the last `#!` of each prompt as Python, and logs all that it gets.

It does without the SDK, so that it starts at once and can break the protocol.
"""

import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading

log = open(sys.argv[1], "a", buffering=1)  # noqa: SIM115
quirk = os.environ.get("QUIRK")
cancelled = threading.Event()
answers = {}
numbers = itertools.count()
writing = threading.Lock()


def modes(current, *others):
    return {"currentModeId": current, "availableModes": [{"id": m, "name": m} for m in (current, *others)]}


def option(name, current, *others):
    values = [{"value": value, "name": value} for value in (current, *others)]
    return {
        "id": name,
        "name": name,
        "category": name,
        "type": "select",
        "currentValue": current,
        "options": values,
    }


CODEX_MODES = ("agent", "read-only", "workspace-write", "agent-full-access")
OFFERS = {
    "modes": {"modes": modes("yolo", "default", "plan")},
    "gemini-cli": {"modes": modes("default", "autoEdit", "yolo", "plan")},
    "OpenCode": {"configOptions": [option("model", "a/b", "plan"), option("mode", "build", "plan")]},
    "codex-acp": {
        "modes": modes(*CODEX_MODES),
        "configOptions": [option("mode", *CODEX_MODES), option("collaboration_mode", "default", "plan")],
    },
}


def write(line):
    with writing:
        print(line, flush=True)


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}))


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


def text(words):
    return {"type": "text", "text": words}


def say(words):
    update("agent_message_chunk", content=text(words))


def begin(call, **fields):
    update("tool_call", toolCallId=call, title=call, **fields)


def end(call, output="", status="completed"):
    content = {"content": [{"type": "content", "content": text(output)}]} if output else {}
    update("tool_call_update", toolCallId=call, status=status, **content)


def ask(method, **params):
    answer = answers[number := next(numbers)] = queue.Queue()
    send(id=number, method=method, params={"sessionId": "s", **params})
    return answer.get()


def permission(call, kinds=("allow_always", "allow_once", "reject_once"), **fields):
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in kinds]
    return ask(
        "session/request_permission", toolCall={"toolCallId": call, "title": call, **fields}, options=options
    )


def terminal(command, **params):
    """Starts a command, and shows it in a call."""
    created = ask("terminal/create", command=command, **params)
    content = [{"type": "terminal", **created}]
    begin("run", kind="execute", rawInput={"command": command}, content=content)
    return created


def dig_in():
    """Starts a daemon that ignores SIGTERM."""
    script = "trap '' TERM; echo $$ > daemon.pid; exec sleep 600"
    subprocess.Popen(["sh", "-c", 'sh -c "$0" &', script], start_new_session=True)


def run_prompt(number, prompt):
    names = {**globals(), "stop": "end_turn"}
    _, marked, code = prompt[0]["text"].rpartition("#!")
    exec(code if marked else "", names)
    send(id=number, result={"stopReason": "cancelled" if cancelled.is_set() else names["stop"]})


def take(message):
    number = message.get("id")
    match message.get("method"):
        case None:
            answers[number].put(message.get("result", message.get("error")))
        case "initialize":
            login = {"id": "key", "name": "Key", "description": "Run `scripted login`"}
            if quirk != "mute":
                hello = {"agentInfo": {"name": quirk or "scripted", "version": "1"}, "authMethods": [login]}
                send(id=number, result={"protocolVersion": 9 if quirk == "future" else 1, **hello})
        case "session/new" if quirk == "login" and not os.path.exists("logged-in"):
            print("no token found", file=sys.stderr, flush=True)
            send(id=number, error={"code": -32000, "message": "Authentication required"})
        case "session/new":
            send(id=number, result={"sessionId": "s", **OFFERS.get(quirk, {})})
        case "session/set_config_option":
            send(id=number, result={"configOptions": []})
        case "session/set_mode":
            send(id=number, result={})
        case "session/prompt":
            cancelled.clear()
            threading.Thread(
                target=run_prompt, args=(number, message["params"]["prompt"]), daemon=True
            ).start()
        case "session/cancel":
            cancelled.set()


if quirk == "stubborn":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
for line in sys.stdin:
    log.write(json.dumps({"pid": os.getpid(), **json.loads(line)}) + "\n")
    take(json.loads(line))
if quirk == "stubborn":
    threading.Event().wait()
