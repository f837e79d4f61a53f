"""The latest runs and every open pause, read so that each look costs only what has changed."""

from dataclasses import dataclass
from functools import lru_cache

import msgspec

from flowdeck.engine.api.client import Client
from flowdeck.engine.api.history import Follower
from flowdeck.engine.base.data import as_text, shorten
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.engine.journal.result import RunResult

MOST_RUNS = 100


@dataclass(frozen=True)
class Start:
    """What the lists need of how a run began."""

    name: str
    input: str
    path: str
    rehearsal: bool


@dataclass(frozen=True)
class RecentRun:
    id: str
    start: Start
    result: RunResult
    # While it runs: the step that it is at.
    step: str = ""

    def matches(self, wanted: str) -> bool:
        return wanted in f"{self.id} {self.start.name} {self.result.status} {self.start.input}".casefold()


@dataclass(frozen=True)
class Waiting:
    run_id: str
    start: Start
    pause: PauseOpened

    def matches(self, wanted: str) -> bool:
        return wanted in f"{self.run_id} {self.start.name} {self.pause.address} {self.pause.message}".casefold()


class RecentRuns:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._followers: dict[str, Follower] = {}
        self._start_of = lru_cache(maxsize=4 * MOST_RUNS)(self._read_start)
        self._decode = lru_cache(maxsize=MOST_RUNS)(msgspec.json.Decoder(RunResult).decode)

    def look(self) -> tuple[list[RecentRun], list[Waiting]]:
        """Runs newest first, and pauses oldest first."""
        listed = self._client.history.stored_summaries(MOST_RUNS)
        self._followers = {
            run_id: self._followers.get(run_id) or self._client.history.follow(run_id)
            for run_id, summary in listed
            if summary is None
        }
        runs = [
            RecentRun(run_id, self._start_of(run_id), self._decode(summary)) if summary else self._live(run_id)
            for run_id, summary in listed
        ]
        return runs, [
            Waiting(run_id, self._start_of(run_id), pause) for run_id, pause in self._client.reviews.pending()
        ]

    def _live(self, run_id: str) -> RecentRun:
        follower = self._followers[run_id]
        follower.poll()
        steps = follower.view.root.children
        running = (f"{step.name} {n}/{len(steps)}" for n, step in enumerate(steps, 1) if step.state == "running")
        return RecentRun(run_id, self._start_of(run_id), RunResult.of(follower.view), next(running, ""))

    def _read_start(self, run_id: str) -> Start:
        created = self._client.history.created(run_id)
        run_input = shorten(as_text(created.input), 200)
        return Start(created.name, run_input, created.definition.path, created.options.script is not None)


def earlier_run(runs: list[RecentRun], run: RecentRun) -> str | None:
    """What to compare a run with: the run that it reran, else the one of the same flow before it."""
    same_flow = (
        other.id
        for other in runs[runs.index(run) + 1 :]
        if (other.start.path, other.start.name) == (run.start.path, run.start.name)
    )
    return run.result.rerun_of or next(same_flow, None)
