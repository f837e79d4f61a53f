"""Starting runs, going on with them, and stopping them."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flowdeck.engine.base.errors import UsageError
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.parameters import (
    Detach,
    Flow,
    Headless,
    Json,
    Model,
    Models,
    RunId,
    Variables,
    find_flow,
    open_client,
    read_models,
    read_pairs,
)
from flowdeck.tui.cli.streams import is_interactive, reserve_stdout, say, write_json

_TEMPORAL = Option("--temporal", metavar="HOST:PORT", help="The Temporal server that queues runs for workers.")
# These commands never open the console, but a script may well pass the flag that it passes to `run`.
_AlwaysHeadless = Annotated[bool, Option("--headless", hidden=True)]
_AFTER_THE_DEMO = """
Next, a flow of your own:
  flowdeck models                                see which models work here
  flowdeck new notes --from {demo}        copy this flow, and change it
  flowdeck new NAME --describe "what it does"    have a model write one
  flowdeck                                       do all of that in the console"""


def console(folder: Annotated[Path, Argument()]) -> int:
    """Open the console on a folder."""
    if not is_interactive():
        raise UsageError("The console needs a terminal. `flowdeck --help` lists the commands that need none.")
    from flowdeck.tui.cli.console import visit

    return visit(folder.absolute())


def run(
    flow: Flow,
    input: Annotated[
        str | None,
        Argument(
            metavar="INPUT",
            help="The flow's {{input}}. - reads stdin; other text that starts with a dash goes after --.",
        ),
    ] = None,
    variables: Variables = None,
    attach: Annotated[
        list[str] | None, Option("--attach", metavar="FILE", help="Send this file to each agent and team step.")
    ] = None,
    model: Model = "",
    rehearse: Annotated[bool, Option("--rehearse", help="Call no model, function, command or tool.")] = False,
    headless: Headless = False,
    as_json: Json = False,
    detach: Detach = False,
    skip_missing_tools: Annotated[
        bool, Option("--skip-missing-tools", help="Run without the tools that cannot be found.")
    ] = False,
    strict: Annotated[bool, Option("--strict", help="Fail at the first warning, also on resume and rerun.")] = False,
    temporal: Annotated[str | None, _TEMPORAL] = None,
) -> int:
    """Run a flow.

    On a terminal it opens in the console. Otherwise progress goes to stderr and the output to stdout.

    \b
    Examples:
      flowdeck run notes.yaml v2.1 --var audience=operators
      git diff | flowdeck run review.yaml - --json
      flowdeck run release-notes --rehearse
    """
    from flowdeck.tui.cli.starting import Request, read_input, start

    request = Request(
        path=find_flow(flow),
        input=read_input(input),
        variables=read_pairs("--var", variables),
        model=model,
        rehearse=rehearse,
        skip_missing_tools=skip_missing_tools,
        strict=strict,
        attach=attach or [],
        temporal=temporal or "",
        in_console=is_interactive() and not (headless or as_json or detach),
        detach=detach,
        as_json=as_json,
    )
    return start(request)


def demo(model: Model = "") -> int:
    """Open a bundled flow in the console.

    It runs on a real model where one is configured, and otherwise as a rehearsal.

    \b
    Examples:
      flowdeck demo
      flowdeck demo --model ollama/llama3.2
    """
    from flowdeck.flows import DEMO, bundled_flows
    from flowdeck.tui.cli.starting import Request, start_or_rehearse

    request = Request(bundled_flows()[DEMO], model=model, in_console=is_interactive())
    code = start_or_rehearse(request)
    say(_AFTER_THE_DEMO.format(demo=DEMO))
    # Leaving a demo at its review is no failure.
    return exit_codes.OK if request.in_console and code == exit_codes.WAITING else code


def watch(
    run: RunId,
    headless: Headless = False,
    as_json: Json = False,
    events: Annotated[bool, Option("--events", help="Print each event as a line of JSON on stdout.")] = False,
) -> int:
    """Follow a run, without changing it.

    On a terminal it opens in the console. Otherwise it prints progress until the run ends or waits.

    \b
    Examples:
      flowdeck watch 7f3a
      flowdeck watch 7f3a --events
    """
    from flowdeck.tui.cli.console import visit

    with open_client() as client:
        run_id = client.history.find(run)
        if events:
            from flowdeck.tui.cli.headless import print_events

            return print_events(client, run_id)
        if is_interactive() and not (headless or as_json):
            return visit(Path.cwd(), run_id=run_id)
        if client.evals.holds(run_id):
            from flowdeck.tui.cli.evals import follow_eval

            return follow_eval(client, run_id, as_json=as_json)
        from flowdeck.tui.cli.headless import follow

        return follow(client, run_id, as_json=as_json)


def resume(
    run: RunId,
    budget: Annotated[
        list[str] | None, Option("--budget", metavar="NAME=VALUE", help="A new limit on usd, tokens or calls.")
    ] = None,
    folder: Annotated[
        str | None, Option("--folder", metavar="DIR", help="Where the run's folder has moved. It is remembered.")
    ] = None,
    as_json: Json = False,
    detach: Detach = False,
    _headless: _AlwaysHeadless = False,
) -> int:
    """Go on with a run, to its end or its next wait.

    Nothing that has finished runs again. If a runner is at work on it, this follows that runner.

    \b
    Examples:
      flowdeck resume 7f3a
      flowdeck resume 7f3a --budget usd=5
      flowdeck resume 7f3a --folder .
    """
    from flowdeck.tui.cli.headless import execute

    reserve_stdout()
    with open_client() as client:
        run_id = client.history.find(run)
        client.runs.resume(run_id, read_pairs("--budget", budget), folder=folder)
        if client.evals.holds(run_id):
            from flowdeck.tui.cli.evals import execute_eval

            return execute_eval(client, run_id, as_json=as_json, detach=detach)
        return execute(client, run_id, as_json=as_json, detach=detach)


def rerun(
    run: RunId,
    from_step: Annotated[
        str | None, Option("--from", metavar="STEP", help="Run this step and all after it afresh.")
    ] = None,
    variables: Variables = None,
    models: Models = None,
    plan: Annotated[
        bool, Option("--plan", help="Say what would run again and what it would cost. Run nothing.")
    ] = False,
    as_json: Json = False,
    detach: Detach = False,
    _headless: _AlwaysHeadless = False,
) -> int:
    """Run the edited flow, reusing all that is unchanged.

    It is a new run of the file as it is now, with the earlier run's input. Failures are never reused.

    \b
    Examples:
      flowdeck rerun 7f3a --plan
      flowdeck rerun 7f3a
      flowdeck rerun 7f3a --from draft --var audience=operators
      flowdeck rerun 7f3a --model writer=ollama/llama3.2
    """
    from flowdeck.tui.cli.headless import enter_folder, execute

    if plan and detach:
        raise UsageError("--plan runs nothing, so it does not go with --detach.")
    reserve_stdout()
    with open_client() as client:
        earlier = client.history.find(run)
        enter_folder(client.history.created(earlier))
        start, given, chosen = from_step or "", read_pairs("--var", variables), read_models(models)
        if client.evals.holds(earlier) and not (plan or start or given or chosen):
            from flowdeck.tui.cli.evals import execute_eval

            eval_id, flow = client.evals.again(earlier)
            return execute_eval(client, eval_id, flow=flow, as_json=as_json, detach=detach)
        if plan:
            from flowdeck.tui.cli.plans import print_plan

            found = client.runs.plan(earlier, from_step=start, variables=given, models=chosen)
            return print_plan(found, as_json=as_json)
        run_id, flow = client.runs.rerun(earlier, from_step=start, variables=given, models=chosen)
        return execute(client, run_id, flow=flow, as_json=as_json, detach=detach)


def cancel(run: RunId, as_json: Json = False) -> int:
    """End a run for good, and close its reviews.

    \b
    Example:
      flowdeck cancel 7f3a
    """
    import asyncio

    from flowdeck.engine.journal.result import RunResult

    with open_client() as client:
        view = asyncio.run(client.runs.cancel(client.history.find(run), on_wait=say))
    if view.status != "cancelled":
        raise UsageError(f"The run {view.id} was {view.status} before it could be cancelled.")
    say(f"Cancelled the run {view.id}.")
    if as_json:
        write_json(RunResult.of(view).to_dict())
    return exit_codes.OK


def worker(
    temporal: Annotated[str, _TEMPORAL],
    runs: Annotated[int, Option("--runs", metavar="N", min=1, help="How many runs it hosts at once.")] = 20,
    folder: Annotated[
        Path | None,
        Option("--folder", metavar="DIR", help="The project's folder here, if it is not where runs are started."),
    ] = None,
) -> int:
    """Serve the runs that are queued on a Temporal server.

    FLOWDECK_STORE names the PostgreSQL store that all workers share.

    \b
    Example:
      flowdeck worker --temporal localhost:7233
    """
    from flowdeck.engine.api.worker import serve

    serve(temporal, runs=runs, folder=folder, report=say)
    return exit_codes.OK
