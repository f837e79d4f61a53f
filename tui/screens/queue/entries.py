"""Reads the open reviews, each with its item and the reason that it was held."""

from dataclasses import dataclass

from flowdeck.engine.api.client import Client
from flowdeck.engine.api.history import Follower
from flowdeck.engine.api.reviews import PendingReview
from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.engine.journal.items import add_columns, as_columns, item_around, item_value
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.shared.pause_wording import words_for

# The queue's own columns. All but the first show only where the rows differ in them.
NUMBER, STEP, KIND, RUN, APPROVERS = "#", "step", "kind", "run", "approvers"
OWN_COLUMNS = (NUMBER, STEP, KIND, RUN, APPROVERS)


@dataclass(frozen=True, eq=False)
class Entry:
    review: PendingReview
    # The loop's variable and its value, or None outside a loop.
    item: tuple[str, Data] | None
    # How the review's `when` came out, if it has one.
    reason: str
    cells: dict[str, str]
    # Why this person may not answer it.
    refusal: str = ""

    @property
    def pause(self) -> PauseOpened:
        return self.review.pause

    @property
    def is_output(self) -> bool:
        """Only these are answered together. A confirmation or a question is opened and read."""
        return self.pause.kind == "review"

    @property
    def can_be_marked(self) -> bool:
        return self.is_output and not self.refusal


class EntryReader:
    """Follows each run that waits, and builds an entry once. It blocks, so call it in a thread."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._followers: dict[str, Follower] = {}
        self._entries: dict[str, Entry] = {}

    def read(self, run_id: str | None) -> list[Entry]:
        """Lists those of one run, or of all, in the order of their runs and items."""
        waiting = [review for review in self._client.reviews.pending(brief=True) if run_id in (None, review.run_id)]
        runs = list(dict(waiting))
        self._followers = {run: self._followers.get(run) or self._client.history.follow(run) for run in runs}
        for run in {run for run, pause in waiting if pause.id not in self._entries}:
            if self._client.history.summary(run).status not in ("newer", "damaged"):
                self._followers[run].poll()
        views = {run: follower.view for run, follower in self._followers.items()}
        self._entries = {
            pause.id: self._entries.get(pause.id) or _entry(views[run], pause.id, self._client.reviews.refusal(pause))
            for run, pause in waiting
            if pause.id in views[run].pauses
        }
        return sorted(self._entries.values(), key=lambda entry: (runs.index(entry.review.run_id), _place(entry)))


def _place(entry: Entry) -> list[str]:
    return [part.zfill(12) for part in entry.pause.address.split("/") if part.isdecimal()]


def _entry(view: RunView, pause_id: str, refusal: str) -> Entry:
    pause = view.pauses[pause_id].opened
    node = view.nodes[pause.address]
    around, note = item_around(node), node.note(notes.gate_topic(pause.name))
    item = item_value(around) if around else None
    cells: dict[str, Data] = {NUMBER: around.name if around else "", STEP: pause.step, RUN: view.id}
    cells[KIND], cells[APPROVERS] = words_for(pause).title.lower(), ", ".join(pause.approvers)
    for name, value in filter(None, (item, ("output", pause.content))):
        for column, cell in as_columns(value, name).items():
            add_columns(cells, {f"{name}.{column}" if column in cells else column: cell})
    texts = {column: as_text(cell) for column, cell in cells.items()}
    return Entry(PendingReview(view.id, pause), item, note.text if note else "", texts, refusal)
