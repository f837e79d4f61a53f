"""Writing, checking and testing flows."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.wording import count
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.parameters import Flows, Json, find_flow
from flowdeck.tui.cli.streams import reserve_stdout, say, write_data, write_json, write_report

if TYPE_CHECKING:
    from flowdeck.engine.api.flows import Report


def new(
    name: Annotated[str, Argument(metavar="NAME", help="The flow's file, with or without .yaml.")],
    source: Annotated[
        str | None, Option("--from", metavar="FLOW", help="Copy this flow, with its test and the files that it needs.")
    ] = None,
    description: Annotated[
        str | None, Option("--describe", metavar="TEXT", help="Have a model write a flow that does this.")
    ] = None,
    model: Annotated[
        str, Option("--model", metavar="MODEL", help="The model that writes it.", show_default=False)
    ] = "",
    yes: Annotated[bool, Option("--yes", "-y", help="Save what the model wrote without asking.")] = False,
) -> int:
    """Start a flow: a small one, a copy, or one you describe.

    \b
    Examples:
      flowdeck new hello
      flowdeck new notes --from release-notes
      flowdeck new digest --describe "Summarise an article, then write three quiz questions"
    """
    import shlex

    from flowdeck.tui.shared.starter import write_starter

    if source is not None and description is not None:
        raise UsageError("Give --from or --describe, not both.")
    if model and description is None:
        raise UsageError("--model names the model that writes a flow, so it needs --describe TEXT.")
    if description is not None:
        from flowdeck.tui.cli.describing import write_described

        return write_described(name, description, model.strip(), ask=not yes)
    if source is not None:
        from flowdeck.tui.shared.copying import copy_flow

        files = copy_flow(find_flow(source), name)
    else:
        files = list(write_starter(name))
    path = shlex.quote(str(files[0]))
    write_report("\n".join(map(str, files)))
    say(f"\nTo try it with no model:  flowdeck run {path} --rehearse")
    if files[0].with_suffix(".test.yaml") in files:
        say(f"To run its test:          flowdeck test {path}")
    say(f"To run it on a model:     flowdeck run {path}" + ("" if source else ' "a topic"'))
    say("To see which models work: flowdeck models")
    return exit_codes.OK


def check(flows: Flows, as_json: Json = False) -> int:
    """Find all of a flow's problems, without running any of it.

    \b
    Examples:
      flowdeck check notes.yaml
      flowdeck check flows/*.yaml --json
    """
    from flowdeck.tui.cli.problems import describe_problems

    reports = {written: _check(written) for written in flows}
    if as_json:
        write_json([_as_json(written, report) for written, report in reports.items()])
    any_errors = False
    for written, report in reports.items():
        errors = len(report.errors)
        any_errors |= errors > 0
        counts = [count(n, noun) for noun, n in (("error", errors), ("warning", len(report.problems) - errors)) if n]
        needs = f"; needs --var for {', '.join(report.needed)}" if report.needed else ""
        if report.flow and report.flow.origin.dialect:
            needs += f"; {report.flow.origin.dialect}"
        verdict = f"{'✗' if errors else '✓'} {written}: {', '.join(counts) or 'ok'}{needs}"
        if not as_json:
            write_report(f"{describe_problems(report.problems)}\n{verdict}".lstrip("\n"))
    return exit_codes.BAD_USAGE if any_errors else exit_codes.OK


def test(
    paths: Annotated[
        list[str] | None, Argument(metavar="PATH", help="A folder, a flow or a test file. Default: this folder.")
    ] = None,
    junit: Annotated[
        Path | None, Option("--junit", metavar="FILE", help="Also write the results as JUnit XML.")
    ] = None,
) -> int:
    """Run the cases in NAME.test.yaml files, with no model.

    \b
    Examples:
      flowdeck test
      flowdeck test notes.yaml
      flowdeck test --junit report.xml
    """
    from flowdeck.tui.cli.verdicts import run_and_report

    reserve_stdout()
    return run_and_report(paths or ["."], junit)


def schema() -> int:
    """Print the JSON Schema of a flow file, for editors.

    \b
    Example:
      flowdeck schema > flowdeck.schema.json
    """
    import json

    from flowdeck.engine.api.flows import flow_schema

    write_data(json.dumps(flow_schema(), indent=2))
    return exit_codes.OK


def _check(written: str) -> "Report":
    from flowdeck.engine.api.flows import Report, check_file, check_models, check_test_file
    from flowdeck.engine.flow.problems import Problem

    try:
        path = find_flow(written)
    except UsageError as error:
        return Report([Problem("error", str(error), written)])
    if path.name.endswith(".test.yaml"):
        return check_test_file(path)
    report = check_file(path)
    if report.flow and not report.errors:
        report.problems += check_models(report.flow, Path.cwd())
    return report


def _as_json(written: str, report: "Report") -> dict[str, object]:
    from flowdeck.tui.cli.problems import short_path

    problems = [
        {
            "severity": problem.severity,
            "line": problem.line,
            "column": problem.column,
            "message": problem.message,
            "file": short_path(problem.file or written),
        }
        for problem in report.problems
    ]
    return {"file": written, "inputs": report.needed, "problems": problems}
