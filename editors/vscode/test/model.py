"""The scripted model of the editor test. Prints its address, and serves until its input ends.

A prompt is a tool's name and its JSON arguments, `Commands` and a JSON list, `Repeat`, or a word in REPLIES.
Each line of input lets the next held reply go on.
"""

import json
import sys
import threading

from tests.support.model_server import ModelServer, call, calls, fail, say

gates = [threading.Event() for _ in range(3)]

REPLIES = {
    "Explain": say(
        [
            "## The plan\n\nThe parser is **slow** because `scan()` reads twice.\n\n",
            "1. Read once\n2. Keep the tokens\n\n```python\ntokens = list(scan(text))\n```",
        ],
        reasoning="The profile points at scan.",
    ).held(gates[0], after=1),
    "Hold": say(["Holding", " on."]).held(gates[1], after=1),
    "Stall": say(["Let me think", " for ever."]).held(threading.Event(), after=1),
    "Ponder": say(["Pondering", " done."]).held(gates[2], after=1),
    "Refuse": fail(400, "The *request* is wrong."),
}


def answer(request):
    for line in reversed(request.fresh.splitlines()):
        word, _, arguments = line.partition(" ")
        if arguments.startswith('{"'):
            return call(word, **json.loads(arguments))
        if word == "Commands":
            return calls(*(("Bash", {"command": command}) for command in json.loads(arguments)))
        if word == "Repeat":
            return say(f"```\n{request.fresh}\n```")
        if word in REPLIES:
            return REPLIES[word]
    return say("Noted.")


with ModelServer() as server:
    REPLIES["Markup"] = say(
        f"<b>raw</b> <img src=x> ![chart]({server.url}/chart.png) [run](command:codewave.tasks)"
    )
    server.policy = answer
    print(server.url, flush=True)
    for _ in sys.stdin:
        gates.pop(0).set()
sys.exit("\n".join(server.faults) or None)
