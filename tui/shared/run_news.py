"""Finds what is worth a desktop notice: a batch of new reviews, or a run that has ended."""

from collections import Counter
from collections.abc import Iterator, Mapping

from flowdeck.engine.api.client import Client
from flowdeck.engine.base.wording import count
from flowdeck.engine.journal.summary import RunSummary

_ENDINGS = {"completed": "has completed", "failed": "has failed", "limit": "has stopped at a limit"}
_RUNS_WATCHED = 200
# Reviews that keep opening are one batch, for this many looks at most.
_LONGEST_BATCH = 30


class RunNews:
    """What was there at the first look is no news, and neither is a rehearsal or a reply in a chat."""

    def __init__(self, client: Client) -> None:
        self._history = client.history
        self._has_looked = False
        self._told: set[str] = set()
        self._gathered: set[str] = set()
        self._looks_gathered = 0
        self._endings: set[tuple[str, float | None]] = set()

    def look(self, open_reviews: Mapping[str, str]) -> str:
        """Takes the run's id of each open review, by the review's. Gives one text for all that is new, or nothing."""
        ended = {_key_of(run): run for run in self._history.stopped(_RUNS_WATCHED) if run.status in _ENDINGS}
        if not self._has_looked:
            self._has_looked, self._told, self._endings = True, set(open_reviews), set(ended)
        new_endings = [run for key, run in ended.items() if key not in self._endings]
        self._endings.update(ended)
        return " ".join([*self._of_reviews(open_reviews), *self._of_endings(new_endings)])

    def _of_reviews(self, open_reviews: Mapping[str, str]) -> Iterator[str]:
        new = open_reviews.keys() - self._told
        if not new <= self._gathered and self._looks_gathered < _LONGEST_BATCH:
            self._gathered, self._looks_gathered = new, self._looks_gathered + 1
            return
        self._told |= new
        self._gathered, self._looks_gathered = set(), 0
        for run_id, reviews in sorted(Counter(open_reviews[review_id] for review_id in new).items()):
            created = self._history.created(run_id)
            if created.options.script is None:
                yield f"{created.name} waits for {count(reviews, 'answer')} (run {run_id})."

    def _of_endings(self, runs: list[RunSummary]) -> Iterator[str]:
        for run in runs:
            if not run.rehearsal and (run.status != "completed" or not self._history.created(run.id).options.talk):
                yield f"{run.name} {_ENDINGS[run.status]} (run {run.id})."


def _key_of(run: RunSummary) -> tuple[str, float | None]:
    """A run can fail many times, but completes once."""
    return run.id, None if run.status == "completed" else run.updated_at
