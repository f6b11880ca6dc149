"""Where the part of a history begins that is enough to show how a conversation stands."""

from collections.abc import Iterable, Sequence

from codewave.records import Record, Reply, ToolResult


def start_of_recent(records: Sequence[Record], count: int, running_calls: Iterable[str]) -> int:
    """At a reply, `count` or more from the end. It parts no call from its result, and keeps open to-dos."""
    latest, uncalled = min(len(records) - count, _place_of_open_todos(records)), set(running_calls)
    for place in reversed(range(len(records) if latest > 0 else 0)):
        if isinstance(record := records[place], ToolResult):
            uncalled.add(record.call_id)
        elif isinstance(record, Reply):
            uncalled.difference_update(call.id for call in record.calls)
            if place <= latest and not uncalled:
                return place
    return 0


def _place_of_open_todos(records: Sequence[Record]) -> int:
    """Past the end if there are none."""
    failed = set()
    for place in reversed(range(len(records))):
        if type(record := records[place]) is ToolResult and record.is_error:
            failed.add(record.call_id)
        for call in reversed(record.calls) if type(record) is Reply else ():
            if call.id not in failed and (todos := call.todos) is not None:
                return len(records) if all(status == "completed" for _, status in todos) else place
    return len(records)
