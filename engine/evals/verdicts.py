"""Gives a row its verdict, from its run or from the judge's."""

from msgspec.structs import replace

from flowdeck.engine.base.data import Data
from flowdeck.engine.evals.comparing import CannotCompareError, field_of, matches
from flowdeck.engine.evals.request import Case, Setup
from flowdeck.engine.evals.results import EvalCell
from flowdeck.engine.evals.trials import RowTrial, seconds_alone
from flowdeck.engine.journal.view import RunView


def scored(view: RunView, trial: RowTrial, setup: Setup, case: Case) -> EvalCell:
    """A cell that the judge has yet to see is "running"."""
    alone = view.usage + view.root.saved
    cell = EvalCell(
        verdict="error",
        run=view.id,
        calls=alone.calls,
        tokens=alone.tokens,
        cost=alone.cost,
        seconds=round(seconds_alone(view.root), 4),
    )
    if view.stopped is None or view.status != "completed":
        return replace(cell, reason=_error_of(view))
    if trial.missed_the_loop:
        return replace(cell, reason="the flow did not get to the loop that takes the row. Give it what it needs")
    if trial.missed_the_step(view):
        cell = replace(cell, verdict="wrong", reason=f"the step {setup.step} did not run")
    else:
        cell = _compare(cell, view.stopped.output, setup, case)
    # A failure that the flow outlived is no wrong answer, though what came of it looks like one.
    if cell.verdict != "passed" and (error := _outlived_failure(view)):
        return replace(cell, verdict="error", reason=error)
    return cell


def _compare(cell: EvalCell, output: Data, setup: Setup, case: Case) -> EvalCell:
    try:
        if setup.field:
            output = field_of(output, setup.field)
        if setup.request.judge:
            return replace(cell, output=output, verdict="running")
        return replace(cell, output=output, verdict="passed" if matches(output, case.expected) else "wrong")
    except CannotCompareError as error:
        return replace(cell, output=output, reason=str(error))


def judged(view: RunView, cell: EvalCell) -> EvalCell:
    if view.stopped is None or view.status != "completed":
        return replace(cell, judge_run=view.id, verdict="error", reason=_error_of(view))
    said = view.stopped.output
    return replace(cell, judge_run=view.id, verdict="passed" if said["approved"] else "wrong", reason=said["reason"])


def _error_of(view: RunView) -> str:
    return view.failure.seen_from("") if view.failure else f"its run is {view.status}"


def _outlived_failure(view: RunView) -> str | None:
    """A tool's or a check's failure goes back to the model, and is part of how it does."""
    failed = (node for node in view.root.walk() if node.state == "failed" and node.plan and node.kind != "attempt")
    return next((node.error for node in failed if not node.failed_below), None)
