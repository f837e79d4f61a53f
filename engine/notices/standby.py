"""A process that waits beside a runner, and has its notices sent if the runner dies first.

Nobody resumes a run that they have not heard of. The standby is only a shell that reads a pipe, so it costs next to
nothing unless that pipe closes with no word.
"""

import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress

import msgspec

from flowdeck.engine.base.home import home
from flowdeck.engine.notices.receivers import Receiver

# The receivers go in a variable, since any user can read a command line.
RECEIVERS = "FLOWDECK_RECEIVERS"


class Standby:
    def __init__(self, run_id: str, receivers: list[Receiver], environment: Mapping[str, str]) -> None:
        courier = [sys.executable, "-P", "-m", "flowdeck.engine.runner.courier", run_id]
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r word || exec "$@"', "flowdeck-standby", *courier],
            cwd="/",
            env={**environment, "FLOWDECK_HOME": str(home()), RECEIVERS: msgspec.json.encode(receivers).decode()},
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def leave(self, *, is_needed: bool) -> None:
        """Ends the standby, or sets it to work."""
        assert self._process.stdin
        with suppress(BrokenPipeError), self._process.stdin as pipe:
            if not is_needed:
                pipe.write(b"done\n")
        threading.Thread(target=self._process.wait, daemon=True).start()
