"""Sees a run through in this process, for a caller who waits for the result."""

import asyncio
import threading
from collections.abc import Mapping
from functools import partial

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.fields import FormField, read_value
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.journal.events import FINAL_STATUSES, CancelAsked, ResumeAsked
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.runner.background import spawn
from flowdeck.engine.runner.host import has_deadline, host
from flowdeck.engine.store.base import Store, open_store
from flowdeck.engine.store.reading import Follower, Listener, load_view

_BUDGET_FIELDS = {"usd": "number", "tokens": "integer", "calls": "integer"}
# A runner's death is no event, so a follower also looks this often.
_FOLLOW_SECONDS = 0.5


async def run_in_foreground(
    store: Store, run_id: str, *, flow: AgentFlow | None = None, listener: Listener | None = None
) -> RunView:
    """To the end or the next wait. While another runner holds the run, or if it is a cluster's, this follows it."""
    if store.created(run_id).options.temporal:
        from flowdeck.engine.cluster.following import follow

        return await follow(store, run_id, listener)
    follower = None
    while (view := await host(store, run_id, flow=flow, listener=listener)) is None:
        if follower is None:
            follower = Follower(store, run_id)
            follower.poll()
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


def ask_to_resume(store: Store, run_id: str, budget: Mapping[str, Data] | None = None) -> None:
    """Gives the next runner work: it retries what ended the run, under the new budget."""
    if unknown := [name for name in budget or () if name not in _BUDGET_FIELDS]:
        raise UsageError(f"A budget has usd, tokens and calls, not {unknown[0]!r}.")
    limits = {
        name: read_value(name, FormField(type=_BUDGET_FIELDS[name]), given) for name, given in (budget or {}).items()
    }
    if negative := [name for name, limit in limits.items() if limit < 0]:
        raise UsageError(f"The budget of {negative[0]} cannot be less than 0.")
    store.send(run_id, ResumeAsked(budget=limits))


async def cancel_run(store: Store, run_id: str) -> RunView:
    if (status := load_view(store, run_id).status) in FINAL_STATUSES:
        raise UsageError(f"The run {run_id} is already {status}.")
    store.send(run_id, CancelAsked())
    return await run_in_foreground(store, run_id)


def _keep_deadlines(store: Store, view: RunView, flow: AgentFlow | None) -> None:
    """A review's timeout must fire with nobody watching. A flow with no file can only be kept by this process."""
    if view.created.definition.path:
        spawn(store, view.id)
    else:
        keeper = host(open_store(), view.id, flow=flow, stay=has_deadline)
        threading.Thread(target=asyncio.run, args=(keeper,), daemon=True).start()
