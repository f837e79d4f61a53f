"""Deletes old runs, and never one that something still depends on."""

import shutil
import time
from collections import Counter
from typing import Literal, TypeAlias

from flowdeck.engine.execution.scripted import rehearsal_folder
from flowdeck.engine.journal.events import FINAL_STATUSES
from flowdeck.engine.journal.result import RunResult
from flowdeck.engine.runner.background import log_path
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.reading import list_results, load_view

WhyKept: TypeAlias = Literal["live", "resumable", "recent", "reused"]


def prune_runs(
    store: Store, older_than_seconds: float, *, unfinished: bool = False, dry_run: bool = False
) -> tuple[list[RunResult], Counter[WhyKept]]:
    """The runs that were deleted, and how many were kept for each reason."""
    cutoff = time.time() - older_than_seconds
    gone: list[RunResult] = []
    kept: Counter[WhyKept] = Counter()
    # Newest first, so a rerun is seen before the run whose journal it needs in order to go on.
    needed: set[str | None] = set()
    for result in list_results(store):
        reason = _reason_to_keep(result, cutoff, unfinished) or ("reused" if result.id in needed else None)
        if reason is None and (dry_run or _delete_if_unchanged(store, result)):
            gone.append(result)
            continue
        kept[reason or "live"] += 1
        if result.status not in FINAL_STATUSES:
            needed.add(result.rerun_of)
    return gone, kept


def _reason_to_keep(result: RunResult, cutoff: float, unfinished: bool) -> WhyKept | None:
    if result.status in ("running", "waiting", "paused") or result.reviews:
        return "live"
    if not (result.updated_at or 0) <= cutoff:
        return "recent"
    return None if unfinished or result.status in FINAL_STATUSES else "resumable"


def _delete_if_unchanged(store: Store, listed: RunResult) -> bool:
    """Under the run's lease, since someone may have resumed it after it was listed."""
    assert listed.id
    if (lease := store.lease(listed.id)) is None:
        return False
    try:
        if listed.status not in FINAL_STATUSES and load_view(store, listed.id).last_event_at != listed.updated_at:
            return False
        store.delete(listed.id)
    finally:
        lease.release()
    log_path(listed.id).unlink(missing_ok=True)
    shutil.rmtree(rehearsal_folder(listed.id), ignore_errors=True)
    return True
