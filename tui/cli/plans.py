"""Prints the plan of a rerun."""

from flowdeck.engine.journal.rerun_plan import RerunPlan
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.streams import say, write_json, write_report
from flowdeck.tui.shared.plan_wording import acts_line, cost_line, plan_lines


def print_plan(plan: RerunPlan, *, as_json: bool) -> int:
    if as_json:
        write_json(plan.to_dict())
        return exit_codes.OK
    for warning in plan.warnings:
        say(f"warning: {warning}")
    lines = ["".join(text for text, _ in line) for line in plan_lines(plan)]
    ending = plan.error and f"The rerun would fail: {plan.error}"
    summary = "\n".join(filter(None, (ending, cost_line(plan), acts_line(plan))))
    write_report("\n\n".join(filter(None, ("\n".join(lines).strip(), summary))))
    return exit_codes.OK
