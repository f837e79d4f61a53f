"""Comparing two runs."""

from pathlib import Path

from flowdeck.engine.base.errors import UsageError
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.parameters import Headless, Json, RunId, open_client
from flowdeck.tui.cli.streams import is_interactive, write_json, write_report


def compare(before: RunId, after: RunId, headless: Headless = False, as_json: Json = False) -> int:
    """Show what differs between any two runs.

    On a terminal it opens in the console. Otherwise it prints what differs in their models, variables, input, flow
    text, cost and time, and then each step that differs.

    \b
    Examples:
      flowdeck compare 7f3a 91bc
      flowdeck compare 7f3a 91bc --json
    """
    with open_client() as client:
        ids = client.history.find(before), client.history.find(after)
        if of_eval := next(filter(client.evals.holds, ids), None):
            raise UsageError(
                f"{of_eval} is an eval, and only runs can be compared. For its scores: flowdeck show {of_eval}"
            )
        if headless or as_json or not is_interactive():
            from flowdeck.tui.cli.comparison import comparison_json, draw_comparison

            earlier, later = map(client.history.view, ids)
            if as_json:
                write_json(comparison_json(earlier, later))
            else:
                write_report(draw_comparison(earlier, later))
            return exit_codes.OK
    from flowdeck.tui.app import open_console
    from flowdeck.tui.screens.compare import CompareScreen

    open_console(folder=Path.cwd(), over_home=CompareScreen(*ids))
    return exit_codes.OK
