"""Answers the requests that bring a worktree's work back, or drop it."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from codewave.base.concurrency import despite_cancel
from codewave.core.conversation import Conversation
from codewave.core.workplace import Workplace
from codewave.core.worktree_store import WorktreeRecord
from codewave.errors import UsageError
from codewave.protocol.requests import MergePreview, listing

T = TypeVar("T")


async def preview_merge(conversation: Conversation, name: str) -> MergePreview:
    def look(place: Workplace, record: WorktreeRecord) -> MergePreview:
        with place.store.opened(record) as worktree:
            return replace(worktree.preview(), is_own=_is_own(place, record))

    return await _with_worktree(conversation, name, look)


async def merge(conversation: Conversation, name: str, seen: str | None) -> MergePreview:
    def carry_out(place: Workplace, record: WorktreeRecord) -> MergePreview:
        with place.store.opened(record) as worktree:
            preview = worktree.merge(seen)
        return replace(
            preview, is_own=_is_own(place, record), is_removed=place.store.remove_if_unchanged(record)
        )

    done = await _with_worktree(conversation, name, carry_out)
    if done.files and not done.obstacle and conversation.agent.session.began:
        conversation.agent.inject(f"The user merged the worktree {done.name} into {done.target}.")
    return done


async def discard(conversation: Conversation, name: str, seen: str | None) -> None:
    def drop(place: Workplace, record: WorktreeRecord) -> str:
        if seen is not None:
            with place.store.opened(record) as worktree:
                worktree.refuse_if_changed(worktree.preview(), seen)
        if not (place.lease and _is_own(place, record)):
            place.store.discard(record)
        elif conversation.agent.status == "idle":
            place.store.start_over(record, place.lease.lock)
        else:
            raise UsageError("The agent is working in this worktree.", "Stop it first.")
        return record.name

    dropped = await _with_worktree(conversation, name, drop)
    if conversation.agent.session.began:
        conversation.agent.inject(f"The user discarded all work in the worktree {dropped}.")


async def _with_worktree(
    conversation: Conversation, name: str, work: Callable[[Workplace, WorktreeRecord], T]
) -> T:
    place = conversation.place
    wanted = name.strip() or place.name

    def find_and_work() -> T:
        records = place.store.records()
        found = [r for r in records if r.name == wanted] or [r for r in records if r.branch == wanted]
        if found:
            return work(place, found[0])
        cause = f"There is no worktree {wanted[:80]!r}." if wanted else "This conversation has no worktree."
        names = listing([record.name for record in records], 20)
        raise UsageError(
            cause, f"/merge NAME takes one of: {names}." if names else "/new --worktree makes one."
        )

    return await despite_cancel(asyncio.to_thread(find_and_work))


def _is_own(place: Workplace, record: WorktreeRecord) -> bool:
    return place.name == record.name
