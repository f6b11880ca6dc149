"""One conversation's language servers. Each starts on first need, and no question waits for long."""

import asyncio
import contextlib
import os
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from codewave.base.concurrency import despite_cancel
from codewave.config import Folders, Settings
from codewave.errors import CodeWaveError, LanguagesNeedTrust, ToolError
from codewave.events import Event, FilesChanged, Listener, ModeChanged, ProblemsChanged, Warned
from codewave.languages.known import ServerSpec, find_servers
from codewave.languages.server import LanguageServer
from codewave.permissions.policy import Policy
from codewave.project.grants import granted, remember_grant
from codewave.protocol.languages import Document, Problem

if TYPE_CHECKING:
    from codewave.languages.questions import Questions

T = TypeVar("T")

PATIENCE_SECONDS = 15
AFTER_EDIT_SECONDS = 2
MAX_CHARACTERS = 2_000_000
_MAX_FAILURES = 2
_MAX_UNTOLD = 2000


class LanguageServers:
    """It blocks while it is made. With `offers`, it says once in a project that trust would start one."""

    def __init__(
        self,
        policy: Policy,
        folders: Folders,
        settings: Settings,
        environment: Callable[[], Mapping[str, str]],
        listener: Listener,
        offers: bool,
    ) -> None:
        self._policy, self._folders, self._environment, self._listener = (
            policy,
            folders,
            environment,
            listener,
        )
        self._specs = find_servers(settings.languages)
        answer = granted(folders, "languages")
        self._is_trusted, self._offers = settings.trust or bool(answer), offers and answer is None
        self._servers: dict[ServerSpec, LanguageServer] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._failures: Counter[ServerSpec] = Counter()
        self._in_order = asyncio.Lock()
        self._is_closed = False

    @property
    def are_usable(self) -> bool:
        return any(spec.is_named or self._is_trusted for spec in self._specs)

    def serves(self, path: Path) -> bool:
        return any(spec.serves(path) for spec in self._specs)

    def trust(self) -> None:
        self._is_trusted = True
        self._failures.clear()
        self._listener(ProblemsChanged(None))

    def report(self) -> str:
        def state(spec: ServerSpec) -> str:
            if spec in self._servers:
                return "running in the sandbox" if self._servers[spec].is_confined else "running"
            if not (spec.is_named or self._is_trusted):
                return "asks for trust when it is needed"
            return "failed" if self._failures[spec] >= _MAX_FAILURES else "starts when it is needed"

        if not self.are_usable:
            self._refuse_untrusted(self._specs)
        lines = [f"{spec.name} ({' '.join(spec.files)}): {state(spec)}" for spec in self._specs]
        self._failures.clear()
        return "\n".join(lines) or "No language server is on PATH. Install one, or name it under [languages]."

    def hear(self, event: Event) -> None:
        if isinstance(event, ModeChanged):
            self._stop_the_misplaced()
        elif isinstance(event, FilesChanged):
            for server in self._servers.values():
                server.untold.update(event.paths[: _MAX_UNTOLD - len(server.untold)])

    async def ask(self, document: Document, ability: str, put: Callable[["Questions"], Awaitable[T]]) -> T:
        """Of the first server that has the `ability`, such as "hover"."""
        specs = self._serving(document)
        self._refuse_untrusted(specs)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                for spec in specs:
                    if questions := await self._questions(spec, document, ability):
                        return await put(questions)
        except TimeoutError:
            cause = f"The language server did not answer within {PATIENCE_SECONDS} seconds."
            raise ToolError(cause, "It may still be reading the project.") from None
        cause = f"No language server gives that for {document.path.name}."
        raise ToolError(cause, "Install one, or name it under [languages] in the settings.")

    async def problems(self, document: Document) -> list[Problem] | None:
        """None if there is no answer."""
        with contextlib.suppress(CodeWaveError, TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await self._problems(document)
        return None

    async def new_errors(self, path: Path, before: str, after: str) -> list[Problem]:
        """Empty unless both versions were checked in time, since an old error must not pass for new."""
        with contextlib.suppress(CodeWaveError, TimeoutError):
            async with asyncio.timeout(AFTER_EDIT_SECONDS):
                old = await self._problems(Document(path, before)) if before else []
                if old is not None and (new := await self._problems(Document(path, after))):
                    return _introduced(old, before.split("\n"), new, after.split("\n"))
        return []

    async def close(self) -> None:
        self._is_closed = True
        for task in self._tasks:
            task.cancel()
        await despite_cancel(asyncio.gather(*self._tasks, return_exceptions=True))

    async def _problems(self, document: Document) -> list[Problem] | None:
        specs, problems = self._serving(document), None
        if specs and not (specs[0].is_named or self._is_trusted):
            await self._offer(specs[0])
            return None
        for spec in [spec for spec in specs if self._started(spec)]:
            if questions := await self._questions(spec, document):
                problems = [*(problems or ()), *await questions.problems()]
        return problems and sorted(problems, key=lambda problem: (problem.line, problem.column))

    async def _questions(self, spec: ServerSpec, document: Document, ability: str = "") -> "Questions | None":
        if not (server := self._started(spec)):
            raise ToolError(f"The language server {spec.name} keeps failing.", "/languages tries it again.")
        connection = await server.connection()
        if ability and ability not in connection.abilities:
            return None
        from codewave.languages.questions import Questions

        async with self._in_order:  # Or an older text could reach the server last.
            known, untold, server.untold = connection.stamps, server.untold, set()
            stamps = await asyncio.to_thread(_stamps, {*known, *untold, document.path})
        changed = untold | {path for path, stamp in known.items() if stamps[path] != stamp}
        connection.note_changed({path: stamps[path] is not None for path in changed}, but=document.path)
        return Questions(connection, document, stamps[document.path])

    def _serving(self, document: Document) -> list[ServerSpec]:
        specs = [spec for spec in self._specs if spec.serves(document.path)]
        return (
            [spec for spec in specs if spec.is_named] or specs if len(document.text) <= MAX_CHARACTERS else []
        )

    def _started(self, spec: ServerSpec) -> LanguageServer | None:
        def failed(why: str) -> None:
            self._servers.pop(spec, None)
            self._failures[spec] += 1
            if self._failures[spec] == 1:
                self._listener(Warned(why))

        if spec not in self._servers and self._failures[spec] < _MAX_FAILURES and not self._is_closed:
            server = self._servers[spec] = LanguageServer(
                spec,
                self._policy.project,
                self._environment(),
                self._policy.for_reading if self._policy.mode == "auto" else None,
                lambda path: self._listener(ProblemsChanged(path)),
                failed,
            )
            self._tasks.add(server.running)
            server.running.add_done_callback(self._tasks.discard)
        return self._servers.get(spec)

    def _stop_the_misplaced(self) -> None:
        """In auto, the agent may write code that a server would run."""
        for spec, server in list(self._servers.items()):
            if server.is_confined != (self._policy.mode == "auto"):
                self._servers.pop(spec).running.cancel()

    def _refuse_untrusted(self, specs: Iterable[ServerSpec]) -> None:
        if not self._is_trusted and (names := [spec.name for spec in specs if not spec.is_named]):
            cause = (
                f"A language server ({', '.join(names)}) may run this project's code, which is not trusted."
            )
            raise LanguagesNeedTrust(cause, "Start CodeWave with --trust to allow that.")

    async def _offer(self, spec: ServerSpec) -> None:
        if self._offers:
            self._offers = False
            offer = "can check this code, and find definitions. /languages lets it start here."
            self._listener(Warned(f"The language server {spec.name} {offer}"))
            await asyncio.to_thread(remember_grant, self._folders, "languages", False)


def _stamps(paths: Iterable[Path]) -> dict[Path, int | None]:
    stamps: dict[Path, int | None] = dict.fromkeys(paths)
    for path in stamps:
        with contextlib.suppress(OSError):
            stamps[path] = os.stat(path).st_ctime_ns
    return stamps


def _introduced(
    old: list[Problem], old_lines: list[str], new: list[Problem], lines: list[str]
) -> list[Problem]:
    """Lines move, so errors are told apart by their message, and then by the text of their line."""

    def key(problem: Problem, of: list[str]) -> tuple[str, str]:
        return problem.message, "".join(of[problem.line : problem.line + 1]).strip()

    left = Counter(key(problem, old_lines) for problem in old if problem.severity == "error")
    unmatched = []
    for problem in (problem for problem in new if problem.severity == "error"):
        if left[key(problem, lines)] > 0:
            left[key(problem, lines)] -= 1
        else:
            unmatched.append(problem)
    messages = Counter(message for message, _ in left.elements())
    introduced = []
    for problem in unmatched:
        messages[problem.message] -= 1
        introduced += [problem] * (messages[problem.message] < 0)
    return introduced
