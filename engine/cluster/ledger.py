"""One budget for all the workers of a run."""

import asyncio
import random

from flowdeck.engine.execution.budget import Ledger
from flowdeck.engine.journal.events import Usage
from flowdeck.engine.store.postgres_lease import LeaseLostError, PostgresLease
from flowdeck.engine.store.writer import Journal


class SharedLedger(Ledger):
    """Calls in flight are counted on the lease, so those of a dead worker go when another takes its place."""

    def __init__(self, journal: Journal, lease: PostgresLease) -> None:
        super().__init__(journal.view)
        self._journal, self._lease = journal, lease

    def _declare(self, in_flight: int) -> tuple[Usage, int]:
        if in_flight == self._in_flight:
            # A place is being given up, and others must not see that before they see what it cost.
            self._journal.commit()
        lease = self._lease
        rows = lease.session.rows("SELECT * FROM flowdeck.reserve(%s, %s, %s)", lease.run, lease.holder, in_flight)
        if not rows:
            raise LeaseLostError
        [(calls, tokens, cost, elsewhere)] = rows
        return Usage(calls=calls, input_tokens=tokens, priced_cost=cost), elsewhere

    async def _wait_for_room(self) -> None:
        # Uneven, so that those who wait do not keep seeing each other's tries.
        await asyncio.sleep(random.uniform(0.05, 0.25))
