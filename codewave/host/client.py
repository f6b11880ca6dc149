"""Requests to running apps, from another process."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from codewave.errors import CodeWaveError
from codewave.host.http import exchange
from codewave.host.registry import App, running_apps

PATIENCE_SECONDS = 3

_SECONDS_BETWEEN_CHECKS = 1


class AppError(CodeWaveError):
    """An app cannot be reached, or has refused a request."""


async def sessions_of(app: App) -> list[str]:
    """The ids of its open sessions. A sound app answers this at once."""
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            return [session["id"] for session in (await _request(app, "GET", "/sessions"))["sessions"]]
    except TimeoutError:
        raise AppError(
            f"{app} does not answer.", f"If it is suspended, wake it with fg or kill -CONT {app.pid}."
        ) from None


async def post(app: App, target: str) -> dict[str, Any]:
    """Waits for as long as the app shows signs of life.

    Call `sessions_of` first: a suspended app would carry out the request when it wakes, long after.
    """
    request = asyncio.create_task(_request(app, "POST", target))
    try:
        while not (await asyncio.wait([request], timeout=_SECONDS_BETWEEN_CHECKS))[0]:
            try:
                await sessions_of(app)
            except AppError:
                # An app that is closing takes no new request, but still answers this one.
                if not (await asyncio.wait([request], timeout=_SECONDS_BETWEEN_CHECKS))[0]:
                    raise
        return request.result()
    finally:
        request.cancel()
        await asyncio.gather(request, return_exceptions=True)


async def find_sessions(state: Path, prefix: str) -> dict[str, App]:
    """The open sessions whose ids begin with `prefix`. A hung app is an error only if none is found."""
    apps = await asyncio.to_thread(running_apps, state)
    asking = {asyncio.create_task(sessions_of(app)): app for app in apps}
    found: dict[str, App] = {}
    pending = set(asking)
    try:
        while pending and prefix not in found:
            done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            for question in done:
                ids: Sequence[str] = () if question.exception() else question.result()
                found |= {each: asking[question] for each in ids if each.startswith(prefix)}
    finally:
        for question in pending:
            question.cancel()
        answers = await asyncio.gather(*asking, return_exceptions=True)
    if not found and (failures := [answer for answer in answers if isinstance(answer, Exception)]):
        raise failures[0]
    return found


async def _request(app: App, method: str, target: str) -> dict[str, Any]:
    try:
        status, answer = await exchange(app.socket, method, target)
    except OSError as error:
        raise AppError(
            f"{app} cannot be reached at {app.socket}: {error.strerror or error}.",
            "If it still runs, use its own window.",
        ) from None
    if status >= 400:
        raise AppError(answer["error"])
    return answer
