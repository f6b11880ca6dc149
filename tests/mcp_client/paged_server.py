"""An MCP server of the older protocol, written by hand, that lists one tool a page."""

import json
import os
import signal
import sys
import time

names = sys.argv[1:]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


with open("server.pid", "w") as file:
    print(os.getpid(), file=file)
while not os.path.exists(os.environ.get("WAITS_FOR", ".")):
    time.sleep(0.01)
print(os.environ.get("BANNER", ""), flush=True)
for request in map(json.loads, sys.stdin):
    number, params = request.get("id"), request.get("params") or {}
    match request["method"]:
        case "server/discover" if "CRASHES" in os.environ:
            # As on Python's mcp 1.9.0, whose process ends only once another line comes.
            sys.stdin.readline()
            sys.exit("Input should be 'tools/list'")
        case "initialize":
            about = {
                "serverInfo": {"name": "paged", "version": "1"},
                "instructions": os.environ.get("INSTRUCTIONS", ""),
                "capabilities": {"tools": {"listChanged": True}},
            }
            send(id=number, result={"protocolVersion": os.environ.get("VERSION", "2025-06-18"), **about})
        case "tools/list":
            page = int(params.get("cursor", 0))
            more = {"nextCursor": str(page + 1)} if names[page + 1 :] or "ENDLESS" in os.environ else {}
            tools = [{"name": name, "inputSchema": {"type": "object"}} for name in names[page : page + 1]]
            send(id=number, result={"tools": tools, **more})
        case "tools/call" if "ask" in params["arguments"]:
            send(id="question", method="elicitation/create", params=params["arguments"]["ask"])
            answer = next(line for line in map(json.loads, sys.stdin) if line.get("id") == "question")
            text = json.dumps(answer.get("result") or answer["error"])
            send(id=number, result={"content": [{"type": "text", "text": text}]})
        case "tools/call" if "error" in params["arguments"] and "failed" not in names:
            names.append("failed")
            send(id=number, error=params["arguments"]["error"])
        case "tools/call":
            names += params["arguments"].get("add", [])
            send(method="notifications/tools/list_changed")
            send(id=number, result={"content": [{"type": "text", "text": f"called {params['name']}"}]})
        case _ if number is not None:
            send(id=number, error={"code": -32601, "message": "Method not found"})
if "STUBBORN" in os.environ:
    signal.pause()
