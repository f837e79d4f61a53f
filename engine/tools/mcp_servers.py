"""An MCP server's tools, and its life from the first use to the end of the run."""

import asyncio
import logging
import os
import tempfile
import time
from pathlib import Path

import mcp
from mcp import types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.base.limits import MAX_PROGRESS_SECONDS
from flowdeck.engine.flow.agents import McpServer
from flowdeck.engine.journal.notes import ListedTool
from flowdeck.engine.tools.base import Tool, ToolContext, ToolError
from flowdeck.engine.tools.mcp_results import content_of, with_images
from flowdeck.engine.tools.mcp_transports import transport
from flowdeck.engine.tools.server_lists import list_key, served_tools

_LOG_TAIL_BYTES = 600
_OLD_TRANSPORT = (
    "`url` must be the server's streamable HTTP address, which often ends in /mcp. For a server that has only "
    "the old SSE transport, write `command: [npx, mcp-remote, URL]` in its place"
)
_REMEDIES = {
    401: 'It wants a valid token: write `headers: {Authorization: "Bearer ${NAME}"}`, with NAME in .env',
    403: "The token in its `headers` is missing or lacks the right to this",
    404: _OLD_TRANSPORT,
    405: _OLD_TRANSPORT,
    429: "It limits the rate of calls: try again later",
}

# With no handler, Python prints what the SDK logs, such as a traceback for each stray line from a server.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class _Connection:
    """Held by a task of its own, since the SDK must be entered and left in the same one."""

    def __init__(self, settings: McpServer, folder: Path) -> None:
        self.client: mcp.Client | None = None
        self.tools: list[types.Tool] = []
        # Why it ended, once it has.
        self.failure = ""
        # Of its latest request over HTTP.
        self._status = 0
        self._settled = asyncio.Event()
        self._task = asyncio.create_task(self._hold(settings, folder))
        self._task.add_done_callback(lambda _: self._settled.set())
        self._closing = False

    @property
    def is_over(self) -> bool:
        return self._closing or self._task.done()

    async def wait_until_settled(self) -> None:
        await self._settled.wait()

    def explain(self, error: BaseException) -> str:
        """Says why a request failed, with the HTTP status and its remedy if the server refused it."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._status < 400 or not isinstance(error, MCPError):
            return _reason(error)
        remedy = _REMEDIES.get(self._status, "See the server's own log")
        return f"HTTP {self._status} ({_reason(error)}). {remedy}"

    def _keep_status(self, status: int) -> None:
        self._status = status

    async def close(self) -> None:
        # Cancelled only once: a second time would cut short the SDK's own shutdown.
        if not self.is_over:
            self._closing = True
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _hold(self, settings: McpServer, folder: Path) -> None:
        with tempfile.TemporaryFile("a+") as log:
            reason = ""
            try:
                async with mcp.Client(transport(settings, folder, log, self._keep_status)) as client:
                    self.tools = await _all_tools(client)
                    self.client = client
                    self._settled.set()
                    await asyncio.Event().wait()
            except Exception as error:
                reason = self.explain(error)
            finally:
                self.failure = ". ".join(filter(None, (reason, _log_tail(log.fileno()))))


class Server:
    def __init__(self, name: str, settings: McpServer, folder: Path) -> None:
        self._name, self._settings, self._folder = name, settings, folder
        self._connection: _Connection | None = None
        self._tools: dict[str, Tool] | None = None
        self._starting = asyncio.Lock()
        # What it offers, under its `list_key`, once it has said.
        self.listed: dict[str, list[ListedTool]] = {}

    async def tools(self) -> dict[str, Tool]:
        """By the server's own names. Listed once, so that the requests of one run stay alike."""
        if self._tools is None:
            connection = await self._connect()
            listed = [_as_listed(tool) for tool in connection.tools]
            if listed and connection.client and connection.client.instructions:
                listed[0]["instructions"] = connection.client.instructions
            self.listed = {list_key(self._name, self._settings, self._folder): listed}
            self._tools = served_tools(listed, self._name, self._settings, self._folder, self._call)
        return self._tools

    async def aclose(self) -> None:
        if self._connection:
            await self._connection.close()

    async def _connect(self) -> _Connection:
        """One that has died is started again."""
        async with self._starting:
            if self._connection is None or self._connection.is_over:
                await self.aclose()
                self._connection = _Connection(self._settings, self._folder)
            connection, seconds = self._connection, self._settings.timeout
            try:
                await asyncio.wait_for(connection.wait_until_settled(), seconds)
            except TimeoutError:
                await connection.close()
                raise self._error(f"did not start within its timeout of {seconds:g} s", connection.failure) from None
            if connection.client is None:
                raise self._error("cannot be used", connection.failure)
            return connection

    async def _call(self, name: str, arguments: dict[str, Data], context: ToolContext) -> Data:
        started = time.monotonic()

        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            share = f"{progress:g} of {total:g}" if total else f"{progress:g}"
            context.stream(f"{share}: {message}\n" if message else f"{share}\n")
            if time.monotonic() - started < MAX_PROGRESS_SECONDS:
                context.extend_timeout()

        connection = await self._connect()
        assert connection.client
        try:
            result = await connection.client.call_tool(name, arguments, progress_callback=on_progress)
        except (ConnectionClosedError, SessionNotFoundError) as error:
            await connection.close()
            raise self._error(f"stopped during {name}, which may have taken effect", connection.failure) from error
        except (MCPError, RuntimeError, ValueError) as error:
            raise self._error(f"failed at {name}", connection.explain(error)) from error
        if result.is_error:
            raise self._error(f"failed at {name}", as_text(content_of(result)))
        return with_images(result)

    def _error(self, what: str, why: str) -> ToolError:
        return ToolError(f"the MCP server {self._name!r} {what}" + (f": {why}" if why else ""))


def _as_listed(tool: types.Tool) -> ListedTool:
    return ListedTool(
        name=tool.name,
        description=tool.description or "",
        parameters={"type": "object", "properties": {}} | tool.input_schema,
        read_only=bool(tool.annotations and tool.annotations.read_only_hint),
    )


async def _all_tools(client: mcp.Client) -> list[types.Tool]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _reason(error: BaseException) -> str:
    return shorten(str(error), 300) or type(error).__name__


def _log_tail(log: int) -> str:
    start = max(0, os.fstat(log).st_size - _LOG_TAIL_BYTES)
    lines = os.pread(log, _LOG_TAIL_BYTES, start).decode(errors="replace").splitlines()
    # The first line may be cut, and half of a key would not be masked.
    said = " ".join(" ".join(lines[1:] if start else lines).split())
    return said and f"Its stderr ends: {said}"
