"""Reaches an MCP server over stdio or streamable HTTP."""

import os
import re
import shlex
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TextIO

import httpx2
from mcp import StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from flowdeck.engine.base.ambient import current_owner
from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES
from flowdeck.engine.flow.agents import McpServer
from flowdeck.engine.tools.base import ToolError

_VARIABLE = re.compile(r"\$\{(\w+)(:-[^}]*)?\}")
# The SDK passes on few variables. Behind a proxy, `uvx` and `npx` need these as well to fetch a server.
_NETWORK_VARIABLE = re.compile(r"(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE|NODE_EXTRA_CA_CERTS")
# The SDK leaves behind the children of a server that exits, and a stuck server if the runner is killed.
# This shell leads the server's process group, and ends all of it when either of the two has gone.
_KEEPER = """
(while kill -0 $PPID; do sleep 1; done; kill -s KILL -- -$$) </dev/null >/dev/null 2>&1 &
"$@" || echo "[it exited with $?]" >&2
kill -s KILL -- -$$
"""


@asynccontextmanager
async def transport(
    settings: McpServer, folder: Path, log: TextIO, on_status: Callable[[int], None]
) -> AsyncIterator[Any]:
    """A server that is started here runs in `folder`, and its stderr goes to `log`.

    `on_status` is told the HTTP status of each request, which the SDK's errors leave out.
    """

    async def on_response(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            on_status(response.status_code)

    # A server that one call starts again serves the whole run, and must not end with that call.
    current_owner.set(None)
    if settings.url:
        url = _filled(settings.url)
        # No timeout of its own: the start and each call have theirs.
        async with (
            httpx2.AsyncClient(
                headers=_filled_map(settings.headers), timeout=None, event_hooks={"response": [on_response]}
            ) as http,
            streamable_http_client(url, http_client=http, max_sse_event_size=MAX_OUTPUT_BYTES) as streams,
        ):
            yield streams
    else:
        arguments = ["-c", _KEEPER, "sh", *map(_filled, _argv(settings, folder))]
        network = {name: value for name, value in os.environ.items() if _NETWORK_VARIABLE.fullmatch(name)}
        variables = network | _filled_map(settings.env)
        parameters = StdioServerParameters(command="/bin/sh", args=arguments, env=variables, cwd=folder)
        async with stdio_client(parameters, errlog=log) as streams:
            yield streams


def _argv(settings: McpServer, folder: Path) -> list[str]:
    command = settings.command or []
    if isinstance(command, str):
        # A program's path may hold spaces.
        command = [command] if os.path.isfile(folder / command) else shlex.split(command)  # noqa: PTH113
    return [*command, *settings.args]


def _filled(text: str) -> str:
    """`${NAME}` or `${NAME:-default}` comes from the run's environment, so that a key is never written in a flow."""
    if unset := [name for name, default in _VARIABLE.findall(text) if name not in os.environ and not default]:
        raise ToolError(f"{unset[0]} is not set. Export it, or put it in .env")
    return _VARIABLE.sub(lambda match: os.environ.get(match[1]) or (match[2] or "").removeprefix(":-"), text)


def _filled_map(written: dict[str, str]) -> dict[str, str]:
    return {name: _filled(text) for name, text in written.items()}
