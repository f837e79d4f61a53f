"""Listing and answering the pauses that wait for a person."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flowdeck.engine.base.errors import UsageError
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.parameters import Json, ReviewId, opened_store, read_pairs
from flowdeck.tui.cli.streams import say, write_json, write_report

if TYPE_CHECKING:
    from flowdeck.engine.journal.events import Answered, PauseOpened
    from flowdeck.engine.store.base import Store


def reviews(
    review: Annotated[str | None, Argument(metavar="REVIEW", help="Show only this one, in full.")] = None,
    as_json: Json = False,
) -> int:
    """List what waits for a person, in any run.

    \b
    Examples:
      flowdeck reviews
      flowdeck reviews 91c2
    """
    from flowdeck.engine.journal.result import OpenReview
    from flowdeck.tui.cli.pauses import describe_pause

    with opened_store() as store:
        waiting = store.open_pauses() if review is None else [_find(store, review)]
        if as_json:
            write_json([OpenReview.of(run_id, pause).to_dict() for run_id, pause in waiting])
        elif waiting:
            runs = {run_id: _describe_run(store, run_id) for run_id in dict(waiting)}
            blocks = (describe_pause(pause, of_run=runs[run_id], whole=bool(review)) for run_id, pause in waiting)
            write_report("\n\n".join(blocks))
        else:
            say("Nothing waits for a person.")
    return exit_codes.OK


def approve(
    review: ReviewId,
    edit: Annotated[str | None, Option("--edit", metavar="TEXT", help="Use this in place of the output.")] = None,
    values: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A form's field, a tool's argument, or choice=. May be repeated."),
    ] = None,
    as_json: Json = False,
) -> int:
    """Say yes to a review. The run goes on in the background.

    \b
    Examples:
      flowdeck approve 91c2
      flowdeck approve 91c2 --edit "$(cat notes.md)"
      flowdeck approve 91c2 --set choice=refund
    """
    from msgspec import UNSET

    from flowdeck.engine.runner.answers import approval

    with opened_store() as store:
        run_id, pause = _find(store, review)
        answer = approval(pause, UNSET if edit is None else edit, read_pairs("--set", values))
        return _answer(store, run_id, pause, answer, as_json)


def reject(
    review: ReviewId,
    note: Annotated[str | None, Option("--note", metavar="TEXT", help="Why, or what to change.")] = None,
    as_json: Json = False,
) -> int:
    """Say no to a review.

    The work is sent back, skipped or cancelled, as `flowdeck reviews` says for each.

    \b
    Example:
      flowdeck reject 91c2 --note "Too long. Keep to five lines."
    """
    from flowdeck.engine.runner.answers import rejection

    with opened_store() as store:
        run_id, pause = _find(store, review)
        return _answer(store, run_id, pause, rejection(pause, note or ""), as_json)


def _find(store: "Store", written: str) -> "tuple[str, PauseOpened]":
    """A run's id is never taken for its review's, since an answer must be to what the person has seen."""
    from flowdeck.engine.runner.answers import find_pause

    try:
        return find_pause(store, written)
    except UsageError:
        if of_run := [pause.id for run_id, pause in store.open_pauses() if run_id == written]:
            raise UsageError(f"{written} is a run. Give the id of its review: {' or '.join(of_run[:5])}.") from None
        raise


def _answer(store: "Store", run_id: str, pause: "PauseOpened", answer: "Answered", as_json: bool) -> int:
    from flowdeck.engine.journal.result import RunResult
    from flowdeck.engine.runner.answers import record_answer
    from flowdeck.engine.runner.background import CannotContinueError, wake
    from flowdeck.engine.store.reading import load_view

    record_answer(store, run_id, pause, answer)
    say(f"{'Approved' if answer.action == 'approve' else 'Rejected'} {pause.address} in run {run_id}.")
    try:
        wake(store, run_id)
    except CannotContinueError as error:
        say(f"The answer is recorded, but the run cannot go on yet. {error}")
    else:
        say(f"The run goes on in the background. To follow it: flowdeck watch {run_id}")
    if as_json:
        write_json(RunResult.of(load_view(store, run_id)).to_dict())
    return exit_codes.OK


def _describe_run(store: "Store", run_id: str) -> str:
    created = store.created(run_id)
    return f"{'run' if created.options.script is None else 'rehearsal'} {run_id} of {created.name}"
