"""`flowdeck new NAME --describe TEXT`: a model writes the flow, and the person sees it before it is saved."""

import asyncio
import shlex
import sys
from pathlib import Path

from flowdeck.engine.api.models import usable_models, write_flow
from flowdeck.engine.base.errors import UsageError
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.model_reports import how_to_get_a_model
from flowdeck.tui.cli.problems import describe_problems
from flowdeck.tui.cli.streams import is_interactive, reserve_stdout, say, write_report
from flowdeck.tui.shared.starter import new_flow_path, write_new_flow
from flowdeck.tui.shared.text import format_usage


def write_described(name: str, description: str, model: str, *, ask: bool) -> int:
    path, chosen_for_runs = new_flow_path(name), False
    reserve_stdout()
    if not model:
        inventory = asyncio.run(usable_models(Path.cwd()))
        model, chosen_for_runs = inventory.default or inventory.best or "", bool(inventory.default)
    if not model:
        raise UsageError(f"--describe needs a model to write the flow. {how_to_get_a_model()}", code="missing_key")
    draft = asyncio.run(write_flow(description, path, model, Path.cwd(), say))
    say(f"\n{draft.text}")
    if draft.report.problems:
        say(describe_problems(draft.report.problems))
    say(format_usage(draft.usage))
    if draft.report.errors:
        say(f"{model} could not mend these errors, so nothing was saved. Try other words, or a larger --model.")
        return exit_codes.FAILED
    if ask and is_interactive():
        say(f"It passes the check. Save it as {path}? [Y/n]")
        answer = sys.stdin.readline()
        if not answer or answer.strip().lower() not in ("", "y", "yes"):
            say("Nothing was saved.")
            return exit_codes.OF_STATUS["cancelled"]
    write_report(str(write_new_flow(name, draft.text)))
    run = f"flowdeck run {shlex.quote(str(path))}"
    say(f"\nTo try it with no model:  {run} --rehearse")
    say(f"To run it on a model:     {run}" + ("" if chosen_for_runs else f" --model {shlex.quote(model)}"))
    return exit_codes.OK
