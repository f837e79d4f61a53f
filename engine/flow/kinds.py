"""The table of step kinds, which the loader, the checks, the plan and the cluster all go by."""

from typing import Any

from flowdeck.engine.flow import flow
from flowdeck.engine.flow.steps import BaseStep, branching, control, loops, pauses, sequence, task_graph, work
from flowdeck.engine.flow.steps.kind import StepKind

# Messages list the kinds in this order.
KINDS: dict[str, StepKind[Any]] = {
    kind.name: kind
    for module in (work, sequence, branching, loops, flow, task_graph, pauses, control)
    for kind in module.KINDS
}


def kind_of(step: BaseStep) -> StepKind[Any]:
    return KINDS[step.node_kind]
