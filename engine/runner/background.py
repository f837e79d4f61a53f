"""Gets a run a runner that outlives the terminal: a process of its own, on this machine."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flowdeck.engine.base.environment import environment_in
from flowdeck.engine.base.errors import CannotContinueError
from flowdeck.engine.journal.events import RunCreated
from flowdeck.engine.journal.failures import Failure
from flowdeck.engine.runner.first_values import check_first_values
from flowdeck.engine.runner.folders import require_folder
from flowdeck.engine.store.base import Store, home
from flowdeck.engine.store.writer import Journal


def wake(store: Store, run_id: str, *, stay_with: int | None = None) -> None:
    """Makes sure that a runner will see the run's newest command. Call it after that command is committed:
    a runner looks once more after it lets go of the run, so one that holds it now cannot miss the command.

    With `stay_with`, the runner stays through waits for as long as that process lives.
    """
    if not store.is_leased(run_id):
        spawn(store, run_id, stay_with=stay_with)


def spawn(store: Store, run_id: str, *, stay_with: int | None = None) -> None:
    with recording_failure(store, run_id):
        _start_process(store, run_id, stay_with)


@contextmanager
def recording_failure(store: Store, run_id: str) -> Iterator[None]:
    """Marks the run as interrupted if no runner can be started for it."""
    try:
        yield
    except CannotContinueError as error:
        # A runner that holds the run sees its commands anyway.
        if lease := store.lease(run_id):
            try:
                # Otherwise it would show as running, though nothing will start.
                if (journal := Journal(store, lease, run_id)).view.has_work:
                    journal.stop("interrupted", error=str(error), failure=Failure.of(error))
            finally:
                lease.release()
            raise


def _start_process(store: Store, run_id: str, stay_with: int | None) -> None:
    created = store.created(run_id)
    if not created.definition.path:
        raise CannotContinueError(f"This flow has no file. Go on with it in Python: flow.resume({run_id!r}).")
    require_environment(run_id, created)
    check_first_values(store, run_id, created)
    module = "flowdeck.engine.evals.main" if created.options.eval_id == run_id else "flowdeck.engine.runner.main"
    log = log_path(run_id)
    log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with log.open("ab") as output:
        runner = subprocess.Popen(
            # -P keeps the user's folder off the import path, where a `json.py` would shadow the real one.
            [sys.executable, "-P", "-m", module, run_id, str(stay_with or 0)],
            cwd=created.folder,
            env=os.environ | {"FLOWDECK_HOME": str(home())},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    threading.Thread(target=runner.wait, daemon=True).start()


def require_environment(run_id: str, created: RunCreated) -> None:
    require_folder(run_id, created)
    folder = Path(created.folder)
    found = environment_in(folder)
    if missing := [name for name in created.key_names if not found.get(name) and name not in created.notice_keys]:
        raise CannotContinueError(
            f"{' and '.join(missing)} must be set for the run to go on. "
            f"Set it here or in {folder / '.env'}, then: flowdeck resume {run_id}"
        )


def log_path(run_id: str) -> Path:
    """Where a background runner's own output goes, such as what a function step prints."""
    return home() / "logs" / f"{run_id}.log"
