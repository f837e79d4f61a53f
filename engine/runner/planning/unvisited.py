"""Lists the work that a plan did not go through and that the rerun may: other branches, items and rounds."""

from collections.abc import Iterator
from dataclasses import replace

from flowdeck.engine.agents.settings import llm_for
from flowdeck.engine.execution.exceptions import StepFailed
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.planner import Unknown
from flowdeck.engine.execution.run import Run
from flowdeck.engine.flow.owners import inheriting
from flowdeck.engine.flow.plan import agents_of, roles_of, walk
from flowdeck.engine.flow.steps import AgentTeam, Approve, Ask, BaseStep, Loop, Repeat, Review, Route, Shell, Step
from flowdeck.engine.journal.events import Plan
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.rerun_plan import PlanEntry
from flowdeck.engine.runner.planning.costs import FREE, Costs, Estimate
from flowdeck.engine.runner.planning.entries import Entries

_DECIDES = {Loop: "its items depend", Repeat: "its number of rounds depends", AgentTeam: "the tasks that run depend"}
_PAUSES = {Review: "review", Approve: "confirm", Ask: "ask"}


class Unvisited:
    def __init__(self, run: Run, plan: Plan, entries: Entries, costs: Costs) -> None:
        self._run, self._entries, self._costs = run, entries, costs
        self._steps = dict(zip((each.key for each in _steps_of(plan)), walk(run.flow), strict=True))

    def add(self, step: BaseStep, frame: Frame, unknown: Unknown, *, was_followed: bool) -> None:
        """Lists what else the step may do. One that `was_followed` to its end has listed its own effects."""
        node, why = frame.node, f"whether it runs depends on {unknown.text}"
        if not was_followed:
            self._add_step(step, frame, node, why if node.state == "skipped" else f"it depends on {unknown.text}")
        for kind, what in _DECIDES.items():
            if isinstance(step, kind):
                entry = PlanEntry(address=node.address, kind=node.kind, why=f"{what} on {unknown.text}")
                self._entries.add("maybe", entry, self._further_rounds(step, node))
        if isinstance(step, Loop) and unknown.is_made_up:
            self._entries.is_open_ended |= any(self._entries.estimate_at(each.address).calls for each in node.walk())
        for below in node.walk():
            if below.state == "pending" and below.plan and below.plan.key in self._steps:
                inner, flow = self._steps[below.plan.key]
                at = frame if flow is self._run.flow else replace(frame, flow=inheriting(flow, frame.flow))
                self._add_step(inner, at, below, why)

    def _add_step(self, step: BaseStep, frame: Frame, node: Node, why: str) -> None:
        for kind in _kinds_of(step):
            if not self._entries.has(node.address, kind):
                about = node.about if kind == "shell" else step.output_file if kind == "write" else ""
                estimate = self._estimate(step, frame, node) if kind == "model" else FREE
                self._entries.add("maybe", PlanEntry(address=node.address, kind=kind, why=why, about=about), estimate)

    def _estimate(self, step: BaseStep, frame: Frame, node: Node) -> Estimate:
        assert self._run.earlier
        before = next(
            (view.nodes[node.address] for view in self._run.earlier.views if node.address in view.nodes), None
        )
        agents = list(roles_of(step))
        estimate = FREE
        for agent, inherited, names in agents:
            try:
                llm = None if agent.acp else llm_for(frame, agent, inherited, names)
            except StepFailed:
                # Its name is a placeholder that has no value yet.
                llm = None
            if llm is None:
                estimate += self._costs.of_outside_agent(f"the model of {agent.name or node.name}", None)
            else:
                estimate += self._costs.of_unseen(llm, before if len(agents) == 1 else None)
        for above in node.lineage():
            around = self._steps[above.plan.key][0] if above.plan and above.kind in ("loop", "repeat") else None
            if around and not any(child.kind in ("item", "round") for child in above.children):
                self._entries.is_open_ended |= isinstance(around, Loop)
                estimate *= around.max_iterations if isinstance(around, Repeat) else 1
        return estimate

    def _further_rounds(self, step: BaseStep, node: Node) -> Estimate:
        rounds = [child for child in node.children if child.kind == "round"]
        if not (isinstance(step, Repeat) and rounds):
            return FREE
        last = sum((self._entries.estimate_at(below.address) for below in rounds[-1].walk()), FREE)
        return last * (step.max_iterations - len(rounds))


def pauses_of(step: BaseStep) -> Iterator[str]:
    """Yields the kind of pause that the step is, if it is one."""
    return (kind for model, kind in _PAUSES.items() if isinstance(step, model))


def _kinds_of(step: BaseStep) -> Iterator[str]:
    """Yields the kinds of effect and pause that the step has itself."""
    if step.confirm:
        yield "confirm"
    if (isinstance(step, Loop) and step.over is None) or (isinstance(step, Step) and step.attach):
        yield "read"
    if any(agents_of(step)):
        yield "model"
    elif isinstance(step, Step | Shell):
        yield "shell" if isinstance(step, Shell) else "function"
    yield from pauses_of(step)
    if isinstance(step, Route) and step.choose:
        yield "choose"
    if step.review or (isinstance(step, Repeat) and step.review_each):
        yield "review"
    if step.output_file:
        yield "write"


def _steps_of(plan: Plan) -> Iterator[Plan]:
    """Yields the plans of a flow's steps in the order of `walk`."""
    for child in plan.children:
        if child.kind != "branch":
            yield child
        yield from _steps_of(child)
