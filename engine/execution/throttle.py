"""Paces requests: the flow's cap on requests a minute, and providers that asked us to wait."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Mapping

from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.models.endpoints import locate

_MINUTE = 60


class Throttle:
    def __init__(self, requests_per_minute: int | None, view: RunView, environment: Mapping[str, str]) -> None:
        """The view tells what earlier runners of this run sent, so that a pause does not lift the cap."""
        earlier = _sending_times(view) if requests_per_minute else []
        self._sent = deque(earlier, maxlen=requests_per_minute or 0)
        self._environment = environment
        self._closed_until: dict[tuple[str, str], float] = {}

    def hold(self, llm: LLM, seconds: float) -> None:
        """Keeps every branch away from this model's provider for a while."""
        provider = self._provider(llm)
        self._closed_until[provider] = max(self._closed_until.get(provider, 0), time.monotonic() + seconds)

    async def wait_turn(self, llm: LLM, on_wait: Callable[[str, float], None]) -> None:
        while True:
            now = time.monotonic()
            waits = {"the provider's rate limit": self._closed_until.get(self._provider(llm), 0) - now}
            if self._sent and len(self._sent) == self._sent.maxlen:
                waits["requests_per_minute"] = self._sent[0] + _MINUTE - now
            reason, seconds = max(waits.items(), key=lambda wait: wait[1])
            if seconds <= 0:
                self._sent.append(now)
                return
            on_wait(reason, seconds)
            await asyncio.sleep(seconds)

    def _provider(self, llm: LLM) -> tuple[str, str]:
        endpoint = locate(llm, self._environment)
        return endpoint.provider, endpoint.base_url


def _sending_times(view: RunView) -> list[float]:
    """On this process's monotonic clock."""
    now, offset = time.time(), time.monotonic() - time.time()
    return sorted(
        min(tried.started.at, now) + offset
        for node in view.nodes.values()
        for tried in node.attempts
        if tried.started and tried.started.kind == "model" and not (tried.ended and tried.ended.reused_from)
    )
