"""Opens the console, and says on leaving it what became of the run."""

from pathlib import Path
from typing import TYPE_CHECKING

from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.outcome import report
from flowdeck.tui.cli.parameters import open_client
from flowdeck.tui.cli.streams import say

if TYPE_CHECKING:
    from flowdeck.engine.api.launching import Launch
    from flowdeck.engine.flow.flow import AgentFlow


def visit(
    folder: Path,
    *,
    run_id: str | None = None,
    flow: "AgentFlow | None" = None,
    launch: "Launch | None" = None,
    notice: str = "",
) -> int:
    from flowdeck.tui.app import open_console

    last_seen = open_console(folder=folder, run_id=run_id, flow=flow, launch=launch, notice=notice) or run_id
    if notice:
        say(notice)
    if last_seen is None:
        return exit_codes.OK
    with open_client() as client:
        if client.evals.holds(last_seen):
            from flowdeck.tui.cli.evals import report_eval

            code = report_eval(client, last_seen)
        else:
            code = report(client.history.view(last_seen), as_json=False)
    # Someone who only looked around has not failed, whatever run they last looked at.
    return code if run_id or flow else exit_codes.OK
