"""`codewave sessions wait`. The files decide the ending, so it is the same for a live and an ended one."""

import asyncio
import contextlib
from collections.abc import Sequence

from codewave.agent.catalog import session_folder
from codewave.base.markdown import one_line
from codewave.base.outlet import Outlet
from codewave.events import ApprovalAsked, CallDenied, Event, Recorded
from codewave.headless.ending import FAILED, Ending, ending_of
from codewave.headless.report import Report
from codewave.host.last_job import read_last_job
from codewave.host.opener import HostOpener
from codewave.host.remote import HostGone
from codewave.protocol.requests import Follow, ListUnsaved, WhenFinished
from codewave.records import Record, Reply, ToolResult

# For a session that takes no clients: it is closing, or open in print mode or an editor.
_SECONDS_BETWEEN_LOOKS = 0.3


async def wait(opener: HostOpener, session_id: str) -> int:
    stdout, stderr = Outlet(1), Outlet(2)
    report = Report("text", stdout, stderr)
    try:
        code, error = await _ending(opener, session_id, report)
        report.end(code, error)
    finally:
        await asyncio.gather(stdout.close(), stderr.close())
    return code


async def _ending(opener: HostOpener, session_id: str, report: Report) -> Ending:
    def hear(event: Event) -> None:
        if isinstance(event, ApprovalAsked):
            question = one_line(f"{event.request.tool} {event.request.subject}")
            report.warn(f"It waits for an approval: {question}. Answer with: codewave attach {session_id}")

    while True:
        is_finished = False
        with contextlib.suppress(HostGone):
            async with opener.visit(session_id, hear) as client:
                for request in client.snapshot.activity.approvals.values():
                    hear(ApprovalAsked(request))
                await client.request(Follow(False))
                await client.request(WhenFinished())
                if unsaved := await client.request(ListUnsaved()):
                    return FAILED, f"{unsaved[0]} See the answer with: codewave attach {session_id}"
                is_finished = True
        folder = await asyncio.to_thread(session_folder, opener.folders, session_id)
        job = await asyncio.to_thread(read_last_job, folder)
        if is_finished or not job.goes_on:
            _replay(job.records, report)
            return ending_of(job.outcome, was_denied=bool(report.denials))
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)


def _replay(records: Sequence[Record], report: Report) -> None:
    calls = {call.id: call for record in records if isinstance(record, Reply) for call in record.calls}
    for record in records:
        report.hear(Recorded(record))
        if (
            isinstance(record, ToolResult)
            and record.status == "denied"
            and (call := calls.get(record.call_id))
        ):
            report.hear(CallDenied(call.name, call.subject, record.text))
