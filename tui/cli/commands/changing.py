"""Showing what a run changed in files, and putting it back."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from flowdeck.engine.api.changes import NOT_SEEN
from flowdeck.engine.base.wording import count
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.parameters import Json, RunId, open_client
from flowdeck.tui.cli.streams import say, write_diff, write_json

if TYPE_CHECKING:
    from flowdeck.engine.journal.view import RunView
    from flowdeck.engine.runner.changes import ChangedFile, RunChanges

Chain = Annotated[bool, Option("--chain", help="For a follow-up: include the runs that it follows.")]
_STATES = {"applied": "", "undone": " (undone)", "changed": " (changed since)"}


def changes(run: RunId, chain: Chain = False, as_json: Json = False) -> int:
    """Print one diff of all that a run's file tools changed.

    What commands changed is not seen.

    \b
    Examples:
      flowdeck changes 7f3a
      flowdeck changes 7f3a > fix.patch
    """
    with open_client() as client:
        view = client.history.view(client.history.find(run))
        found = client.changes.of(view, chain=chain)
    if as_json:
        write_json(found.to_dict())
    elif found.diff:
        write_diff(found.diff)
    paths = [file.path for file in found.files]
    for file in found.files:
        say(_describe(file))
    for path in sorted({path for path in paths if paths.count(path) > 1}):
        say(f"Something else changed {path} between the run's writes. That change is left out.")
    if not paths and not found.unrecorded:
        say(f"The file tools changed nothing in run {found.run}.")
    _say_what_is_not_seen(view, found)
    return exit_codes.OK


def undo(
    run: RunId,
    chain: Chain = False,
    force: Annotated[bool, Option("--force", help="Also put back files that have changed since.")] = False,
    as_json: Json = False,
) -> int:
    """Put back what a run's file tools changed.

    If one of those files has changed since, nothing is touched and the exit code is 1. What commands changed is
    not undone.

    \b
    Example:
      flowdeck undo 7f3a
    """
    with open_client() as client:
        run_id = client.history.find(run)
        view = client.history.view(run_id)
        found = client.changes.of(view, chain=chain)
        undone = client.changes.undo(run_id, chain=chain, force=force)
    if as_json:
        write_json({"run": run_id, "undone": undone})
    created = {file.path for file in found.files if file.status == "added"}
    for path in undone:
        say(f"{'Removed' if path in created else 'Restored'} {path}")
    if undone:
        say(f"Undid the changes of run {run_id} in {count(len(undone), 'file')}.")
    else:
        say("Nothing to undo" + (": every file is already as it was before the run." if found.files else "."))
    _say_what_is_not_seen(view, found)
    return exit_codes.OK


def _describe(file: "ChangedFile") -> str:
    return f"{file.path}: {file.status} by {', '.join(file.by)}, +{file.added} -{file.removed}{_STATES[file.state]}"


def _say_what_is_not_seen(view: "RunView", found: "RunChanges") -> None:
    if view.created.options.temporal and any(file.state == "undone" for file in found.files):
        say(
            f"That is in {view.created.folder} on this machine. A worker's own copy may still hold the changes. "
            f"To undo them, run there: flowdeck changes {view.id} | git apply --reverse"
        )
    if found.unrecorded:
        say(f"An earlier version of Flowdeck wrote these, and kept no old content: {', '.join(found.unrecorded)}.")
    say(NOT_SEEN)
