"""Deletes old runs, and never one that something still depends on."""

import shutil
import time
from collections import Counter
from typing import Literal, TypeAlias

from flowdeck.engine.base.blocking import blocking
from flowdeck.engine.execution.processes import end_leftovers
from flowdeck.engine.execution.scripted import rehearsal_folder
from flowdeck.engine.journal.events import FINAL_STATUSES
from flowdeck.engine.journal.summary import RunSummary
from flowdeck.engine.runner.background import log_path
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.eval_listing import list_evals
from flowdeck.engine.store.listing import list_summaries, summary_of
from flowdeck.engine.store.reading import load_view

WhyKept: TypeAlias = Literal["live", "resumable", "recent", "reused", "followed", "newer", "damaged"]


def prune_runs(
    store: Store, older_than_seconds: float, *, unfinished: bool = False, dry_run: bool = False
) -> tuple[list[RunSummary], Counter[WhyKept]]:
    """Returns the runs that were deleted, and how many were kept for each reason."""
    cutoff = time.time() - older_than_seconds
    gone: list[RunSummary] = []
    kept: Counter[WhyKept] = Counter()
    # Newest first, so a rerun is seen before the run whose journal it needs in order to go on.
    needed: set[str | None] = set()
    # A follow-up holds only its own part of the conversation, so a chain stays for as long as its latest run does.
    followed: set[str | None] = set()
    for summary in list_summaries(store):
        reason = _reason_to_keep(summary, cutoff, unfinished) or ("reused" if summary.id in needed else None)
        if reason is None and summary.id in followed:
            reason = "followed"
        if reason is None and (dry_run or _delete_if_unchanged(store, summary)):
            gone.append(summary)
            continue
        kept[reason or "live"] += 1
        followed.add(summary.follows)
        if summary.status not in FINAL_STATUSES:
            needed.add(summary.rerun_of)
    if gone and not dry_run:
        store.reclaim_space()
    return gone, kept


def prune_evals(
    store: Store, older_than_seconds: float, *, unfinished: bool = False, dry_run: bool = False
) -> tuple[list[RunSummary], Counter[WhyKept]]:
    """Does the same for evals, each of which goes or stays together with its rows."""
    cutoff = time.time() - older_than_seconds
    gone: list[RunSummary] = []
    kept: Counter[WhyKept] = Counter()
    for summary in list_evals(store):
        reason = _reason_to_keep(summary, cutoff, unfinished)
        if reason is None and (dry_run or _delete_if_unchanged(store, summary)):
            gone.append(summary)
        else:
            kept[reason or "live"] += 1
    if gone and not dry_run:
        store.reclaim_space()
    return gone, kept


def _reason_to_keep(summary: RunSummary, cutoff: float, unfinished: bool) -> WhyKept | None:
    if summary.status == "newer" or summary.status == "damaged":
        return summary.status
    if summary.status in ("running", "waiting", "paused") or summary.open_reviews:
        return "live"
    if not (summary.updated_at or 0) <= cutoff:
        return "recent"
    return None if unfinished or summary.status in FINAL_STATUSES else "resumable"


def _delete_if_unchanged(store: Store, listed: RunSummary) -> bool:
    """Deletes it under its lease, since someone may have resumed it after it was listed."""
    if (lease := store.lease(listed.id)) is None:
        return False
    try:
        if listed.status not in FINAL_STATUSES and summary_of(store, listed.id).updated_at != listed.updated_at:
            return False
        if listed.status not in FINAL_STATUSES:
            # Once its record has gone, nothing else could end them.
            blocking(end_leftovers(load_view(store, listed.id)))
        # Its rows go first, so that a kill leaves none that nothing lists.
        for run_id in (*store.runs_of_eval(listed.id), listed.id):
            store.delete(run_id)
    finally:
        lease.release()
    log_path(listed.id).unlink(missing_ok=True)
    shutil.rmtree(rehearsal_folder(listed.id), ignore_errors=True)
    return True
