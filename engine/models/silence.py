"""Tells a model that thinks in silence from a line that has gone dead."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.models.assembler import Assembler
from flowdeck.engine.models.base import ModelError
from flowdeck.engine.models.endpoints import Endpoint

# A model that is thinking gets this many times `timeout`.
_THINKING_FACTOR = 10
_LONGEST_THOUGHT_SECONDS = 3600


class Watch:
    """Follows one request. The transport reports to it what it hears."""

    def __init__(
        self, llm: LLM, endpoint: Endpoint, reply: Assembler, clock: Callable[[], float] = time.monotonic
    ) -> None:
        # The request has gone out and has not been refused, so the provider may bill it.
        self.is_taken = False
        self._llm, self._endpoint, self._reply = llm, endpoint, reply
        self._now = clock
        self._heard_at = self._grew_at = self._now()
        self._size = 0
        self._is_assumed_alive = False

    def heard(self) -> None:
        """Notes that something came, once it has been read."""
        self._heard_at = self._now()
        if self._reply.size > self._size:
            self._size, self._grew_at = self._reply.size, self._heard_at

    def assume_alive(self) -> None:
        """Takes the line for alive from now on, for a transport that hides keep-alives."""
        self._is_assumed_alive = True

    @asynccontextmanager
    async def limit(self) -> AsyncIterator[None]:
        """Raises ModelError once the silence has lasted too long."""
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        # One timer that looks back, since moving a deadline at each chunk would cost more than reading the chunk.
        def look() -> None:
            nonlocal timer
            left = self.deadline() - self._now()
            if left > 0:
                timer = loop.call_later(min(left, self._llm.timeout), look)
            else:
                scope.reschedule(0)

        timer = loop.call_later(self._llm.timeout, look)
        try:
            async with asyncio.timeout(None) as scope:
                yield
        except TimeoutError:
            if not self._reply.finish_reason:
                raise self._timed_out() from None
        finally:
            timer.cancel()

    def deadline(self) -> float:
        """Gives the time at which the request is given up, unless more is heard."""
        timeout, reply, endpoint = self._llm.timeout, self._reply, self._endpoint
        long = timeout * _THINKING_FACTOR
        if reply.is_busy:
            return min(self._heard_at + long, self._grew_at + max(long, _LONGEST_THOUGHT_SECONDS))
        # A model that the table lacks may be one that reasons, or may run on a slow machine.
        may_be_thinking = endpoint.reasons or endpoint.is_own_server or not endpoint.entry
        if reply.has_answer or not may_be_thinking or not self.is_taken:
            return self._grew_at + timeout
        if "timeout" not in self._llm.model_fields_set or self._is_assumed_alive:
            return self._grew_at + long
        return min(self._heard_at + timeout, self._grew_at + long)

    def _timed_out(self) -> ModelError:
        waited = round((self.deadline() - self._grew_at) / self._llm.timeout) * self._llm.timeout
        advice = "If the model is only slow, raise `timeout` under `llm`"
        # After so long a wait, the same request would most likely be paid for and lost again.
        is_long = waited >= self._llm.timeout * _THINKING_FACTOR
        message = f"timed out: {self._endpoint.place} sent nothing for {waited:g} s. {advice}"
        return ModelError("stalled" if is_long else "unavailable", message)
