"""Listing and answering the pauses that wait for a person."""

from collections import Counter
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.errors import CannotContinueError, UsageError
from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES
from flowdeck.engine.base.text_files import read_text
from flowdeck.engine.base.wording import count
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.parameters import Json, ReviewIds, open_client, read_pairs
from flowdeck.tui.cli.streams import say, write_json, write_json_list, write_report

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
        waiting = client.reviews.each_pending() if review is None else iter([client.reviews.find(review)])
        if as_json:
            write_json_list(OpenReview.of(run_id, pause).to_dict() for run_id, pause in waiting)
            return exit_codes.OK
        describe_run = cache(partial(_describe_run, client))
        blocks = [describe_pause(pause, of_run=describe_run(run_id), whole=bool(review)) for run_id, pause in waiting]
        if blocks:
            write_report("\n\n".join(blocks))
        else:
            say("Nothing waits for a person.")
    return exit_codes.OK


OfRun = Annotated[str | None, Option("--run", metavar="RUN", help="With --all: the run whose reviews are meant.")]
Every = Annotated[bool, Option("--all", help="Every output that waits for review in --run. Never a confirmation.")]
OfStep = Annotated[str, Option("--step", metavar="NAME", help="With --all: only those of this step, or inside it.")]


def approve(
    review: ReviewIds = None,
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
    run: OfRun = None,
    every: Every = False,
    step: OfStep = "",
    as_json: Json = False,
) -> int:
    """Say yes to one or more reviews. The run goes on in the background.

    \b
    Examples:
      flowdeck approve 91c2
      flowdeck approve 91c2 --edit "$(cat notes.md)"
      flowdeck approve 91c2 --set choice=refund
      flowdeck approve 91c2 --always
      flowdeck approve 91c2 4be0 77d1
      flowdeck approve --run 7f3a --all --step reply
    """
    from msgspec import UNSET

    if edit_from is not None:
        if edit is not None:
            raise UsageError("Give --edit or --edit-from, not both.")
        edit = read_text(edit_from, most_bytes=MAX_OUTPUT_BYTES)
    with open_client() as client:
        found, given = _chosen(client, review, run, every, step), read_pairs("--set", values)
        if len(found) == 1 and not every:
            client.reviews.approve(found[0], edit=UNSET if edit is None else edit, values=given, always=always)
            return _wake_and_report(client, "Approved", found, found, as_json)
        if edit is not None or given or always:
            raise UsageError("--edit, --edit-from, --set and --always are for one review at a time.")
        return _wake_and_report(client, "Approved", found, client.reviews.approve_all(found), as_json)


def reject(
    review: ReviewIds = None,
    note: Annotated[str | None, Option("--note", metavar="TEXT", help="Why, or what to change.")] = None,
    drop: Annotated[bool, Option("--drop", help="Leave this item out, and let the rest of the run go on.")] = False,
    run: OfRun = None,
    every: Every = False,
    step: OfStep = "",
    as_json: Json = False,
) -> int:
    """Say no to one or more reviews.

    The work is sent back, skipped or cancelled, as `flowdeck reviews` says for each.

    \b
    Examples:
      flowdeck reject 91c2 --note "Too long. Keep to five lines."
      flowdeck reject 91c2 4be0 --drop
    """

    with open_client() as client:
        found = answered = _chosen(client, review, run, every, step)
        if len(found) == 1:
            client.reviews.reject(found[0], note=note or "", drop=drop)
        else:
            answered = client.reviews.reject_all(found, note=note or "", drop=drop)
        return _wake_and_report(client, "Dropped" if drop else "Rejected", found, answered, as_json)


def _chosen(client: "Client", ids: list[str] | None, run: str | None, every: bool, step: str) -> list["PendingReview"]:
    """Finds them all before any is answered, so that a wrong id answers none."""
    if ids and not (run or every or step):
        return list({found.pause.id: found for found in map(client.reviews.find, ids)}.values())
    if ids or not (run and every):
        raise UsageError("Give either the ids of reviews, or --run RUN --all. `flowdeck reviews` lists what waits.")
    run_id = client.history.find(run)
    if found := client.reviews.outputs_of(run_id, step):
        return _own(client, found)
    where = f"run {run_id} at a step {step!r}" if step else f"run {run_id}"
    advice = "--all never covers a confirmation or a question; `flowdeck reviews` lists what waits."
    raise UsageError(f"No output waits for review in {where}. {advice}", code="not_found")


def _own(client: "Client", found: list["PendingReview"]) -> list["PendingReview"]:
    """Leaves out the reviews that are for other people. If all are, answering them gives the refusal."""
    own = [review for review in found if not client.reviews.refusal(review.pause)]
    if 0 < len(own) < len(found):
        say(f"Left open: {count(len(found) - len(own), 'review')} that only others may answer.")
    return own or found


def _wake_and_report(
    client: "Client", verb: str, asked: list["PendingReview"], answered: list["PendingReview"], as_json: bool
) -> int:
    for run_id, number in Counter(review.run_id for review in answered).items():
        say(f"{verb} {asked[0].pause.address if len(asked) == 1 else count(number, 'review')} in run {run_id}.")
        try:
            client.runs.wake(run_id)
        except CannotContinueError as error:
            say(f"The answer is recorded, but the run cannot go on yet. {error}")
        else:
            say(f"The run goes on in the background. To follow it: flowdeck watch {run_id}")
    taken = {review.pause.id for review in answered}
    if missed := [review.pause.id for review in asked if review.pause.id not in taken]:
        listed = shorten(", ".join(missed), 200)
        raise UsageError(f"These had timed out, or were answered by someone else: {listed}", code="review_closed")
    if as_json:
        results = [client.history.result(run_id).to_dict() for run_id in dict(asked)]
        write_json(results[0] if len(results) == 1 else results)
    return exit_codes.OK


def _describe_run(client: "Client", run_id: str) -> str:
    run = client.history.summary(run_id)
    described = f"{'rehearsal' if run.rehearsal else 'run'} {run_id} of {run.name}"
    return f"{described} ({run.status}: it cannot be answered)" if run.status in ("newer", "damaged") else described
