"""Asks once, and then answers exactly the rows that were shown when the key was pressed."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

from flowdeck.engine.api.reviews import PendingReview
from flowdeck.engine.base.wording import count
from flowdeck.tui.dialogs.confirm import ConfirmDialog
from flowdeck.tui.dialogs.prompt import Prompt
from flowdeck.tui.shared.pause_wording import after_no

if TYPE_CHECKING:
    from flowdeck.tui.app import FlowdeckApp


class Answering:
    def __init__(self, app: "FlowdeckApp", reviews: list[PendingReview], done: Callable[[], None]) -> None:
        self._app, self._reviews, self._done = app, reviews, done
        self._these = count(len(reviews), "review")

    def approve(self) -> None:
        dialog = ConfirmDialog(f"Approve {self._these}?", f"Approve {len(self._reviews):,}", "success")
        self._confirm(dialog, "Approved", self._app.client.reviews.approve_all)

    def drop(self) -> None:
        question = f"Drop {self._these}? Each one's item is left out, or its step skipped, and the run goes on."
        dialog = ConfirmDialog(question, f"Drop {len(self._reviews):,}")
        self._confirm(dialog, "Dropped", lambda reviews: self._app.client.reviews.reject_all(reviews, drop=True))

    def send_back(self) -> None:
        if final := sum(review.pause.on_reject == "cancel" for review in self._reviews):
            advice = "x drops them; enter opens one."
            self._app.notify(f"For {count(final, 'review')}, a no would cancel the run. {advice}", severity="warning")
            return

        def reject(note: str) -> None:
            self._report("Rejected", self._app.client.reviews.reject_all(self._reviews, note=note.strip()))

        effects = Counter(after_no(review.pause) for review in self._reviews)
        about = "\n".join(f"For {number:,}, this {effect}." for effect, number in effects.items())
        self._app.push_screen(
            Prompt(f"Reject {self._these}", f"{about}\nSay why, or what to change:", "", reject, "send")
        )

    def _confirm(
        self, dialog: ConfirmDialog, verb: str, answer: Callable[[list[PendingReview]], list[PendingReview]]
    ) -> None:
        def act(is_confirmed: bool | None) -> None:
            if is_confirmed:
                with self._app.reporting_errors():
                    self._report(verb, answer(self._reviews))

        self._app.push_screen(dialog, act)

    def _report(self, verb: str, answered: list[PendingReview]) -> None:
        text = f"{verb} {count(len(answered), 'review')}."
        if missed := len(self._reviews) - len(answered):
            self._app.notify(f"{text} {missed:,} more had been answered elsewhere, or timed out.", severity="warning")
        else:
            self._app.notify(text)
        self._done()
