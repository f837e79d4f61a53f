"""Holds a run to its budget across all its branches. What was spent comes from the journal, so it survives a resume."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from flowdeck.engine.execution.exceptions import RunEnded
from flowdeck.engine.journal.events import Usage
from flowdeck.engine.journal.failures import Failure
from flowdeck.engine.journal.view import RunView

# What a call in flight is taken to cost until one has been measured.
_TYPICAL_CALL = Usage(calls=1, input_tokens=1_000, priced_cost=0.01)


class Ledger:
    def __init__(self, view: RunView) -> None:
        self._view = view
        self._in_flight = 0
        self._settled = asyncio.Event()

    @asynccontextmanager
    async def reserve(self) -> AsyncIterator[None]:
        """Holds a place for one model call. Its usage must be in the journal before the place is given up."""
        while self._view.budget and not self._admit():
            await self._wait_for_room()
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._settled.set()
            if self._view.budget:
                self._declare(self._in_flight)

    def _declare(self, in_flight: int) -> tuple[Usage, int]:
        """Makes known how many calls are in flight here. Gives what is spent, and the calls in flight elsewhere."""
        return self._view.usage, 0

    async def _wait_for_room(self) -> None:
        self._settled.clear()
        await self._settled.wait()

    def _admit(self) -> bool:
        """False while calls in flight may use up the budget."""
        # The place is taken before the look, so that of two who ask at once the second sees the first.
        usage, elsewhere = self._declare(self._in_flight + 1)
        in_flight = self._in_flight + elsewhere
        if (kind := self._reached(usage, in_flight)) is None:
            return True
        self._declare(self._in_flight)
        if in_flight:
            return False
        limit = f"{self._view.budget[kind]:.10g}"
        hint = f"flowdeck resume {self._view.id} --budget {kind}=N"
        reason = f"The budget of {limit} {kind} is used up."
        raise RunEnded(
            "limit", f"{reason} To raise it and go on: {hint}", Failure(address="", code="budget", reason=reason)
        )

    def _reached(self, usage: Usage, in_flight: int) -> str | None:
        """The limit that is reached if each call in flight costs as much as the average so far."""
        spent, sample = usage.by_budget(), (usage if usage.calls else _TYPICAL_CALL).by_budget()
        expected = {kind: spent[kind] + in_flight * sample[kind] / sample["calls"] for kind in spent}
        return next((kind for kind, limit in self._view.budget.items() if expected[kind] >= limit), None)
