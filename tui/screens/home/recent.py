"""The latest runs and every open pause, read so that each look costs only what has changed."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from heapq import merge

from flowdeck.engine.api.client import Client
from flowdeck.engine.base.data import Data
from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.engine.journal.chains import as_conversations
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.engine.journal.summary import RunSummary
from flowdeck.tui.shared.setups import setup_of

MOST_RUNS, MOST_EVALS = 100, 30


@dataclass(frozen=True)
class Waiting:
    run: RunSummary
    # Its large values are cut short.
    pause: PauseOpened

    @property
    def run_id(self) -> str:
        return self.run.id

    def matches(self, wanted: str) -> bool:
        return wanted in f"{self.run.id} {self.run.name} {self.pause.address} {self.pause.message}".casefold()


class RecentRuns:
    """Holds no outputs or contents, except for the one run or review that is on show."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._listing = client.history.listing()
        self._older_run = lru_cache(maxsize=4 * MOST_RUNS)(client.history.summary)
        self._output = lru_cache(maxsize=1)(client.history.preview_output)
        self._pause = lru_cache(maxsize=1)(client.reviews.preview)

    def look(self) -> tuple[list[RunSummary], list[Waiting]]:
        """Lists runs and evals newest first, a chain of follow-ups as its latest run, and pauses oldest first."""
        runs = {run.id: run for run in self._listing.look(MOST_RUNS)}
        pending = self._client.reviews.pending(brief=True)
        waiting = [Waiting(runs.get(run_id) or self._older_run(run_id), pause) for run_id, pause in pending]
        evals = self._client.evals.summaries(MOST_EVALS)
        entries = merge(as_conversations(list(runs.values())), evals, key=lambda run: -(run.started_at or 0))
        return list(entries), waiting

    def output_of(self, run: RunSummary) -> Data:
        # The next look reports any trouble.
        with suppress(FlowdeckError):
            return self._output(run.id) if run.status == "completed" else None
        return None

    def whole_pause(self, waiting: Waiting) -> PauseOpened:
        with suppress(FlowdeckError):
            return self._pause(waiting.pause.id) or waiting.pause
        return waiting.pause


def run_matches(run: RunSummary, wanted: str) -> bool:
    setup = " ".join(label + value for label, value in setup_of(run).items())
    return wanted in f"{run.id} {run.name} {run.status} {run.input} {setup} {'eval' * run.is_eval}".casefold()


def earlier_run(runs: list[RunSummary], run: RunSummary) -> str | None:
    """Picks what to compare a run with: the run that it reran, else the one of the same flow before it."""
    older = (other for other in runs[runs.index(run) + 1 :] if not other.is_eval)
    same_flow = (other.id for other in older if (other.path, other.name) == (run.path, run.name))
    return run.rerun_of or next(same_flow, None)
