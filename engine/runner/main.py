"""The background runner's process: `runner_main RUN_ID PID_TO_STAY_WITH`."""

import asyncio
import os
import signal
import sys
from contextlib import suppress

from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.engine.runner.host import has_deadline, host
from flowdeck.engine.store.base import open_store


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


async def _serve(run_id: str, companion: int) -> None:
    task = asyncio.current_task()
    assert task
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with suppress(asyncio.CancelledError):
        await host(
            open_store(), run_id, stay=lambda view: has_deadline(view) or (companion > 0 and _is_alive(companion))
        )


if __name__ == "__main__":
    try:
        asyncio.run(_serve(sys.argv[1], int(sys.argv[2])))
    except FlowdeckError as error:
        sys.exit(str(error))
