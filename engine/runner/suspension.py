"""Notices a runner that holds its run and cannot move, as after Ctrl+Z."""

import psutil

from flowdeck.engine.store.base import Store
from flowdeck.engine.store.reading import load_view


def suspended_runner(store: Store, run_id: str) -> int | None:
    """Gives the process id of the run's runner, if that is on this machine and is stopped."""
    view = load_view(store, run_id)
    if not view.runner or not view.runner_alive or view.created.options.temporal:
        return None
    try:
        status = psutil.Process(view.runner.pid).status()
    except psutil.Error:
        return None
    return view.runner.pid if status in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP) else None
