"""The shared store as a worker uses it."""

from collections.abc import Iterator

from flowdeck.engine.journal.events import Event
from flowdeck.engine.store.postgres import PostgresStore
from flowdeck.engine.store.postgres_connection import Session
from flowdeck.engine.store.postgres_lease import PostgresLease


class SeizingStore(PostgresStore):
    """Takes a lease without asking whether its holder lives, as Temporal has given up on that one."""

    def __init__(self, session: Session, granted: float, part: str = "") -> None:
        super().__init__(session)
        self._granted, self.part = granted, part
        self.latest_lease: PostgresLease | None = None

    def lease(self, run_id: str) -> PostgresLease | None:
        lease = PostgresLease(self.session, self.number(run_id), self.part)
        self.latest_lease = lease if lease.seize(self._granted) else None
        return self.latest_lease


class BatchStore(SeizingStore):
    """Shows only the events that one batch needs, so that its cost does not grow with the run."""

    def _pages(self, run_id: str, after: int) -> Iterator[list[tuple[int, bytes]]]:
        # The second test lets the planner use the partial index.
        return self._select_pages(run_id, after, "part IS NULL OR (part = %s AND part <> '')", self.part)

    def read_commands(self, run_id: str, after: int) -> list[tuple[int, Event]]:
        return list(self.select(run_id, after, "command IS NOT NULL AND (part IS NULL OR part = %s)", self.part))
