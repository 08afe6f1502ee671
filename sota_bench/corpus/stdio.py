"""MCP servers on standard input and output. Each principal has a process, and all of them end."""

import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import anyio
import psutil
from anyio.abc import TaskGroup, TaskStatus
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.shared.exceptions import ConnectionClosedError

from sota_bench.corpus.caller import Crashed, Refused
from sota_bench.corpus.connection import listening
from sota_bench.corpus.probe import Principal

#: Kills the server's process group when the server exits, or when nobody holds the named pipe open.
#: So no child outlives the server, and nothing outlives this process, even if that is killed.
_WITH_LIFELINE = 'exec 9<"$0"; (read _ <&9; kill -KILL 0) >&- 2>&- & "$@" 9<&-; kill -KILL 0'
_LOG_TAIL = 4000


class StdioConnection:
    """One process, which is started by the first call."""

    status = 0

    def __init__(self, tasks: TaskGroup, command: Sequence[str], principal: Principal) -> None:
        self.heard: list[str] = []
        self._tasks, self._has_credentials = tasks, bool(principal.env or principal.args)
        arguments = [*command[1:], *principal.args]
        self._server = StdioServerParameters(
            command=command[0], args=arguments, env=dict(principal.env)
        )
        self._client: Client | None = None
        self._log, self._starting = -1, anyio.Lock()

    def _last_words(self) -> str:
        start = max(os.fstat(self._log).st_size - _LOG_TAIL, 0)
        lines = os.pread(self._log, _LOG_TAIL, start).decode(errors="replace").strip().splitlines()
        telling = [line for line in lines if "Error" in line] or lines
        return f": {telling[-1].strip()}" if telling else ""

    async def _serve(self, task_status: TaskStatus[Client]) -> None:
        # A file, since a pipe that nobody reads would fill and stop the server.
        with TemporaryFile("w") as log:
            self._log = log.fileno()
            try:
                async with listening(stdio_client(self._server, log), self.heard, "auto") as client:
                    task_status.started(client)
                    await anyio.sleep_forever()
            except* MCPError as errors:
                if self._has_credentials:
                    raise Crashed(f"the server did not start{self._last_words()}") from errors
                raise Refused("the server does not start without credentials") from errors

    @asynccontextmanager
    async def session(self) -> AsyncIterator[Client]:
        async with self._starting:
            self._client = self._client or await self._tasks.start(self._serve)
        assert self._client
        try:
            yield self._client
        except ConnectionClosedError:
            raise Crashed(f"the server ended{self._last_words()}") from None


@asynccontextmanager
async def launching(
    command: Sequence[str],
) -> AsyncIterator[Callable[[Principal], StdioConnection]]:
    """Yields a function that makes a principal's connection. On exit, every process has ended."""
    earlier, started = set(psutil.Process().children(recursive=True)), set[psutil.Process]()
    with TemporaryDirectory() as folder:
        os.mkfifo(pipe := Path(folder, "lifeline"))
        try:
            with pipe.open("r+b", buffering=0):
                async with anyio.create_task_group() as tasks:
                    shell = ["/bin/sh", "-c", _WITH_LIFELINE, str(pipe), *command]
                    try:
                        yield partial(StdioConnection, tasks, shell)
                    finally:
                        started = set(psutil.Process().children(recursive=True)) - earlier
                        tasks.cancel_scope.cancel()
        finally:
            for process in started:  # these may have left their group
                with suppress(psutil.Error):
                    process.kill()
