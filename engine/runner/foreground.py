"""Runs a run in this process, for a caller who waits for the result."""

import asyncio
import threading
from functools import partial

from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.runner.background import spawn
from flowdeck.engine.runner.host import Work, has_deadline, host, interpret
from flowdeck.engine.store.base import Store, open_store
from flowdeck.engine.store.reading import Follower, Listener

# A runner's death is no event, so a follower also looks this often.
_FOLLOW_SECONDS = 0.5


async def run_in_foreground(
    store: Store,
    run_id: str,
    *,
    flow: AgentFlow | None = None,
    listener: Listener | None = None,
    work: Work = interpret,
) -> RunView:
    """Runs to the end or the next wait. While another runner holds the run, this follows it."""
    follower = None
    while (view := await host(store, run_id, flow=flow, listener=listener, work=work)) is None:
        if follower is None:
            follower = Follower(store, run_id)
            await in_thread(follower.poll)
        while follower.view.runner_alive:
            if not follower.view.has_work:
                return follower.view
            await catch_up(store, follower, listener)
        follower.view.runner_alive = True
    if has_deadline(view):
        _keep_deadlines(store, view, flow)
    return view


async def catch_up(store: Store, follower: Follower, listener: Listener | None) -> None:
    """Waits a moment for news, and takes it in."""
    await in_thread(partial(store.wait, follower.view.id, _FOLLOW_SECONDS))
    follower.poll(listener)


def _keep_deadlines(store: Store, view: RunView, flow: AgentFlow | None) -> None:
    """A review's timeout must fire with nobody watching. A flow with no file can only be kept by this process."""
    if view.created.definition.path:
        spawn(store, view.id)
    else:
        keeper = host(open_store(), view.id, flow=flow, stay=has_deadline)
        threading.Thread(target=asyncio.run, args=(keeper,), daemon=True).start()
