"""The process that sends the notice which a runner died without sending: `courier RUN_ID`. It runs no step."""

import asyncio
import os
import sys

import msgspec

from flowdeck.engine.notices.announcer import Announcer
from flowdeck.engine.notices.receivers import Receiver
from flowdeck.engine.notices.standby import RECEIVERS
from flowdeck.engine.notices.subjects import unannounced
from flowdeck.engine.runner.background import wake
from flowdeck.engine.store.base import Store, open_store
from flowdeck.engine.store.reading import load_view
from flowdeck.engine.store.writer import Journal

_TICK_SECONDS = 0.05


async def _announce(store: Store, run_id: str, announcer: Announcer) -> None:
    view = load_view(store, run_id)
    # Whoever else holds the run sends its notices.
    if not unannounced(view, announcer.occasions) or not (lease := store.lease(run_id)):
        return
    try:
        journal = Journal(store, lease, run_id)
        announcer.tick(journal, at_once=True)
        while announcer.is_busy:
            await asyncio.sleep(_TICK_SECONDS)
            announcer.tick(journal, at_once=True)
    finally:
        lease.release()
    # Whoever sent a command while the lease was held took this process for a runner.
    journal.take_commands()
    if len(journal.view.commands) > len(view.commands) and journal.view.has_work and view.created.definition.path:
        wake(store, run_id)


def _main(run_id: str) -> None:
    announcer = Announcer()
    announcer.receivers = msgspec.json.decode(os.environ.pop(RECEIVERS), type=list[Receiver])
    announcer.environment = dict(os.environ)
    asyncio.run(_announce(open_store(), run_id, announcer))


if __name__ == "__main__":
    _main(sys.argv[1])
