"""The quick way to an OpenAI-compatible server: plain requests over aiohttp, with no import of LiteLLM."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit, urlunsplit

import msgspec

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.models.assembler import Chunk
from flowdeck.engine.models.endpoints import Endpoint
from flowdeck.engine.models.faults import TransportError

if TYPE_CHECKING:
    import ssl

    import aiohttp

_OPENAI = "https://api.openai.com/v1"
_PLAIN_OPTIONS = {"frequency_penalty", "parallel_tool_calls", "presence_penalty", "seed", "stop", "tool_choice", "user"}
_LITELLM_SETTINGS = ("SSL_VERIFY", "SSL_CERTIFICATE", "SSL_SECURITY_LEVEL", "SSL_ECDH_CURVE", "OPENAI_ORGANIZATION")
_LONGEST_ERROR_BYTES = 65_536
_decode = msgspec.json.Decoder(Chunk).decode


class Direct:
    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None
        self._proxies: dict[str, str | None] = {}

    def understands(self, llm: LLM, endpoint: Endpoint) -> bool:
        """LiteLLM rewrites the requests of OpenAI's reasoning models, and knows options and proxies of its own."""
        entry = endpoint.entry if endpoint.provider == "openai" else {}
        plain_model = endpoint.is_own_server or (entry.get("mode") == "chat" and not entry.get("supports_reasoning"))
        return (
            plain_model
            and llm.options.keys() <= _PLAIN_OPTIONS
            and not any(map(os.environ.get, _LITELLM_SETTINGS))
            and "@" not in urlsplit(endpoint.base_url).netloc
            and (self._proxy_for(_url_of(endpoint)) or "http://").startswith("http://")
        )

    async def open(self) -> None:
        if self._session is None:
            import aiohttp

            tracing = aiohttp.TraceConfig()
            tracing.on_connection_reuseconn.append(_note_reuse)
            # The flow decides how many calls run at once, and the gateway how long one may be silent.
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                timeout=aiohttp.ClientTimeout(),
                cookie_jar=aiohttp.DummyCookieJar(),
                trace_configs=[tracing],
            )

    async def send(self, endpoint: Endpoint, body: dict[str, Data], on_chunk: Callable[[Chunk], None]) -> None:
        import aiohttp

        try:
            async with await self._post(endpoint, msgspec.json.encode(body | {"model": endpoint.name})) as response:
                if response.status >= 300:
                    said = await _read(response, _LONGEST_ERROR_BYTES)
                    raise TransportError(said.decode(errors="replace"), response.status, response.headers)
                await _read_reply(response, on_chunk)
        except aiohttp.ClientHttpProxyError as error:
            # Its own text holds the proxy's address, password and all.
            raise TransportError(f"the proxy answered {error.status} {error.message}") from None
        except (aiohttp.ClientError, OSError, UnicodeError) as error:
            raise TransportError(str(error) or type(error).__name__) from None

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    async def _post(self, endpoint: Endpoint, body: bytes) -> "aiohttp.ClientResponse":
        import aiohttp

        assert self._session
        url = _url_of(endpoint)
        headers = {"Content-Type": "application/json"}
        if endpoint.key:
            headers["Authorization"] = f"Bearer {endpoint.key}"
        while True:
            connection = {"reused": False}
            try:
                return await self._session.post(
                    url,
                    data=body,
                    headers=headers,
                    proxy=self._proxy_for(url),
                    ssl=_trusted(os.environ.get("SSL_CERT_FILE")) if url.startswith("https") else True,
                    trace_request_ctx=connection,
                )
            except aiohttp.ClientConnectionError:
                # Servers close a kept connection without notice, llama.cpp just as the next request sets out.
                if not connection["reused"]:
                    raise

    def _proxy_for(self, url: str) -> str | None:
        """aiohttp's own look-up takes a thread for each request, and would send a password from `.netrc`."""
        if url not in self._proxies:
            from urllib.request import getproxies, proxy_bypass

            parts, proxies = urlsplit(url), getproxies()
            proxy = proxies.get(parts.scheme) or proxies.get("all")
            if proxy and "://" not in proxy:
                proxy = f"http://{proxy}"
            self._proxies[url] = proxy if proxy and not proxy_bypass(parts.netloc) else None
        return self._proxies[url]


async def _note_reuse(_session: object, trace: Any, _about: object) -> None:
    trace.trace_request_ctx["reused"] = True


def _url_of(endpoint: Endpoint) -> str:
    parts = urlsplit(endpoint.base_url or _OPENAI)
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    if endpoint.provider == "ollama_chat":
        path = f"{path.removesuffix('/v1')}/v1"
    return urlunsplit(parts._replace(path=f"{path}/chat/completions"))


@cache
def _trusted(own_file: str | None) -> "ssl.SSLContext":
    """The system's authorities, which some builds of Python cannot find, and those that LiteLLM trusts."""
    import ssl

    import certifi

    context = ssl.create_default_context()
    if not own_file:
        context.load_verify_locations(certifi.where())
    return context


async def _read_reply(response: "aiohttp.ClientResponse", on_chunk: Callable[[Chunk], None]) -> None:
    """Reads server-sent events, each of which is one chunk on one line, or else one whole reply."""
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
                    on_chunk(_chunk_from(data))
            elif not streamed and not line.startswith(b":"):
                others += line
    if not streamed and (whole := (others + pending).strip()):
        if not whole.startswith(b"{"):
            raise TransportError("the answer is not a chat reply, as if from a web page", response.status)
        on_chunk(_chunk_from(whole))
    elif pending.startswith(b"data:") and pending.endswith(b"}"):
        on_chunk(_chunk_from(pending[5:]))
    return None


def _chunk_from(data: bytearray) -> Chunk:
    try:
        chunk = _decode(data)
    except (ValueError, RecursionError) as error:
        raise TransportError(f"a piece of the reply could not be read: {error}") from None
    if chunk.error:
        code = chunk.error.get("code") if isinstance(chunk.error, dict) else None
        raise TransportError(chunk.error, code if isinstance(code, int) and 400 <= code < 600 else 500)
    return chunk


async def _let_it_end(response: "aiohttp.ClientResponse") -> None:
    """A connection is used again only once its body has ended, which a careless server may never do."""
    if not response.content.is_eof():
        with suppress(TimeoutError):
            async with asyncio.timeout(0.1):
                await response.content.wait_eof()


async def _read(response: "aiohttp.ClientResponse", most: int) -> bytes:
    try:
        return await response.content.readexactly(most)
    except asyncio.IncompleteReadError as all_of_it:
        return all_of_it.partial
