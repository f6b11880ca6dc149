import pytest

from codewave.protocol.recent import start_of_recent
from codewave.records import Reply, ToolCall, ToolResult, UserMessage

CHAT = [UserMessage(text="Well?"), Reply(text="So.")] * 3


def calling(call_id, name="Read", **arguments):
    return Reply(calls=(ToolCall(id=call_id, name=name, arguments=arguments),))


def result(call_id, status="ok"):
    return ToolResult(call_id=call_id, text="", status=status)


def todos(call_id, state, status="ok"):
    return [
        calling(call_id, "TodoWrite", todos=[{"content": "Do", "status": state}]),
        result(call_id, status),
    ]


@pytest.mark.parametrize(
    ("records", "running", "start"),
    [
        (CHAT[:2], [], 0),
        (CHAT, [], 3),
        ([*CHAT, calling("a"), *CHAT, result("a")], [], 6),
        ([*CHAT, calling("a"), *CHAT], ["a"], 6),
        ([*CHAT, *todos("a", "pending"), *CHAT], [], 6),
        ([*CHAT, *todos("a", "pending"), *todos("b", "completed"), *CHAT], [], 13),
        ([*CHAT, *todos("a", "pending"), *todos("b", "completed", "error"), *CHAT], [], 6),
    ],
    ids=["short", "plain", "late result", "running call", "open to-dos", "done to-dos", "refused to-dos"],
)
def test_the_recent_part_reaches_back_as_far_as_it_must(records, running, start):
    assert start_of_recent(records, 2, running) == start
