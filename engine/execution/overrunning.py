"""Keeps track of work that outlasts its timeout: a function's thread cannot be stopped, and may yet finish."""

import inspect
from dataclasses import dataclass

from flowdeck.engine.base.children import Owner
from flowdeck.engine.execution.file_watch import FileWatch
from flowdeck.engine.execution.frame import Frame

# How long a retry waits for the try before it, if the step's own timeout is shorter.
_PATIENCE_SECONDS = 10
_MOST_REMEMBERED = 10_000


@dataclass(frozen=True)
class CutOff:
    owner: Owner
    fingerprint: str
    watch: FileWatch


# By run and address. They outlive a runner, since `resume` may be called in the same process.
TRIES: dict[tuple[str, str], CutOff] = {}


def remember(owner: Owner, fingerprint: str, watch: FileWatch) -> None:
    if owner.left_running or owner.late_result:
        TRIES[owner.run_id, owner.address] = CutOff(owner, fingerprint, watch)
    if len(TRIES) > _MOST_REMEMBERED:
        del TRIES[next(iter(TRIES))]


async def earlier_try(frame: Frame, fingerprint: str, *, wait: bool) -> CutOff | None:
    """Gives the try here that was cut off, once it has ended. Without `wait`, only if it has ended already."""
    key = (frame.run.view.id, frame.address)
    if (cut_off := TRIES.get(key)) is None:
        return None
    owner = cut_off.owner
    if call := owner.left_running:
        if not await call.has_ended(None if wait else 0):
            return None
        # Its programs were ended under it, so what it made of them cannot be trusted.
        is_sound = owner.left_whole_call and not call.error and not owner.has_started_any
        if is_sound and not inspect.isgenerator(call.result):
            owner.late_result = (call.result,)
    del TRIES[key]
    return cut_off if cut_off.fingerprint == fingerprint else None


async def all_have_ended(frame: Frame, timeout: float | None) -> bool:
    """Waits a while for all that was cut off at or below this step."""
    for (run_id, address), cut_off in list(TRIES.items()):
        is_inside = run_id == frame.run.view.id and f"{address}/".startswith(f"{frame.address}/")
        call = cut_off.owner.left_running
        if is_inside and call and not await call.has_ended(max(timeout or 0, _PATIENCE_SECONDS)):
            return False
    return True
