"""One language server's process, from its start to its end."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codewave.base.concurrency import load_module
from codewave.base.confinement import Confinement, Launch
from codewave.errors import CodeWaveError, ToolError
from codewave.languages.known import ServerSpec
from codewave.tasks.stdio_program import StdioProgram

if TYPE_CHECKING:
    from codewave.languages.connection import Connection

_SECONDS_TO_GREET = 60


class LanguageServer:
    """It starts at once. `confine` blocks. `on_failure` hears why it ended, unless it was stopped."""

    def __init__(
        self,
        spec: ServerSpec,
        root: Path,
        environment: Mapping[str, str],
        confine: Callable[[], Confinement] | None,
        on_published: Callable[[Path], None],
        on_failure: Callable[[str], None],
    ) -> None:
        self.is_confined = confine is not None
        # Files that changed on disk since it was last asked anything.
        self.untold: set[Path] = set()
        self._spec, self._root, self._environment, self._confine = spec, root, environment, confine
        self._on_published, self._on_failure = on_published, on_failure
        self._ready: asyncio.Future[Connection] = asyncio.get_running_loop().create_future()
        self.running = asyncio.create_task(self._run(), name=f"language server {spec.name}")

    async def connection(self) -> "Connection":
        either: list[asyncio.Future[Any]] = [self._ready, self.running]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if self.running.done():
            raise ToolError(f"The language server {self._spec.name} is not running.")
        return self._ready.result()

    async def _run(self) -> None:
        try:
            why = await self._serve()
        except (CodeWaveError, OSError) as error:
            why = f"failed. {error}"
        self._on_failure(f"The language server {self._spec.name} {why}")

    async def _serve(self) -> str:
        await load_module("codewave.languages.questions")
        from codewave.languages.connection import Connection

        async with contextlib.AsyncExitStack() as stack:
            launch = Launch(list(self._spec.command), dict(self._environment))
            if self._confine:
                confinement = await asyncio.to_thread(self._confine)
                variables = confinement.environment(self._environment)
                # It cannot write the project, and rust-analyzer builds.
                variables["CARGO_TARGET_DIR"] = f"{variables['XDG_CACHE_HOME']}/rust-analyzer"
                launch = stack.enter_context(confinement.launch(launch.argv, variables))
            program = await stack.enter_async_context(
                StdioProgram.running(launch.argv, self._root, launch.environment, launch.descriptors)
            )
            stack.callback(program.kill)  # It holds nothing that a gentle end would save.
            connection = Connection(self._spec.name, program, self._on_published)
            listening = asyncio.create_task(connection.listen())
            try:
                await asyncio.wait_for(connection.greet(self._root), _SECONDS_TO_GREET)
                self._ready.set_result(connection)
                await asyncio.wait([listening])
            except TimeoutError:
                return f"did not answer within {_SECONDS_TO_GREET} seconds."
            except ToolError:
                if not listening.done():
                    raise
            finally:
                listening.cancel()
                await asyncio.wait([listening])
            return f"{await program.how_it_ended()}.{program.stderr()}"
