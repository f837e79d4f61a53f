"""Checks that a run's folder is there, and the one that a person gives in its place."""

import os
from pathlib import Path

from flowdeck.engine.base.errors import CannotContinueError, UsageError
from flowdeck.engine.journal.events import Move, RunCreated
from flowdeck.engine.journal.moves import rebased
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.reading import load_view


def require_folder(run_id: str, created: RunCreated) -> None:
    """A cluster's workers have folders of their own, and check those themselves."""
    if not created.options.temporal and not Path(created.folder).is_dir():
        raise CannotContinueError(
            f"The run's folder, {created.folder}, is not there. Restore it or, if it has moved, "
            f"say where to: flowdeck resume {run_id} --folder DIR"
        )


def move_to(store: Store, run_id: str, given: str | os.PathLike[str]) -> Move | None:
    """Gives None if the run is in that folder already. Raises UsageError if it could not go on there."""
    folder = Path(os.path.realpath(os.path.expanduser(given)))  # noqa: PTH111 (Path's raises for an unknown user)
    if not os.fspath(given) or not folder.is_dir():
        raise UsageError(f"There is no folder {os.fspath(given)!r}.")
    created = store.created(run_id)
    if folder == Path(created.folder):
        return None
    if created.options.eval_id:
        raise UsageError(f"An eval's rows cannot be moved. Start `flowdeck eval` again in {folder}.")
    view = load_view(store, run_id)
    if view.status == "running" and (view.runner_alive or created.options.temporal):
        raise UsageError(f"The run {run_id} is at work in {created.folder}. Give --folder once it has stopped.")
    return Move(folder=str(folder), flow=_flow_in(folder, created))


def _flow_in(folder: Path, created: RunCreated) -> str:
    """A flow that was outside the folder may have moved with it, or stayed."""
    path = created.definition.path
    if path and Path(there := rebased(path, created.folder, folder)).is_file():
        return there
    if Path(path).is_relative_to(created.folder):
        raise UsageError(
            f"{folder} does not hold the run's flow, {os.path.relpath(path, created.folder)}. "
            f"Give the folder that has taken the place of {created.folder}."
        )
    return path
