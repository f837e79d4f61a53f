"""Scoring a flow on a data file."""

from typing import Annotated

from typer import Option

from flowdeck.engine.base.errors import UsageError
from flowdeck.tui.cli.parameters import Detach, Flow, Headless, Json, find_flow, open_client, read_pairs
from flowdeck.tui.cli.streams import is_interactive, reserve_stdout


def eval(
    flow: Flow,
    data: Annotated[str, Option("--data", metavar="FILE", help="A CSV, Excel or JSON file with a row for each case.")],
    models: Annotated[
        list[str] | None, Option("--model", metavar="[AGENT=]MODEL", help="A model to try. May be repeated.")
    ] = None,
    variables: Annotated[
        list[str] | None, Option("--var", metavar="NAME=VALUE", help="Set a variable. Repeat a name to try each value.")
    ] = None,
    step: Annotated[str, Option("--step", metavar="NAME", help="End each row at this step, and score it.")] = "",
    expect: Annotated[str, Option("--expect", metavar="COLUMN", help="The column with the right answers.")] = "",
    field: Annotated[str, Option("--field", metavar="FIELD", help="Score only this field of the output.")] = "",
    judge: Annotated[str, Option("--judge", metavar="TEXT", help="What a model is to check of each output.")] = "",
    judge_model: Annotated[
        str, Option("--judge-model", metavar="MODEL", help="The judge's model, in place of the flow's own.")
    ] = "",
    min_score: Annotated[
        float | None, Option("--min-score", metavar="SHARE", help="Exit 1 if any combination scores less, as 0.9.")
    ] = None,
    budget: Annotated[
        list[str] | None, Option("--budget", metavar="NAME=VALUE", help="A limit on usd, tokens or calls for it all.")
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Let commands and tools act, in every run.")] = False,
    workers: Annotated[
        int | None, Option("--workers", metavar="N", help="How many runs go at once: 8, or 1 if they can act.")
    ] = None,
    fresh: Annotated[bool, Option("--fresh", help="Reuse nothing of earlier evals.")] = False,
    sheet: Annotated[str, Option("--sheet", metavar="SHEET", help="A workbook's sheet, by name or place.")] = "",
    encoding: Annotated[str, Option("--encoding", metavar="NAME", help="The data's, if it is not UTF-8.")] = "",
    skip_missing_tools: Annotated[
        bool, Option("--skip-missing-tools", help="Run without the tools that cannot be found.")
    ] = False,
    headless: Headless = False,
    as_json: Json = False,
    detach: Detach = False,
) -> int:
    """Score a flow on a data file, under several models or prompts.

    Columns are variables, and `input` is the input. A row ends at --step or at its first pause. What the combinations
    share is paid for once, and the same eval again pays only for what changed. On a terminal it opens in the console,
    unless --min-score is given.

    \b
    Examples:
      flowdeck eval sort.yaml --data cases.csv --expect team --model openai/small --model openai/large
      flowdeck eval reply.yaml --data cases.csv --judge "It is polite" --var tone=warm --var tone=brief
      flowdeck eval ticket-batch --data audit.xlsx --expect classify.urgency --min-score 0.9
    """
    from flowdeck.engine.api.eval_types import EvalRequest
    from flowdeck.engine.api.flows import load_flow
    from flowdeck.engine.api.runs import read_budget
    from flowdeck.tui.cli.evals import execute_eval, open_eval

    if min_score is not None and not 0 <= min_score <= 1:
        raise UsageError(f"--min-score is a share from 0 to 1, such as 0.9, and not {min_score:g}.")
    if min_score is not None and detach:
        raise UsageError("--min-score needs the result, which --detach does not wait for.")
    values: dict[str, list[str]] = {}
    for pair in variables or ():
        [(name, value)] = read_pairs("--var", [pair]).items()
        values.setdefault(name, []).append(value)
    request = EvalRequest(
        data=data,
        sheet=sheet,
        encoding=encoding,
        models=models or [],
        variables=values,
        step=step,
        expect=expect,
        field=field,
        judge=judge,
        judge_model=judge_model,
        budget=read_budget(read_pairs("--budget", budget)),
        yes=yes,
        workers=workers,
        fresh=fresh,
        skip_missing_tools=skip_missing_tools,
    )
    in_console = is_interactive() and not (headless or as_json or detach) and min_score is None
    if not in_console:
        reserve_stdout()
    loaded = load_flow(find_flow(flow))
    with open_client() as client:
        eval_id = client.evals.launch(loaded, request)
        if in_console:
            return open_eval(client, eval_id)
        return execute_eval(client, eval_id, flow=loaded, as_json=as_json, detach=detach, min_score=min_score)
