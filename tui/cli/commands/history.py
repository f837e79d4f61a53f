"""Looking at stored runs, taking them out, and clearing them away."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.wording import count
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.parameters import Json, RunId, open_client
from flowdeck.tui.cli.streams import say, write_json, write_json_list, write_report

_RUNS_LISTED = 30
_DAY_SECONDS = 86_400


def runs(
    limit: Annotated[
        int | None, Option("--limit", metavar="N", min=1, max=10**9, help="How many: 30, or all with --json.")
    ] = None,
    status: Annotated[
        list[str] | None,
        Option(
            "--status", metavar="STATUS", help="Only runs with this status. Give several with commas, or repeat it."
        ),
    ] = None,
    evals: Annotated[bool, Option("--evals", help="List evals, in place of runs.")] = False,
    as_json: Json = False,
) -> int:
    """List runs, newest first.

    \b
    Examples:
      flowdeck runs
      flowdeck runs --limit 1 --json
      flowdeck runs --status waiting,failed
    """
    from flowdeck.tui.cli.table import draw_runs

    statuses = [name.strip().lower() for given in status or () for name in given.split(",")]
    if statuses and evals:
        raise UsageError("--status picks among runs. Give it or --evals, not both.")
    with open_client() as client:
        if evals:
            from flowdeck.tui.cli.evals import list_evals

            return list_evals(client, limit or (None if as_json else _RUNS_LISTED), as_json=as_json)
        if as_json:
            write_json_list(result.to_dict() for result in client.history.results(limit, statuses))
            return exit_codes.OK
        limit = limit or _RUNS_LISTED
        results = client.history.summaries(limit + 1, statuses) if statuses else client.history.conversations(limit + 1)
    if results:
        write_report(draw_runs(results[:limit]))
    elif statuses:
        say(f"No run has the status {' or '.join(statuses)}.")
    else:
        say("There are no runs yet. To try one: flowdeck demo")
    if len(results) > limit:
        chosen = f" --status {','.join(statuses)}" if statuses else ""
        say(f"There are older ones: flowdeck runs{chosen} --limit {limit * 10}")
    return exit_codes.OK


def show(
    run: RunId,
    step: Annotated[
        str | None, Argument(metavar="STEP", help="A step's name or address, to see its prompt and output in full.")
    ] = None,
    as_json: Json = False,
) -> int:
    """Print a run's steps, variables and output.

    \b
    Examples:
      flowdeck show 7f3a
      flowdeck show 7f3a triage/2/reply
    """
    from flowdeck.engine.journal.result import RunResult
    from flowdeck.tui.cli.tree import draw_run, draw_step

    if as_json and step:
        raise UsageError(f"--json prints the whole run. For each step's data: flowdeck export {run} --format json")
    with open_client() as client:
        if client.evals.holds(run_id := client.history.find(run)):
            from flowdeck.tui.cli.evals import show_eval

            return show_eval(client, run_id, as_json=as_json)
        view = client.history.view(run_id)
    if as_json:
        write_json(RunResult.of(view).to_dict())
    else:
        write_report(draw_step(view, step) if step else draw_run(view))
    return exit_codes.OK


def export(
    run: RunId,
    form: Annotated[
        Literal["md", "test", "json", "csv", "xlsx"] | None,
        Option(
            "--format",
            help="A report with its approvals (the default), a case for `flowdeck test`, the whole journal, "
            "or a table of a loop's items.",
        ),
    ] = None,
    step: Annotated[str, Option("--step", metavar="LOOP", help="For a table: which loop, if there are several.")] = "",
    output: Annotated[
        Path | None, Option("--output", metavar="FILE", help="Write to this file. Its suffix may name the format.")
    ] = None,
) -> int:
    """Print a run as a report, a test, JSON or a table.

    \b
    Examples:
      flowdeck export 7f3a > report.md
      flowdeck export 7f3a --format test >> notes.test.yaml
      flowdeck export 7f3a --format xlsx --output tickets.xlsx
    """
    from flowdeck.tui.cli.exporting import export_run

    with open_client() as client:
        export_run(client.history, client.history.find(run), form, step, output)
    return exit_codes.OK


def prune(
    older_than: Annotated[
        float, Option("--older-than", metavar="DAYS", min=0, help="How long a run must have been still.")
    ] = 30,
    unfinished: Annotated[
        bool, Option("--unfinished", help="Also failed, stopped and interrupted runs, which could be resumed.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what would go.")] = False,
) -> int:
    """Delete old runs that have completed or were cancelled.

    A run that is going or waits for a person is never deleted; cancel it first.

    \b
    Examples:
      flowdeck prune --dry-run
      flowdeck prune --older-than 7 --unfinished
    """
    from flowdeck.tui.cli.table import draw_runs

    with open_client() as client:
        gone, kept = client.history.prune(older_than * _DAY_SECONDS, unfinished=unfinished, dry_run=dry_run)
        gone_evals, kept_evals = client.evals.prune(older_than * _DAY_SECONDS, unfinished=unfinished, dry_run=dry_run)
    if gone:
        write_report(draw_runs(gone))
    deleted = "Would delete" if dry_run else "Deleted"
    say(f"{deleted} {count(len(gone), 'run')}.")
    if gone_evals:
        say(f"{deleted} {count(len(gone_evals), 'eval')}, with all rows: {', '.join(each.id for each in gone_evals)}.")
    reasons = {
        "recent": f"active in the last {older_than:g} days (see --older-than)",
        "live": "going, or waiting for a person (see `flowdeck cancel`)",
        "resumable": "not finished (see --unfinished)",
        "newer": "written by a newer version of Flowdeck",
        "damaged": "damaged, so it is not known whether it has finished",
        "followed": "part of a conversation that goes on",
        "reused": "needed by a rerun that has not finished",
    }
    for noun, counts in (("run", kept), ("eval", kept_evals)):
        for reason, number in counts.items():
            say(f"Kept {count(number, noun)}: {reasons[reason]}.")
    return exit_codes.OK
