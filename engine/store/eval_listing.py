"""Lists evals, which the lists of runs leave out."""

from collections.abc import Iterator
from contextlib import suppress

from flowdeck.engine.journal.summary import RunSummary
from flowdeck.engine.store.base import RunGoneError, Store
from flowdeck.engine.store.listing import Listing


def list_evals(store: Store, limit: int | None = None) -> Iterator[RunSummary]:
    """Yields the newest first."""
    listing = Listing(store)
    for eval_id, data in store.evals(limit):
        with suppress(RunGoneError):
            yield listing.summary(eval_id, data)
