"""Makes the plan of a rerun, by creating it in a store that keeps nothing and running it with the gate closed."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from flowdeck.engine.base.ambient import applied
from flowdeck.engine.base.blocking import blocking
from flowdeck.engine.base.data import Data
from flowdeck.engine.execution.exceptions import Ending
from flowdeck.engine.execution.run import Run
from flowdeck.engine.execution.strands import Strand
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.plan import plan_of
from flowdeck.engine.journal.rerun_plan import RerunPlan
from flowdeck.engine.models.choice import named_llms
from flowdeck.engine.runner.launch import create_rerun
from flowdeck.engine.runner.planning.scratch_store import ScratchLease, ScratchStore
from flowdeck.engine.runner.planning.step_planner import StepPlanner
from flowdeck.engine.runner.run_environment import hide_in_plan, take_up
from flowdeck.engine.steps.interpreter import run_flow, top_frame
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.writer import Journal


def plan_rerun(
    store: Store,
    run_id: str,
    *,
    from_step: str,
    variables: dict[str, Data] | None,
    flow: AgentFlow | None,
    models: Mapping[str, str] | None,
) -> RerunPlan:
    """Raises UsageError wherever the rerun itself would be refused, except for a missing key."""
    scratch = ScratchStore(store)
    with _no_bytecode_written():
        new_id, flow = create_rerun(
            scratch, run_id, from_step=from_step, variables=variables, flow=flow, models=models, is_plan=True
        )
        journal = Journal(scratch, ScratchLease(), new_id)
        return blocking(_go_through(Run(journal, *take_up(journal, flow))))


async def _go_through(run: Run) -> RerunPlan:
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
    plan = planner.entries.as_plan(run.options.rerun_of)
    plan.models = {names[0]: str(llm.model) for names, llm in named_llms(run.flow, run.options)}
    plan.error, plan.warnings = error, [*run.journal.stored_view.warnings, *_past_the_budget(run, plan)]
    return run.journal.conceal(plan)


@contextmanager
def _no_bytecode_written() -> Iterator[None]:
    """A plan imports the flow's Python files, which would leave `__pycache__` beside them."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = before


def _past_the_budget(run: Run, plan: RerunPlan) -> list[str]:
    least = {"usd": plan.cost.low or 0, "calls": plan.calls.low}
    return [
        f"What runs again comes to more than the flow's budget of {limit:g} {kind}. Raise `budget`."
        for kind, limit in run.view.budget.items()
        if least.get(kind, 0) > limit
    ]
