"""Marks the programs that an effect starts, so that they can be found and ended, even after the runner has died.

The mark is a variable in their environment. It passes to all that they start in turn, in any process group.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

if TYPE_CHECKING:
    import psutil

    from flowdeck.engine.base.threads import Call

MARK = "FLOWDECK_STARTED_BY"
_GRACE_SECONDS = 0.3


@dataclass(slots=True)
class Owner:
    """An effect, as the one that programs belong to."""

    run_id: str
    address: str
    has_started_any: bool = False
    # A function that was cut off goes on in its thread, and must start nothing more.
    is_cut_off: bool = False
    # That thread's call, and whether it is the whole function and not one piece of a generator.
    left_running: "Call | None" = None
    left_whole_call: bool = False
    # What a command or a function gave although it was cut off. The next try takes it, and does not act again.
    late_result: tuple[Any] | None = None

    @property
    def mark(self) -> str:
        return f"{self.run_id}:{quote(self.address)}"


def end_marked(run_id: str, is_wanted: Callable[[str], bool]) -> None:
    """Ends this machine's programs that the run started at the wanted addresses. SIGKILL follows SIGTERM."""
    import psutil

    found = _marked(run_id, is_wanted)
    if not found:
        return
    for process in found:
        with suppress(psutil.Error):
            process.terminate()
    # Not `wait_procs`, which would take a child's exit code away from the code that waits for it.
    deadline = time.monotonic() + _GRACE_SECONDS
    while any(map(_is_alive, found)) and time.monotonic() < deadline:
        time.sleep(0.01)
    for process in {*found, *_marked(run_id, is_wanted)}:
        with suppress(psutil.Error):
            process.kill()


def _marked(run_id: str, is_wanted: Callable[[str], bool]) -> list["psutil.Process"]:
    import psutil

    # A step may cancel its own run, with a command that carries the mark itself.
    own = psutil.Process()
    spared = {own, *own.parents()}
    found: list[psutil.Process] = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            marked_run, _, address = process.environ().get(MARK, "").partition(":")
            if marked_run == run_id and process not in spared and is_wanted(unquote(address)):
                # Its children may have cleared their environment.
                found += [process, *process.children(recursive=True)]
    return [process for process in dict.fromkeys(found) if process.pid != os.getpid()]


def _is_alive(process: "psutil.Process") -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
