"""Lists runs without loading what they made, and loads whole results one at a time."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from flowdeck.engine.journal.events import RunStopped
from flowdeck.engine.journal.failures import Failure
from flowdeck.engine.journal.result import RunResult
from flowdeck.engine.journal.summary import RunSummary, decode_summary
from flowdeck.engine.store.base import RunGoneError, Store
from flowdeck.engine.store.reading import Follower, load_view
from flowdeck.engine.store.unpacking import UnreadableRunError


class Listing:
    """Lists runs again and again, so that each look costs only what has changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._running: dict[str, Follower] = {}
        # Runs with no saved summary and no runner, each with the position that it was read to.
        self._still: dict[str, tuple[int, RunSummary]] = {}

    def look(self, limit: int | None = None) -> list[RunSummary]:
        """Gives the newest first."""
        summaries = []
        for run_id, data in self._store.runs(limit=limit):
            with suppress(RunGoneError):
                summaries.append(self.summary(run_id, data))
        running = {summary.id for summary in summaries if summary.status == "running"}
        self._running = {run_id: follower for run_id, follower in self._running.items() if run_id in running}
        return summaries

    def summary(self, run_id: str, data: bytes | None) -> RunSummary:
        """Takes a row of `Store.runs`."""
        if saved := decode_summary(data):
            return saved.summary
        try:
            return self._read(run_id)
        except UnreadableRunError as error:
            self._running.pop(run_id, None)
            self._still[run_id] = 0, (summary := _unreadable(self._store, run_id, error))
            return summary

    def _read(self, run_id: str) -> RunSummary:
        if run_id in self._still:
            position, summary = self._still[run_id]
            # A run that could not be read stays so.
            if not position or not any(self._store.read(run_id, position, brief=True)):
                return summary
            del self._still[run_id]
        follower = self._running.pop(run_id, None) or Follower(self._store, run_id, brief=True)
        follower.poll()
        summary = RunSummary.of(follower.view)
        if summary.status == "running":
            self._running[run_id] = follower
        else:
            self._still[run_id] = follower.position, summary
        return summary


def list_summaries(store: Store, limit: int | None = None) -> list[RunSummary]:
    """Gives the newest first."""
    return Listing(store).look(limit)


def iter_summaries(store: Store) -> Iterator[RunSummary]:
    """Yields the newest first, for a caller that stops once it has enough."""
    for run_id, data in store.runs():
        with suppress(RunGoneError):
            yield Listing(store).summary(run_id, data)


def summary_of(store: Store, run_id: str) -> RunSummary:
    return Listing(store).summary(run_id, store.saved_summary(run_id))


def iter_results(store: Store, limit: int | None = None, prefix: str = "") -> Iterator[RunResult]:
    """Yields the newest first, each with its output, variables and reviews, and keeps none of them."""
    for run_id, data in store.runs(prefix, limit):
        with suppress(RunGoneError):
            yield _listed_result(store, run_id, data)


def result_of(store: Store, run_id: str) -> RunResult:
    return _result(store, run_id, store.saved_summary(run_id))


def _result(store: Store, run_id: str, data: bytes | None) -> RunResult:
    """Reads at most the first and last events of a completed run, and the whole journal of any other."""
    if (saved := decode_summary(data)) and saved.result:
        if saved.has_values:
            return saved.result
        last = store.last_event(run_id)
        if isinstance(last, RunStopped) and last.variables is not None:
            given = store.created(run_id).given_variables if saved.summary.given_variables else {}
            return msgspec.structs.replace(
                saved.result, output=last.output, variables=last.variables, given_variables=given
            )
    result = RunResult.of(view := load_view(store, run_id))
    # Without its cycles the view is freed now. The garbage collector would let the values of many runs pile up.
    for node in view.nodes.values():
        node.parent = None
    return result


def _listed_result(store: Store, run_id: str, data: bytes | None) -> RunResult:
    try:
        return _result(store, run_id, data)
    except UnreadableRunError as error:
        known = _unreadable(store, run_id, error)
        return RunResult(
            id=run_id,
            status=known.status,
            error=known.error,
            failure=known.failure,
            name=known.name,
            started_at=known.started_at,
            rerun_of=known.rerun_of,
        )


def _unreadable(store: Store, run_id: str, error: UnreadableRunError) -> RunSummary:
    """Says what is wrong with the run, and what its first event tells, if that one can be read."""
    summary = RunSummary(id=run_id, status=error.status)
    with suppress(UnreadableRunError):
        summary = RunSummary.of(Follower(store, run_id, brief=True).view)
    failure = Failure.of(error)
    return msgspec.structs.replace(summary, status=error.status, error=str(error), failure=failure, updated_at=None)
