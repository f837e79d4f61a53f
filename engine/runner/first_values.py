"""Finds, in this terminal and in `.env`, the values that a run started with."""

import re
from pathlib import Path

import msgspec

from flowdeck.engine.base.environment import environment_in
from flowdeck.engine.base.errors import CannotContinueError
from flowdeck.engine.base.pins import Pins, Restored, restore
from flowdeck.engine.journal.events import ResumeAsked, RunCreated
from flowdeck.engine.journal.notes import PINS
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.reading import load_view

# The topic of the note on a run's root that holds its pins, once they have changed.


def recorded_pins(view: RunView) -> Pins:
    note = view.root.note(PINS)
    return msgspec.convert(note.values, Pins) if note else view.created.pins or {}


def first_values(view: RunView) -> Restored:
    """Only `resume` takes up an edit of `.env`: for a run that failed, or once the run has stopped to name it."""
    found, pins, stopped = environment_in(Path(view.created.folder)), recorded_pins(view), view.stopped
    if not stopped or not any(isinstance(sent, ResumeAsked) for sent in view.commands[stopped.commands_seen :]):
        return restore(found, pins)
    named = re.findall(r"[\w.]+", stopped.error or "") if stopped.status == "interrupted" else []
    return restore(found, pins, may_change=named, mending=stopped.status == "failed")


def require_first_values(view: RunView, restored: Restored) -> None:
    if lost := restored.still_lost():
        file = Path(view.created.folder, ".env")
        raise CannotContinueError(
            f"The run has not gone on, since it could get another {' and '.join(lost)} than it started with. "
            f"Set the first value in this terminal or in {file}, or put the one to use from now on in that file. "
            f"Then: flowdeck resume {view.id}"
        )


def check_first_values(store: Store, run_id: str, created: RunCreated) -> None:
    """Tells whoever starts a background runner what that runner would find, while they are there to read it."""
    # A flow in Python may set the values itself, which only its runner will see.
    if created.definition.path.endswith(".py"):
        return
    # The journal, which may be long, is read only if the first pins are not met.
    if restore(environment_in(Path(created.folder)), created.pins or {}).lost:
        view = load_view(store, run_id)
        if not view.cancel_asked:
            require_first_values(view, first_values(view))
