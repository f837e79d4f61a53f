"""A store that reads the runs of a real one, and keeps nothing."""

from collections.abc import Iterator, Sequence
from typing import NoReturn

from flowdeck.engine.journal.events import Event, RunCreated
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.blobs import blob_digest
from flowdeck.engine.store.unpacking import Values


class ScratchLease:
    def append(self, events: Sequence[Event], *, sync: bool = False, summary: bytes | None = None) -> None:
        """Drops the events. The journal's view has them."""

    def release(self) -> None:
        pass


class ScratchStore(Store):
    """A run that is created here exists only in memory, with its blobs."""

    def __init__(self, real: Store) -> None:
        super().__init__()
        self._real = real
        self._created: dict[str, RunCreated] = {}
        self._held: dict[str, bytes] = {}

    def create(self, run_id: str, created: RunCreated, blobs: Sequence[bytes] = ()) -> None:
        self._created[run_id] = created
        for data in blobs:
            self.put_blob(run_id, data)

    def first_event(self, run_id: str, *, brief: bool = False, values: Values | None = None) -> tuple[int, RunCreated]:
        if run_id in self._created:
            return 0, self._created[run_id]
        return self._real.first_event(run_id, brief=brief, values=values)

    def read(
        self, run_id: str, after: int = 0, *, brief: bool = False, values: Values | None = None
    ) -> Iterator[tuple[int, Event]]:
        return iter(()) if run_id in self._created else self._real.read(run_id, after, brief=brief, values=values)

    def read_commands(self, run_id: str, after: int) -> list[tuple[int, Event]]:
        return []

    def runs(self, prefix: str = "", limit: int | None = None) -> list[tuple[str, bytes | None]]:
        return self._real.runs(prefix, limit)

    def put_blob(self, run_id: str, data: bytes) -> str:
        self._held[digest := blob_digest(data)] = data
        return digest

    def get_blob(self, digest: str) -> bytes:
        return self._held[digest] if digest in self._held else self._real.get_blob(digest)

    def is_leased(self, run_id: str) -> bool:
        return run_id in self._created or self._real.is_leased(run_id)

    def close(self) -> None:
        """The real store is its owner's to close."""

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        raise NotImplementedError("A plan does not do this with a store.")

    @property
    def tokens(self) -> NoReturn:
        self._refuse()

    evals = runs_of_eval = wait = lease = delete = reclaim_space = _send = _put = _refuse
    _blob_chunks = _pages = _end_row = _open_pause_ids = _pause_rows = _refuse
