"""Reaches an MCP server over stdio or streamable HTTP."""

import os
import re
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
from flowdeck.engine.tools.launch_settings import filled, filled_map, kept, server_command

# The SDK passes on few variables. Behind a proxy, `uvx` and `npx` need these as well to fetch a server.
_NETWORK_VARIABLE = re.compile(r"(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE|NODE_EXTRA_CA_CERTS")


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
        url = filled(settings.url)
        # No timeout of its own: the start and each call have theirs.
        async with (
            httpx2.AsyncClient(
                headers=filled_map(settings.headers), timeout=None, event_hooks={"response": [on_response]}
            ) as http,
            streamable_http_client(url, http_client=http, max_sse_event_size=MAX_OUTPUT_BYTES) as streams,
        ):
            yield streams
    else:
        shell, *arguments = kept(server_command(settings, folder))
        network = {name: value for name, value in os.environ.items() if _NETWORK_VARIABLE.fullmatch(name)}
        variables = network | filled_map(settings.env)
        parameters = StdioServerParameters(command=shell, args=arguments, env=variables, cwd=folder)
        async with stdio_client(parameters, errlog=log) as streams:
            yield streams
