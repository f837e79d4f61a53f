"""What a notice says. It is plain text, and holds nothing that a model or a command wrote unless that is asked for."""

import re
import shlex
from dataclasses import dataclass
from datetime import UTC, datetime

from flowdeck.engine.base.data import Data, block_text, shorten
from flowdeck.engine.base.keys import Secrets
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.notices.subjects import Subject

_MOST_IN_FULL, _MOST_LISTED = 5, 50
# Characters of content in one notice, which its reviews share.
_MOST_CONTENT = 3_000
_LAST_MOMENT = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_ENDINGS = {"completed": "has completed", "failed": "has failed", "limit": "has stopped at a limit"}
_KINDS = {
    "review": "Review",
    "confirm": "Confirmation",
    "ask": "Question",
    "choose": "Choice",
    "error": "Failed step",
    "in_flight": "Step that may run twice",
}
# Control characters, and those that turn the direction of text round.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Notice:
    occasion: str
    title: str
    body: str


def compose(view: RunView, subject: Subject, keys: Secrets, site: str, *, with_content: bool) -> Notice:
    """`site` is where `flowdeck serve` is reached, or empty."""
    writer = _Writer(view, keys, site.strip().rstrip("/"), with_content)
    if reviews := subject.reviews:
        state = "waits for an answer" if len(reviews) == 1 else f"waits for {len(reviews):,} answers"
        paragraphs = writer.reviews(reviews)
    else:
        state, paragraphs = _ENDINGS[subject.occasion], writer.ending(subject.occasion)
    name = shorten(view.created.name)
    title, body = f"{name} {state}", "\n\n".join(filter(None, [f"Run {view.id} of {name} {state}.", *paragraphs]))
    return Notice(subject.occasion, *(_UNPRINTABLE.sub("�", text) for text in (title, body)))


@dataclass
class _Writer:
    view: RunView
    keys: Secrets
    site: str
    with_content: bool

    def reviews(self, reviews: list[PauseOpened]) -> list[str]:
        if len(reviews) <= _MOST_IN_FULL:
            return [self._review(review, _MOST_CONTENT // len(reviews)) for review in reviews]
        # How to answer comes first, since a service with short messages cuts the end off.
        how = _lines(
            self._link(f"?run={self.view.id}"),
            "To read one: flowdeck reviews ID",
            "To answer it: flowdeck approve ID, or flowdeck reject ID --note TEXT",
        )
        listed = reviews[:_MOST_LISTED]
        room = _MOST_CONTENT // len(listed)
        lines = [_lines(_heading(review), self._quote(_shown_in(review), room)) for review in listed]
        more = len(reviews) - len(listed)
        return [how, _lines(*lines), f"And {more:,} more: flowdeck reviews" if more else ""]

    def ending(self, status: str) -> list[str]:
        view, stopped, failure = self.view, self.view.stopped, self.view.failure
        assert stopped
        cause, next_step = "", f"To try again: flowdeck resume {view.id}" if status == "failed" else ""
        if status == "limit" and (spent := view.spent_budget):
            cause = f"Its budget of {view.budget[spent]:g} {spent} is spent."
            next_step = f"To go on: flowdeck resume {view.id} --budget {spent}=N"
        elif failure:
            cause = f"Cause: {failure.code}" + (f", at {shorten(failure.address, 200)}" if failure.address else "")
        how = _lines(self._link(f"runs/{view.id}"), f"To see it: flowdeck show {view.id}", next_step)
        return [cause, how, self._quote(stopped.error or stopped.output, _MOST_CONTENT)]

    def _review(self, review: PauseOpened, room: int) -> str:
        deadline = review.deadline and datetime.fromtimestamp(min(review.deadline, _LAST_MOMENT), UTC)
        return _lines(
            _heading(review),
            self._link(f"reviews/{review.id}"),
            f"Only {' or '.join(review.approvers)} may answer." if review.approvers else "",
            f"It times out at {deadline:%Y-%m-%d %H:%M} UTC." if deadline else "",
            f"To read it: flowdeck reviews {review.id}",
            f"To say yes: flowdeck approve {review.id}{_values_for(review)}",
            f"To say no: flowdeck reject {review.id} --note TEXT",
            self._quote(review.message, room // 4),
            self._quote(review.diff or review.content, room),
        )

    def _link(self, path: str) -> str:
        return self.site and f"{self.site}/{path}"

    def _quote(self, value: Data, room: int) -> str:
        """Marks each line, so that none can pass for the notice's own."""
        if not self.with_content or value is None:
            return ""
        text = self.keys.hide(block_text(value)).strip()
        text = text if len(text) <= room else text[:room] + "…"
        return "\n".join(f"│ {line}" for line in text.splitlines())


def _heading(review: PauseOpened) -> str:
    return f"{_KINDS[review.kind]} {review.id} at {shorten(review.address, 200)}"


def _shown_in(review: PauseOpened) -> Data:
    return review.diff or review.content or review.message


def _values_for(review: PauseOpened) -> str:
    required = [name for name, field in (review.fields or {}).items() if field.required]
    names = required if review.choices is None else ["choice"]
    return "".join(f" --set {shlex.quote(f'{shorten(name)}=VALUE')}" for name in names)


def _lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))
