"""The flow that each step runs under, which inside an `include` is the included one with what it inherits."""

from collections.abc import Iterator

from flowdeck.engine.flow.flow import AgentFlow, Include
from flowdeck.engine.flow.plan import plan_of, walk
from flowdeck.engine.flow.steps import BaseStep
from flowdeck.engine.journal.events import Plan


def walk_planned(flow: AgentFlow) -> Iterator[tuple[BaseStep, AgentFlow, Plan]]:
    """Yields every step with the flow that the interpreter would run it under, and its plan."""
    owners = {id(flow): flow}
    for (step, written_in), plan in zip(walk(flow), _planned_steps(plan_of(flow)), strict=True):
        owner = owners[id(written_in)]
        yield step, owner, plan
        if isinstance(step, Include):
            owners[id(step.workflow)] = inheriting(step.workflow, owner)


def inheriting(child: AgentFlow, parent: AgentFlow) -> AgentFlow:
    return child.model_copy(update={"model": child.model or parent.model, "strict": child.strict or parent.strict})


def _planned_steps(plan: Plan) -> list[Plan]:
    """In the order of `walk`."""
    below = (step for child in plan.children for step in (child, *_planned_steps(child)))
    return [step for step in below if step.kind != "branch"]
