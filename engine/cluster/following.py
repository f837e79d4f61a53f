"""Hands a run to the workers and follows it, for a caller who waits for the result."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.cluster.client import shared
from flowdeck.engine.cluster.stores import SeizingStore
from flowdeck.engine.journal.events import Warned
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.runner.foreground import catch_up
from flowdeck.engine.runner.host import has_deadline, host
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.postgres_lease import LeaseLostError
from flowdeck.engine.store.reading import Follower, Listener

# A busy run notifies at every commit, and is read at most this often.
_FOLLOW_SECONDS = 0.05
# How long a living worker gets to pick a run up, or to see that it is cancelled.
_PATIENCE_SECONDS = 5


async def follow(store: Store, run_id: str, listener: Listener | None, submit: Callable[[], None]) -> RunView:
    """`submit` puts the run in the queue."""
    follower = Follower(store, run_id)
    await in_thread(follower.poll)
    view, started, told = follower.view, time.monotonic(), False
    if (view.has_work and not view.cancel_asked) or has_deadline(view):
        await in_thread(submit)
    while view.has_work:
        overdue = time.monotonic() > started + _PATIENCE_SECONDS
        if view.cancel_asked:
            # Ending a run needs no flow, so it need not wait for a worker.
            with suppress(LeaseLostError):
                await host(SeizingStore(shared(store).session, time.time()) if overdue else store, run_id)
        elif listener and overdue and not told and not view.runner_alive:
            listener(view, Warned(address="", text=_no_worker(view)))
        told = told or overdue or view.runner_alive
        await asyncio.sleep(_FOLLOW_SECONDS)
        await catch_up(store, follower, listener)
    return view


def _no_worker(view: RunView) -> str:
    return (
        "The run waits in the queue, as no worker has taken it yet. To start one, with the same FLOWDECK_STORE: "
        f"flowdeck worker --temporal {view.created.options.temporal}"
    )
