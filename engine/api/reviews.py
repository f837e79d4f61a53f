"""`client.reviews`: the pauses that wait for a person, and their answers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec import UNSET, UnsetType

from flowdeck.engine.base.accounts import account_name
from flowdeck.engine.base.data import Data
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.journal.approvers import is_approver, only
from flowdeck.engine.journal.events import Answered, PauseOpened

if TYPE_CHECKING:
    from flowdeck.engine.api.client import Client


class PendingReview(NamedTuple):
    run_id: str
    pause: PauseOpened


class Reviews:
    """An answer is checked against its pause, and the first one wins. Any other raises UsageError."""

    def __init__(self, client: "Client") -> None:
        self._client, self._store = client, client.store

    def pending(self, *, brief: bool = False) -> list[PendingReview]:
        """Lists every open pause of every run, oldest first. With `brief`, large values are cut short."""
        return [PendingReview(run_id, pause) for run_id, pause in self._store.open_pauses(brief=brief)]

    def each_pending(self) -> Iterator[PendingReview]:
        """Yields what `pending` lists, loading one at a time."""
        return map(PendingReview._make, self._store.iter_open_pauses())

    def preview(self, pause_id: str) -> PauseOpened | None:
        """Returns a pause for showing only: a very large content is cut short."""
        return self._store.preview_pause(pause_id)

    def find(self, prefix: str) -> PendingReview:
        """Finds the open pause whose id starts with `prefix`.

        A run's id is never taken for its review's, since an answer must be to what the person has seen.
        """
        from flowdeck.engine.runner.answers import find_pause

        try:
            return PendingReview(*find_pause(self._store, prefix))
        except UsageError:
            if of_run := [pause.id for run_id, pause in self.pending(brief=True) if run_id == prefix]:
                raise UsageError(f"{prefix} is a run. Give the id of its review: {' or '.join(of_run[:5])}.") from None
            raise

    def refusal(self, pause: PauseOpened) -> str:
        """Says why this client's person may not answer the pause. It is empty if they may."""
        name = self._name_at(pause)
        return "" if is_approver(name, pause.approvers) else f"{only(pause.approvers)}, and you are {name}."

    def locate(self, prefix: str) -> tuple[str, str]:
        """Gives the ids of the run and of the pause whose id starts with `prefix`, open or not."""
        from flowdeck.engine.runner.answers import look_up_pause

        run_id, pause, _ = look_up_pause(self._store, prefix, brief=True)
        return run_id, pause.id

    def approve(
        self,
        review: PendingReview,
        *,
        edit: Data | UnsetType = UNSET,
        values: Mapping[str, Data] | None = None,
        always: bool = False,
    ) -> None:
        """Says yes. `values` holds a form's fields, a tool's arguments or `choice`.

        For a file change, `edit` is the file's whole new text. `always` gives the pause's `permission`.
        """
        from flowdeck.engine.runner.answers import approval

        self._require_allowed([review])
        self._record(review, approval(review.pause, edit, values, always=always))

    def reject(self, review: PendingReview, *, note: str = "", drop: bool = False) -> None:
        """Says no. `drop` leaves the loop's item out or, outside a loop, skips the step."""
        from flowdeck.engine.runner.answers import rejection

        self._require_allowed([review])
        self._record(review, rejection(review.pause, note, drop=drop))

    def outputs_of(self, run_id: str, step: str = "") -> list[PendingReview]:
        """Lists a run's open reviews of an output, and never a confirmation. `step` may be one that holds them."""
        return [
            review
            for review in self.pending(brief=True)
            if review.run_id == run_id and review.pause.kind == "review"
            if not step or step == review.pause.step or f"/{step}/" in f"/{review.pause.address}/"
        ]

    def approve_all(self, reviews: Sequence[PendingReview]) -> list[PendingReview]:
        """Approves them as they are, in one commit. Returns those that were still open."""
        from flowdeck.engine.runner.answers import approval

        self._require_allowed(reviews)
        return self._record_all(reviews, [approval(review.pause) for review in reviews])

    def reject_all(
        self, reviews: Sequence[PendingReview], *, note: str = "", drop: bool = False
    ) -> list[PendingReview]:
        """Rejects them in one commit. Returns those that were still open."""
        from flowdeck.engine.runner.answers import rejection

        self._require_allowed(reviews)
        return self._record_all(reviews, [rejection(review.pause, note, drop=drop) for review in reviews])

    def _name_at(self, pause: PauseOpened) -> str:
        """Empty where anyone may answer: the store then takes the name from the terminal."""
        return self._client.by or (account_name() if pause.approvers else "")

    def _require_allowed(self, reviews: Sequence[PendingReview]) -> None:
        for _, pause in reviews:
            if refusal := self.refusal(pause):
                outcome = "None of the reviews was answered." if len(reviews) > 1 else "It is still open."
                raise UsageError(f"Review {pause.id}: {refusal} {outcome}", code="not_allowed", address=pause.address)

    def _record_all(self, reviews: Sequence[PendingReview], answers: list[Answered]) -> list[PendingReview]:
        from flowdeck.engine.runner.answers import record_answers

        for review, answer in zip(reviews, answers, strict=True):
            answer.by = self._name_at(review.pause)
        taken = record_answers(
            self._store, [(*review, answer) for review, answer in zip(reviews, answers, strict=True)]
        )
        answered = [review for review in reviews if review.pause.id in taken]
        for run_id in dict(answered):
            self._client.on_work(run_id)
        return answered

    def _record(self, review: PendingReview, answer: Answered) -> None:
        from flowdeck.engine.runner.answers import record_answer

        answer.by = self._name_at(review.pause)
        record_answer(self._store, review.run_id, review.pause, answer)
        self._client.on_work(review.run_id)
