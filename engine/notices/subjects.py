"""Works out, from a run's view alone, what has not been announced yet."""

from collections.abc import Collection
from dataclasses import dataclass

from flowdeck.engine.base.data import digest
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.engine.journal.view import RunView


@dataclass(frozen=True)
class Subject:
    """What one notice is about: some reviews, or how the run ended."""

    occasion: str
    # What the journal keeps of it once it is announced.
    keys: list[str]
    reviews: list[PauseOpened]


def unannounced(view: RunView, occasions: Collection[str], passed_over: Collection[str] = ()) -> Subject | None:
    def is_new(key: str) -> bool:
        return key not in view.sent.announced and key not in passed_over

    stopped = view.stopped
    if stopped and not view.has_work and stopped.status in ("completed", "failed", "limit"):
        # A `resume` that meets the same limit again is no news, but another failure is.
        particulars = [stopped.error, view.budget] if stopped.status == "limit" else stopped.at
        key = f"{stopped.status} {digest(particulars)}"
        return Subject(stopped.status, [key], []) if stopped.status in occasions and is_new(key) else None
    reviews = [pause for pause in view.open_pauses if is_new(pause.id)] if "waiting" in occasions else []
    return Subject("waiting", [pause.id for pause in reviews], reviews) if reviews else None
