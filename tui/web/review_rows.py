"""A waiting review as one row of a list."""

import time
from dataclasses import dataclass

from flowdeck.engine.base.data import shorten
from flowdeck.engine.journal.approvers import is_approver
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.engine.journal.items import item_around
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.shared import pause_wording as wording
from flowdeck.tui.shared.text import glimpse, item_of


@dataclass(frozen=True)
class Row:
    id: str
    kind: str
    place: str
    question: str
    item: str
    content: str
    opened_at: float
    time_left: str
    # Who may answer, where the reader may not.
    for_others: str

    def holds(self, words: list[str]) -> bool:
        text = " ".join((self.id, self.kind, self.place, self.question, self.item, self.content)).casefold()
        return all(word.casefold() in text for word in words)


def row_of(pause: PauseOpened, view: RunView | None, person: str) -> Row:
    """Without the run's view, a row cannot name its item."""
    node = view.nodes.get(pause.address) if view else None
    item = item_around(node) if node else None
    return Row(
        id=pause.id,
        kind=wording.words_for(pause).title,
        place=wording.place_of(pause),
        question=shorten(wording.question_of(pause), 140),
        item=item_of(item.detail or {}) if item else "",
        content=_glimpse_of(pause),
        opened_at=pause.at,
        time_left=wording.time_left(pause, time.time()),
        for_others="" if may_answer(pause, person) else wording.who_may_answer(pause),
    )


def may_answer(pause: PauseOpened, person: str) -> bool:
    return is_approver(person, pause.approvers)


def _glimpse_of(pause: PauseOpened) -> str:
    if pause.file:
        return pause.file.path
    if isinstance(pause.content, dict):
        return glimpse(" · ".join(f"{name}: {glimpse(value)}" for name, value in pause.content.items()))
    return glimpse(pause.content)
