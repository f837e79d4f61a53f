"""The way to real models: one attempt at one call, over whichever transport suits it."""

import asyncio
import os
import re
from collections.abc import Callable
from typing import Protocol

import msgspec

from flowdeck.engine.base.data import Data
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.journal.events import Usage
from flowdeck.engine.journal.messages import ChatMessage
from flowdeck.engine.models.api_keys import problem_with
from flowdeck.engine.models.assembler import Assembler, Chunk
from flowdeck.engine.models.base import ModelError, ModelRequest, OnText, Reply
from flowdeck.engine.models.catalog import Tokens, cost_of
from flowdeck.engine.models.direct import Direct
from flowdeck.engine.models.endpoints import Endpoint, locate
from flowdeck.engine.models.faults import TransportError, explain
from flowdeck.engine.models.through_litellm import ThroughLiteLLM

_CHARS_PER_TOKEN = 4
# Parts of a request that a call can do without, and how a server that does not know one names it.
_EXTRAS = {
    "response_format": re.compile(r"response.?(format|schema)|json.?schema|grammar", re.IGNORECASE),
    "stream_options": re.compile(r"stream_options|include_usage"),
}
_TOOL_OPTIONS = ("parallel_tool_calls", "tool_choice")


class Transport(Protocol):
    async def open(self) -> None:
        """Does what is slow only once, so that it does not count as the server's silence."""

    async def send(self, endpoint: Endpoint, body: dict[str, Data], on_chunk: Callable[[Chunk], None]) -> None:
        """Sends one chat request, with no retry. Raises TransportError, and lets through what `on_chunk` raises."""


class Gateway:
    def __init__(self) -> None:
        self._direct, self._litellm = Direct(), ThroughLiteLLM()
        self._unknown_extras: dict[Endpoint, set[str]] = {}

    async def complete(self, request: ModelRequest, on_text: OnText) -> Reply:
        endpoint = locate(request.llm, os.environ)
        if problem := problem_with(request.llm, endpoint, os.environ):
            raise ModelError("key", problem)
        assembler = Assembler(on_text)
        try:
            await self._exchange(request, endpoint, assembler)
            text, reasoning, calls = assembler.finish(len(request.messages))
        except ModelError as error:
            if assembler.size or assembler.tokens:
                error.usage = _usage(request, endpoint, assembler)
            raise
        truncated = assembler.finish_reason in ("length", "max_tokens")
        usage = _usage(request, endpoint, assembler)
        return Reply(text, reasoning, calls, truncated, usage, estimated=assembler.tokens is None)

    async def aclose(self) -> None:
        """Closes the connections that calls have opened."""
        await self._direct.aclose()
        await self._litellm.aclose()

    async def _exchange(self, request: ModelRequest, endpoint: Endpoint, assembler: Assembler) -> None:
        transport = self._transport_for(request.llm, endpoint)
        await transport.open()
        left_out = set(self._unknown_extras.get(endpoint, ()))
        while True:
            body = {name: part for name, part in _body(request, endpoint).items() if name not in left_out}
            try:
                await _listen(transport, endpoint, body, assembler, request.llm.timeout)
                break
            except TransportError as error:
                if assembler.finish_reason and error.status is None:
                    # The reply is whole. At most its usage was lost.
                    break
                began = assembler.size > 0
                blamed = [name for name, named in _EXTRAS.items() if name in body and named.search(error.said)]
                if not blamed or error.status not in (400, 422) or began:
                    raise explain(error, endpoint, request.messages, _keys(endpoint), began=began) from None
                left_out.add(blamed[0])
        # Remembered only once it has helped, since some servers quote the whole request in any error.
        if left_out:
            self._unknown_extras[endpoint] = left_out

    def _transport_for(self, llm: LLM, endpoint: Endpoint) -> Transport:
        forced = os.environ.get("FLOWDECK_TRANSPORT", "").strip().lower() == "litellm"
        return self._direct if not forced and self._direct.understands(llm, endpoint) else self._litellm


async def _listen(
    transport: Transport, endpoint: Endpoint, body: dict[str, Data], assembler: Assembler, patience: float
) -> None:
    """Gives up once the reply has not grown for `patience` seconds. Keep-alive lines do not count as growth."""
    loop = asyncio.get_running_loop()
    heard_at = loop.time()
    timer: asyncio.TimerHandle

    def on_chunk(chunk: Chunk) -> None:
        nonlocal heard_at
        size = assembler.size
        assembler.add(chunk)
        if assembler.size > size:
            heard_at = loop.time()

    # One timer that looks back, since moving a deadline at each chunk would cost more than reading the chunk.
    def look() -> None:
        nonlocal timer
        if heard_at + patience > loop.time():
            timer = loop.call_at(heard_at + patience, look)
        else:
            deadline.reschedule(0)

    timer = loop.call_later(patience, look)
    try:
        async with asyncio.timeout(None) as deadline:
            await transport.send(endpoint, body, on_chunk)
    except TimeoutError:
        if not assembler.finish_reason:
            advice = "If the model is only slow, raise `timeout` under `llm`"
            raise ModelError(
                "unavailable", f"timed out: {endpoint.place} sent nothing for {patience:g} s. {advice}"
            ) from None
    finally:
        timer.cancel()


def _chat(request: ModelRequest) -> list[ChatMessage]:
    return [message.as_chat() for message in request.messages]


def _body(request: ModelRequest, endpoint: Endpoint) -> dict[str, Data]:
    llm = request.llm
    settings = {"temperature": llm.temperature, "max_tokens": llm.max_tokens, "top_p": llm.top_p}
    body = {name: value for name, value in llm.options.items() if request.tools or name not in _TOOL_OPTIONS}
    body |= {name: value for name, value in settings.items() if value is not None}
    body |= {"messages": _chat(request), "stream": True, "stream_options": {"include_usage": True}}
    if request.tools:
        body["tools"] = request.tools
    # Providers take only a schema for an object. Their strict mode would refuse most that people write.
    holds_to_schema = endpoint.is_own_server or endpoint.entry.get("supports_response_schema")
    if request.schema and request.schema.get("type") == "object" and holds_to_schema:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": request.schema}}
    return body


def _usage(request: ModelRequest, endpoint: Endpoint, assembler: Assembler) -> Usage:
    tokens = assembler.tokens
    if tokens is None:
        sent = len(msgspec.json.encode([_chat(request), request.tools]))
        tokens = Tokens(-(-sent // _CHARS_PER_TOKEN), -(-assembler.size // _CHARS_PER_TOKEN))
    cost = cost_of(tokens, endpoint.entry, request.llm.prices)
    return Usage(
        calls=1,
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        priced_cost=cost or 0.0,
        unpriced_calls=int(cost is None),
    )


def _keys(endpoint: Endpoint) -> list[str]:
    """LiteLLM finds some providers' keys for itself, so any in the environment may have been sent."""
    others = (value.strip() for name, value in os.environ.items() if name.endswith(("_KEY", "_KEY_ID", "_TOKEN")))
    return [endpoint.key] if endpoint.key else list(others)
