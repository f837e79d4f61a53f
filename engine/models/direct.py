"""Sends a request over aiohttp and passes on each event of the reply, with no import of LiteLLM."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec

from flowdeck.engine.base.certificates import trusted
from flowdeck.engine.base.data import Data
from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES
from flowdeck.engine.models.base import ModelError
from flowdeck.engine.models.endpoints import Endpoint
from flowdeck.engine.models.faults import TransportError
from flowdeck.engine.models.network import proxy_for
from flowdeck.engine.models.protocols.base import Call, Reader, WireProtocol
from flowdeck.engine.models.silence import Watch

if TYPE_CHECKING:
    import ssl

    import aiohttp

_LONGEST_ERROR_BYTES = 65_536
# How long a server has to end its stream once the reply is whole.
_ENDING_SECONDS = 0.1


@dataclass
class _Trace:
    watch: Watch
    is_reused: bool = False


class Direct:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        # By proxy.
        self._sessions: dict[str | None, aiohttp.ClientSession] = {}

    def open(self, endpoint: Endpoint) -> "aiohttp.ClientSession":
        """Does what is slow only once, so that it does not count as the server's silence."""
        proxy = proxy_for(endpoint, self._environment)
        if proxy not in self._sessions:
            self._sessions[proxy] = _new_session(proxy)
        return self._sessions[proxy]

    async def send(
        self, protocol: WireProtocol, call: Call, options: dict[str, Data], reader: Reader, watch: Watch
    ) -> None:
        """Sends one request, with no retry. Raises TransportError, and lets through what the reader raises."""
        import aiohttp

        url, headers = protocol.address(call.endpoint, self._environment)
        headers |= {"Content-Type": "application/json", **options.get("extra_headers", {})}
        body = msgspec.json.encode(protocol.body(call) | options.get("extra_body", {}))
        try:
            async with await self._post(call.endpoint, url, headers, body, watch) as response:
                if response.status >= 300:
                    watch.is_taken = False
                    said = await _read(response, _LONGEST_ERROR_BYTES)
                    raise TransportError(said.decode(errors="replace"), response.status, response.headers)
                await _read_reply(response, reader, watch, lines_are_events=protocol.NAME == "ollama")
        except aiohttp.ClientHttpProxyError as error:
            # Its own text holds the proxy's address, password and all.
            raise TransportError(f"the proxy answered {error.status} {error.message}") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise TransportError(str(error) or type(error).__name__) from None

    async def aclose(self) -> None:
        for session in self._sessions.values():
            await session.close()

    async def _post(
        self, endpoint: Endpoint, url: str, headers: dict[str, str], body: bytes, watch: Watch
    ) -> "aiohttp.ClientResponse":
        import aiohttp

        session, tls = self.open(endpoint), self._tls() if url.startswith("https") else True
        while True:
            trace = _Trace(watch)
            try:
                # A redirect could take the key to another host, since aiohttp strips only `Authorization`.
                redirects = not headers.keys() & {"x-api-key", "api-key"}
                return await session.post(
                    url, data=body, headers=headers, ssl=tls, allow_redirects=redirects, trace_request_ctx=trace
                )
            except aiohttp.ClientConnectionError:
                watch.is_taken = False
                # Servers close a kept connection without notice, llama.cpp just as the next request sets out.
                if not trace.is_reused:
                    raise
            except Exception as error:
                if not type(error).__module__.startswith(("aiohttp_socks", "python_socks")):
                    raise
                raise TransportError(f"the proxy failed: {error}") from None

    def _tls(self) -> "ssl.SSLContext":
        try:
            return trusted(self._environment.get("SSL_CERT_FILE") or None)
        except OSError as error:
            raise ModelError("request", f"the certificates in SSL_CERT_FILE cannot be read: {error}") from None


def _new_session(proxy: str | None) -> "aiohttp.ClientSession":
    import aiohttp

    tracing = aiohttp.TraceConfig()
    tracing.on_connection_reuseconn.append(_note_reuse)
    tracing.on_request_headers_sent.append(_note_sent)
    # The flow decides how many calls run at once, and the gateway how long one may be silent.
    if proxy and proxy.startswith("socks"):
        from aiohttp_socks import ProxyConnector

        address = proxy.replace("socks5h:", "socks5:").replace("socks://", "socks5://")
        try:
            connector: aiohttp.TCPConnector = ProxyConnector.from_url(address, limit=0)
        except ValueError:
            raise ModelError("request", "the proxy must be an address such as socks5://localhost:1080") from None
        proxy = None
    else:
        connector = aiohttp.TCPConnector(limit=0)
    return aiohttp.ClientSession(
        connector=connector,
        proxy=proxy,
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
        trace_configs=[tracing],
    )


async def _note_reuse(_session: object, context: Any, _about: object) -> None:
    # A request that is no model call has no trace.
    if context.trace_request_ctx:
        context.trace_request_ctx.is_reused = True


async def _note_sent(_session: object, context: Any, _about: object) -> None:
    if context.trace_request_ctx:
        context.trace_request_ctx.watch.is_taken = True


async def _read_reply(
    response: "aiohttp.ClientResponse", reader: Reader, watch: Watch, *, lines_are_events: bool
) -> None:
    """Reads server-sent events or JSON lines, each of which is on one line, or else one whole reply."""
    pending, others, streamed = bytearray(), bytearray(), False
    while received := await response.content.readany():
        pending += received
        if len(pending) + len(others) > MAX_OUTPUT_BYTES:
            raise TransportError(f"it sent over {MAX_OUTPUT_BYTES >> 20} MB that is not a chat reply", response.status)
        if b"\n" not in received:
            continue
        *lines, pending = pending.split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                streamed, data = True, line[5:].strip()
                if data == b"[DONE]":
                    return await _let_it_end(response)
                if data:
                    reader.read(data)
            elif lines_are_events and line.startswith(b"{"):
                streamed = True
                reader.read(line)
            elif not streamed and not line.startswith((b":", b"event:")):
                others += line
        watch.heard()
        if reader.is_over:
            return await _let_it_end(response)
    _read_rest(pending if streamed else others + pending, reader, streamed=streamed)
    return None


def _read_rest(rest: bytearray, reader: Reader, *, streamed: bool) -> None:
    rest = rest.strip().removeprefix(b"data:").lstrip()
    if rest.startswith(b"{") and (rest.endswith(b"}") or not streamed):
        reader.read(rest)
    elif rest and not streamed:
        raise TransportError("the answer is not a chat reply, as if from a web page", 200)


async def _let_it_end(response: "aiohttp.ClientResponse") -> None:
    """A connection is used again only once its body has ended, which a careless server may never do."""
    if not response.content.is_eof():
        with suppress(TimeoutError):
            async with asyncio.timeout(_ENDING_SECONDS):
                await response.content.wait_eof()


async def _read(response: "aiohttp.ClientResponse", most: int) -> bytes:
    try:
        return await response.content.readexactly(most)
    except asyncio.IncompleteReadError as all_of_it:
        return all_of_it.partial
