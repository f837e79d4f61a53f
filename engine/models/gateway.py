"""The way to real models: one attempt at one call, by whichever route suits it."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.journal.events import Usage
from flowdeck.engine.models.api_keys import problem_with
from flowdeck.engine.models.attachments import attachments_in, load_files
from flowdeck.engine.models.base import ModelError, ModelRequest, OnText, Reply
from flowdeck.engine.models.corrections import Corrections, correct
from flowdeck.engine.models.direct import Direct
from flowdeck.engine.models.endpoints import Endpoint, locate
from flowdeck.engine.models.exchange import Exchange, estimate_tokens
from flowdeck.engine.models.faults import TransportError, explain, rejected_json
from flowdeck.engine.models.prices import usage_of
from flowdeck.engine.models.routes import LITELLM, PROTOCOLS, choose_route
from flowdeck.engine.models.through_litellm import ThroughLiteLLM

# A stream that opens with one of these is a refusal, which is not billed.
_REFUSALS = ("rate_limit", "overloaded", "quota", "key", "request", "context", "gone")


class Gateway:
    def __init__(self, environment: Mapping[str, str], read_blob: Callable[[str], bytes] | None = None) -> None:
        """`read_blob` gives the bytes of an attachment."""
        self._read_blob = read_blob
        self._environment = environment
        self._direct, self._litellm = Direct(environment), ThroughLiteLLM(environment)
        self._learned: dict[Endpoint, Corrections] = {}

    async def complete(self, request: ModelRequest, on_text: OnText) -> Reply:
        endpoint = locate(request.llm, self._environment)
        if problem := problem_with(request.llm, endpoint, self._environment):
            raise ModelError("key", problem)
        route = choose_route(request.llm, endpoint, self._environment)
        if route == LITELLM:
            await self._litellm.open()
        else:
            self._direct.open(endpoint)
        if self._read_blob and attachments_in(request.messages):
            request = replace(request, files=await in_thread(partial(load_files, request.messages, self._read_blob)))
        corrections = self._learned.get(endpoint, Corrections())
        while True:
            exchange = Exchange(request, endpoint, route, corrections, on_text)
            try:
                await self._send(exchange)
                return self._conclude(exchange, endpoint)
            except TransportError as error:
                tried = corrections
                if not exchange.has_begun:
                    corrections = correct(tried, error, exchange.call, exchange.route)
                if corrections == tried:
                    return self._fail(exchange, error)
            except ModelError as error:
                error.usage = exchange.usage() if exchange.watch.is_taken else None
                raise
            except asyncio.CancelledError:
                if exchange.watch.is_taken and request.on_dropped:
                    request.on_dropped(exchange.usage())
                raise

    def estimate(self, request: ModelRequest, characters_received: int) -> Usage:
        """Guesses the usage of a call of which only some text is left."""
        entry = locate(request.llm, self._environment).entry
        return usage_of(estimate_tokens(request, characters_received), entry, request.llm.prices)

    async def aclose(self) -> None:
        """Closes the connections that calls have opened."""
        await self._direct.aclose()
        await self._litellm.aclose()

    async def _send(self, exchange: Exchange) -> None:
        sending = exchange.call, exchange.request.llm.options, exchange.reader, exchange.watch
        try:
            async with exchange.watch.limit():
                if exchange.route == LITELLM:
                    await self._litellm.send(*sending)
                else:
                    await self._direct.send(PROTOCOLS[exchange.route], *sending)
        except TransportError as error:
            # A line that breaks after the reply is whole has lost at most its usage.
            if error.status or not exchange.assembler.finish_reason:
                raise

    def _conclude(self, exchange: Exchange, endpoint: Endpoint) -> Reply:
        # Remembered only once it has helped, since some servers quote the whole request in any error.
        known = self._learned.get(endpoint, Corrections())
        size = exchange.call.settings["num_ctx"] if exchange.chooses_context_size else 0
        tokens = exchange.assembler.tokens
        ran_out = bool(size and exchange.assembler.truncated and tokens and tokens.input + tokens.output >= size - 1)
        self._learned[endpoint] = replace(
            exchange.corrections,
            left_out=exchange.corrections.left_out | known.left_out,
            context_size=max(size * 2 if ran_out else size, known.context_size),
            without_reasoning=False,
        )
        if ran_out:
            raise ModelError("cut", f"the reply filled a context of {size:,} tokens. Set `num_ctx` under `options`")
        return exchange.reply()

    def _fail(self, exchange: Exchange, error: TransportError) -> Reply:
        if exchange.request.schema and (text := rejected_json(error)):
            # It goes on as the reply that it was, to be checked and repaired like any other.
            return Reply(text, usage=exchange.usage(), route=exchange.route)
        began = exchange.assembler.size > 0
        fault = explain(error, exchange.endpoint, exchange.request.messages, self._keys(exchange.endpoint), began=began)
        is_billed = exchange.watch.is_taken and fault.fault not in _REFUSALS
        if is_billed or exchange.has_begun or fault.fault == "slip":
            fault.usage = exchange.usage()
        raise fault from None

    def _keys(self, endpoint: Endpoint) -> list[str]:
        """LiteLLM finds some providers' keys for itself, so any in the environment may have been sent."""
        endings = ("_KEY", "_KEY_ID", "_TOKEN", "_TOKEN_BEDROCK", "_SECRET")
        others = (value.strip() for name, value in self._environment.items() if name.endswith(endings))
        return [endpoint.key] if endpoint.key else list(others)
