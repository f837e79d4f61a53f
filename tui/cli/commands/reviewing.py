"""Listing and answering the pauses that wait for a person."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flowdeck.engine.base.errors import CannotContinueError, UsageError
from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES
from flowdeck.engine.base.text_files import read_text
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.parameters import Json, ReviewId, open_client, read_pairs
from flowdeck.tui.cli.streams import say, write_json, write_report

if TYPE_CHECKING:
    from flowdeck.engine.api.client import Client
    from flowdeck.engine.api.reviews import PendingReview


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

    with open_client() as client:
        waiting = client.reviews.pending() if review is None else [client.reviews.find(review)]
        if as_json:
            write_json([OpenReview.of(run_id, pause).to_dict() for run_id, pause in waiting])
        elif waiting:
            runs = {run_id: _describe_run(client, run_id) for run_id in dict(waiting)}
            blocks = (describe_pause(pause, of_run=runs[run_id], whole=bool(review)) for run_id, pause in waiting)
            write_report("\n\n".join(blocks))
        else:
            say("Nothing waits for a person.")
    return exit_codes.OK


def approve(
    review: ReviewId,
    edit: Annotated[
        str | None,
        Option("--edit", metavar="TEXT", help="Use this in place of the output, or of a changed file's text."),
    ] = None,
    edit_from: Annotated[
        Path | None, Option("--edit-from", metavar="FILE", help="The same, with the text of this file.")
    ] = None,
    always: Annotated[
        bool, Option("--always", help="Allow this exact command, or this other tool, for the rest of the run.")
    ] = False,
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
      flowdeck approve 91c2 --always
    """
    from msgspec import UNSET

    if edit_from is not None:
        if edit is not None:
            raise UsageError("Give --edit or --edit-from, not both.")
        edit = read_text(edit_from, most_bytes=MAX_OUTPUT_BYTES)
    with open_client() as client:
        found = client.reviews.find(review)
        given = read_pairs("--set", values)
        client.reviews.approve(found, edit=UNSET if edit is None else edit, values=given, always=always)
        return _wake_and_report(client, "Approved", found, as_json)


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

    with open_client() as client:
        found = client.reviews.find(review)
        client.reviews.reject(found, note=note or "")
        return _wake_and_report(client, "Rejected", found, as_json)


def _wake_and_report(client: "Client", verb: str, review: "PendingReview", as_json: bool) -> int:
    say(f"{verb} {review.pause.address} in run {review.run_id}.")
    try:
        client.runs.wake(review.run_id)
    except CannotContinueError as error:
        say(f"The answer is recorded, but the run cannot go on yet. {error}")
    else:
        say(f"The run goes on in the background. To follow it: flowdeck watch {review.run_id}")
    if as_json:
        write_json(client.history.result(review.run_id).to_dict())
    return exit_codes.OK


def _describe_run(client: "Client", run_id: str) -> str:
    run = client.history.summary(run_id)
    described = f"{'rehearsal' if run.rehearsal else 'run'} {run_id} of {run.name}"
    return f"{described} ({run.status}: it cannot be answered)" if run.status in ("newer", "damaged") else described
