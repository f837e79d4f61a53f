"""`client.history`: finding, listing, following, exporting and pruning stored runs."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Literal, get_args

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.journal.chains import as_conversations
from flowdeck.engine.journal.events import Event, RunCreated, RunStatus, RunStopped
from flowdeck.engine.journal.result import RunResult, UnreadableStatus
from flowdeck.engine.journal.summary import RunSummary, decode_summary
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.listing import Listing, iter_results, iter_summaries, list_summaries, result_of, summary_of
from flowdeck.engine.store.reading import Follower as Follower, find_run, load_view

if TYPE_CHECKING:
    from flowdeck.engine.api.event_reader import EventReader
    from flowdeck.engine.runner.prune import WhyKept

STATUSES = (*get_args(RunStatus), *get_args(UnreadableStatus))


class History:
    """Only `find` takes the start of an id. Every other method of the client takes all of it."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def find(self, prefix: str) -> str:
        """Returns the id that starts with `prefix`. Raises UsageError unless there is exactly one."""
        return find_run(self._store, prefix)

    def ids(self, prefix: str = "", limit: int | None = None) -> list[str]:
        return [run_id for run_id, _ in self._store.runs(prefix, limit)]

    def summaries(self, limit: int | None = None, statuses: Collection[str] = ()) -> list[RunSummary]:
        """Lists runs without their outputs, newest first. With `statuses`, `limit` counts the runs that have one."""
        if statuses:
            return list(islice(self._with_status(statuses), limit))
        return list_summaries(self._store, limit)

    def conversations(self, limit: int) -> list[RunSummary]:
        """Lists runs as `summaries` does, but of each chain of follow-ups only the latest."""
        asked = limit
        while len(found := self.summaries(asked)) == asked and len(as_conversations(found)) < limit:
            asked *= 4
        return as_conversations(found)[:limit]

    def stopped(self, limit: int) -> list[RunSummary]:
        """Lists those of the newest runs that a runner has left at a stop. It reads no journal."""
        return [saved.summary for _, data in self._store.runs(limit=limit) if (saved := decode_summary(data))]

    def summary(self, run_id: str) -> RunSummary:
        return summary_of(self._store, run_id)

    def listing(self) -> Listing:
        """Returns a reader of summaries for a caller that looks again and again."""
        return Listing(self._store)

    def results(self, limit: int | None = None, statuses: Collection[str] = ()) -> Iterator[RunResult]:
        """Yields runs with their outputs, newest first, loading one at a time."""
        if not statuses:
            return iter_results(self._store, limit)
        found = (result for run in self._with_status(statuses) for result in iter_results(self._store, 1, run.id))
        # A run may have gone on since its summary was read.
        return islice((result for result in found if result.status in statuses), limit)

    def _with_status(self, statuses: Collection[str]) -> Iterator[RunSummary]:
        if unknown := next((repr(status) for status in statuses if status not in STATUSES), None):
            raise UsageError(f"There is no status {unknown}. The statuses are: {', '.join(STATUSES)}.")
        return (summary for summary in iter_summaries(self._store) if summary.status in statuses)

    def created(self, run_id: str) -> RunCreated:
        return self._store.created(run_id)

    def view(self, run_id: str) -> RunView:
        return load_view(self._store, run_id)

    def result(self, run_id: str) -> RunResult:
        return result_of(self._store, run_id)

    def preview_output(self, run_id: str) -> Data:
        """Returns a stopped run's output, or only its start if it is very large."""
        last = self._store.last_event(run_id, brief=True)
        return last.output if isinstance(last, RunStopped) else None

    def follow(self, run_id: str) -> Follower:
        """Returns a follower whose view is empty until its first `poll`."""
        return Follower(self._store, run_id)

    def events(self, run_id: str, *, follow: bool = False) -> "EventReader":
        """Returns an iterable of the run's public events. With `follow`, it goes on until the run ends or waits."""
        from flowdeck.engine.api.event_reader import EventReader

        return EventReader(self._store, run_id, follow=follow)

    def wait(self, run_id: str, seconds: float) -> None:
        """Blocks until the run may have new events, or for `seconds` at most."""
        self._store.wait(run_id, seconds)

    def journal(self, run_id: str, after: int = 0) -> Iterator[tuple[int, Event]]:
        """Yields the journal's own events, each with a position to pass as `after`."""
        return self._store.read(run_id, after)

    def export_report(self, run_id: str) -> str:
        from flowdeck.engine.runner.export import as_report

        return as_report(self.view(run_id))

    def export_journal(self, run_id: str) -> dict[str, Data]:
        from flowdeck.engine.runner.export import as_journal

        return as_journal(self._store, self.view(run_id))

    def export_table(self, run_id: str, form: Literal["csv", "xlsx"], *, step: str = "") -> tuple[bytes, str | None]:
        """Returns a file with a row for each item of a loop, and a warning if it cannot hold all of a cell."""
        from flowdeck.engine.documents.table_files import csv_bytes, workbook_bytes
        from flowdeck.engine.runner.item_table import item_table

        sheet = item_table(self.view(run_id), step)
        return (csv_bytes(sheet), None) if form == "csv" else (workbook_bytes(sheet), sheet.workbook_warning())

    def export_test(self, run_id: str) -> str:
        from flowdeck.engine.testing.recording import as_test

        return as_test(self.view(run_id))

    def prune(
        self, older_than_seconds: float, *, unfinished: bool = False, dry_run: bool = False
    ) -> "tuple[list[RunSummary], Counter[WhyKept]]":
        """Deletes old runs. Returns them, and how many were kept for each reason."""
        from flowdeck.engine.runner.prune import prune_runs

        return prune_runs(self._store, older_than_seconds, unfinished=unfinished, dry_run=dry_run)
