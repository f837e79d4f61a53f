"""Makes the plan of a rerun, by creating it in a store that keeps nothing and running it with the gate closed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from flowdeck.engine.base.ambient import applied
from flowdeck.engine.execution.exceptions import Ending
from flowdeck.engine.execution.run import Run
from flowdeck.engine.execution.strands import Strand
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.plan import plan_of
from flowdeck.engine.journal.rerun_plan import RerunPlan
from flowdeck.engine.runner.planning.scratch_store import ScratchLease, ScratchStore
from flowdeck.engine.runner.planning.step_planner import StepPlanner
from flowdeck.engine.runner.run_environment import hide_in_plan, take_up
from flowdeck.engine.steps.interpreter import run_flow, top_frame
from flowdeck.engine.store.writer import Journal


def prepare(store: ScratchStore, run_id: str, flow: AgentFlow) -> Run:
    """Readies a rerun that was created in `store`. It reads the earlier runs, which may take a while."""
    journal = Journal(store, ScratchLease(), run_id)
    return Run(journal, *take_up(journal, flow))


async def plan(run: Run) -> RerunPlan:
    steps = hide_in_plan(plan_of(run.flow), run.journal.secrets)
    run.planner = planner = StepPlanner(run, steps)
    run.toolbox.find_list = planner.tools_of_server
    error = None
    with applied(run.environment):
        try:
            await run_flow(top_frame(run, steps, Strand()))
            run.fail_if_strict()
        except Ending as ending:
            error = run.environment.secrets().hide(str(ending))
    found = planner.entries.as_plan(run.options.rerun_of, error, list(run.journal.stored_view.warnings))
    found.warnings += _past_the_budget(run, found)
    return found


@contextmanager
def no_bytecode_written() -> Iterator[None]:
    """A plan imports the flow's Python files, which would leave `__pycache__` beside them."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = before


def _past_the_budget(run: Run, found: RerunPlan) -> list[str]:
    least = {"usd": found.cost.low or 0, "calls": found.calls.low}
    return [
        f"What runs again comes to more than the flow's budget of {limit:g} {kind}. Raise `budget`."
        for kind, limit in run.view.budget.items()
        if least.get(kind, 0) > limit
    ]
