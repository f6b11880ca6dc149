"""Keeps a host's line in the registry up to date, so that an overview needs no connection."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Self

from codewave import events
from codewave.base.markdown import one_line
from codewave.base.redaction import redact
from codewave.core.client import LocalClient
from codewave.core.conversation import Conversation
from codewave.core.workspace import Workspace
from codewave.errors import CodeWaveError
from codewave.protocol.requests import GetFigures
from codewave.records import (
    Interruption,
    LiveConversation,
    Record,
    Reply,
    Usage,
    UserMessage,
    now_ms,
)

# Those who follow the registry read all of it after each change.
_REST_SECONDS = 0.1
_CHARACTERS_READ = 4000


class Listing:
    def __init__(
        self, workspace: Workspace, conversation: Conversation, publish: Callable[[LiveConversation], None]
    ) -> None:
        self._client, self._publish = LocalClient(workspace, conversation, self._hear), publish
        self._review = conversation.review
        self._line = LiveConversation(
            conversation.id, str(workspace.folders.project), os.getpid(), started_ms=now_ms()
        )
        self._outdated, self._files_changed = asyncio.Event(), bool(conversation.agent.session.records)
        self._priced, self._outcome, self._secrets = Usage(), "", workspace.models.secrets
        self._outdated.set()
        self._update()
        self._following = asyncio.create_task(self._follow(), name="list the conversation")

    def mark_closing(self) -> None:
        self._following.cancel()
        self._update(is_closing=True)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._following.cancel()
        await asyncio.wait([self._following])

    def _hear(self, event: events.Event) -> None:
        self._files_changed |= isinstance(event, events.FilesChanged)
        if isinstance(event, events.TurnEnded):
            self._outcome = event.outcome.status
        if not isinstance(event, events.TextDelta | events.ReasoningDelta | events.CallProgress):
            self._outdated.set()

    async def _follow(self) -> None:
        while True:
            await self._outdated.wait()
            await asyncio.sleep(_REST_SECONDS)  # Also so that a model request or a cancel goes first.
            self._outdated.clear()
            self._update()
            with contextlib.suppress(CodeWaveError):  # The checkpoints may be damaged or gone.
                if (usage := self._client.snapshot.usage) != self._priced:
                    self._priced = usage
                    self._update(dollars=(await self._client.request(GetFigures()))[1])
                if self._files_changed:
                    self._files_changed = False
                    self._update(lines_changed=await self._count_lines())

    def _update(self, **figures: object) -> None:
        snapshot = self._client.snapshot
        question = next(iter(snapshot.activity.approvals.values()), None)
        first = snapshot.first_prompt
        if self._outcome and (snapshot.state == "idle" or self._outcome in ("failed", "limit")):
            figures |= {"finished_ms": now_ms(), "outcome": self._outcome}
            self._outcome = ""
        line = replace(
            self._line,
            name=snapshot.name,
            title=self._quoted(first),
            status=snapshot.state,
            last_line=self._quoted(next(filter(None, map(_last_line, reversed(snapshot.records))), "")),
            question=self._quoted(f"{question.tool} {question.subject}") if question else "",
            running_tasks=sum(task.running for task in snapshot.tasks_by_id.values()),
            **figures,  # type: ignore[arg-type]
        )
        if line != self._line or not line.updated_ms:
            self._line = replace(line, updated_ms=now_ms())
            self._publish(self._line)

    def _quoted(self, text: str) -> str:
        start = text[:_CHARACTERS_READ].encode(errors="replace")
        return one_line(redact(start, self._secrets()).decode(errors="replace"))

    async def _count_lines(self) -> tuple[int, int]:
        counts = await self._review.lines_changed()
        return sum(added for added, _ in counts), sum(removed for _, removed in counts)


def _last_line(record: Record) -> str:
    match record:
        case Reply(calls=[*_, call]):
            return f"{call.name} {call.subject}"
        case Reply(text=text) | UserMessage(text=text) | Interruption(reason=text):
            return text.strip().rpartition("\n")[2]
    return ""
