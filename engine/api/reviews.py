"""`client.reviews`: the pauses that wait for a person, and their answers."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from msgspec import UNSET, UnsetType

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.errors import UsageError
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

        self._record(review, approval(review.pause, edit, values, always=always))

    def reject(self, review: PendingReview, *, note: str = "") -> None:
        from flowdeck.engine.runner.answers import rejection

        self._record(review, rejection(review.pause, note))

    def _record(self, review: PendingReview, answer: Answered) -> None:
        from flowdeck.engine.runner.answers import record_answer

        answer.by = self._client.by
        record_answer(self._store, review.run_id, review.pause, answer)
        self._client.on_work(review.run_id)
