"""The background runner's process: `runner_main RUN_ID PID_TO_STAY_WITH`."""

import asyncio
import os
import signal
import sys
from contextlib import suppress

from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.engine.runner.host import Work, has_deadline, host, interpret
from flowdeck.engine.store.base import open_store


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


async def _serve(run_id: str, companion: int, work: Work) -> None:
    task = asyncio.current_task()
    assert task
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with suppress(asyncio.CancelledError):
        await host(
            open_store(),
            run_id,
            stay=lambda view: has_deadline(view) or (companion > 0 and _is_alive(companion)),
            work=work,
        )


def main(work: Work = interpret) -> None:
    try:
        asyncio.run(_serve(sys.argv[1], int(sys.argv[2]), work))
    except FlowdeckError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
