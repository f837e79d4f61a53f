"""Finding runs, and following one from any process."""

import math
import time
from collections.abc import Callable

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.journal.events import Event, Streamed
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.unpacking import UnreadableRunError, Values, run_is_damaged

# Nothing announces streamed text or a runner's death, and an announcement can be lost with its connection.
_UNANNOUNCED_SECONDS, _AT_REST_SECONDS = 0.25, 2

# Called after each event has been folded into the view.
Listener = Callable[[RunView, Event], None]


class Follower:
    """Keeps a view up to date with the store. It is empty until the first `poll`.

    A `brief` view has neither large values nor streamed text, and is only for lists.
    """

    def __init__(self, store: Store, run_id: str, *, brief: bool = False) -> None:
        self._store, self._brief = store, brief
        self._polled_at = -math.inf
        self._values: Values = {}
        self.position, created = store.first_event(run_id, brief=brief, values=self._values)
        self.view = RunView(run_id, created)

    def poll(self, listener: Listener | None = None) -> bool:
        """Folds in what is new, and says whether there was any."""
        before = self.position
        self._read(listener)
        self.view.runner_alive = self._store.is_leased(self.view.id)
        # A runner may have written its last events, or a new one its first, between the two looks.
        while not self.view.runner_alive and self._read(listener):
            self.view.runner_alive = self._store.is_leased(self.view.id)
        return self.position != before

    def poll_if_due(self, listener: Listener | None = None) -> None:
        """For a caller that asks many times a second: a shared store is read when it announces news."""
        gap = _UNANNOUNCED_SECONDS if self.view.status == "running" else _AT_REST_SECONDS
        if self._store.wait(self.view.id, 0) or time.monotonic() > self._polled_at + gap:
            self.poll(listener)
            self._polled_at = time.monotonic()

    def _read(self, listener: Listener | None) -> bool:
        before = self.position
        events = self._store.read(self.view.id, self.position, brief=self._brief, values=self._values)
        for self.position, event in events:
            if self._brief and type(event) is Streamed:
                event.text = event.reasoning = ""
            try:
                self.view.apply(event)
            except KeyError as error:
                raise run_is_damaged(self.view.id, f"an event refers to {error}, which is missing") from error
            if listener:
                listener(self.view, event)
        return self.position != before


def load_view(store: Store, run_id: str) -> RunView:
    follower = Follower(store, run_id)
    follower.poll()
    return follower.view


def find_run(store: Store, prefix: str) -> str:
    """The id that starts with `prefix`."""
    wanted = prefix.strip().lower()
    ids = [run_id for run_id, _ in store.runs(wanted, limit=5)] if wanted.isalnum() and wanted.isascii() else []
    if not ids:
        raise UsageError(f"There is no run {prefix!r}. `flowdeck runs` lists them.", code="not_found")
    # An eval's many rows must not make the start of a listed run's id ambiguous.
    if len(ids) > 1 and len(listed := [run_id for run_id in ids if not _is_a_row(store, run_id)]) == 1:
        return listed[0]
    if len(ids) > 1:
        raise UsageError(f"{prefix!r} could be {' or '.join(ids)}. Give more of the id.")
    return ids[0]


def _is_a_row(store: Store, run_id: str) -> bool:
    try:
        return store.created(run_id, brief=True).options.eval_id not in ("", run_id)
    except UnreadableRunError:
        return False
