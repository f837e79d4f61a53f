"""Works out from the flow alone how far a row goes, and what could act on the way."""

from collections.abc import Iterator

from flowdeck.engine.agents.structured import json_schema
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.wording import nearest
from flowdeck.engine.evals.request import Route
from flowdeck.engine.flow.agents import ToolUse
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.gates import Gate
from flowdeck.engine.flow.kinds import kind_of
from flowdeck.engine.flow.owners import walk_planned
from flowdeck.engine.flow.plan import agents_of, plan_of
from flowdeck.engine.flow.steps import Approve, Ask, BaseStep, Loop, Review, Shell, Step
from flowdeck.engine.flow.tool_names import BUILT_IN_NAMES
from flowdeck.engine.journal.events import Plan
from flowdeck.engine.tools.built_ins import built_in

_IN_ORDER = ("steps", "include", "loop", "repeat")
# These always run their steps. A loop may have no items.
_ALWAYS_ENTERED = ("steps", "include")


def is_within(key: str, outer: str) -> bool:
    return key == outer or key.startswith(f"{outer}/")


def name_of(key: str) -> str:
    return key.rpartition("/")[2]


class Outline:
    """A flow's steps, by their keys in the plan."""

    def __init__(self, flow: AgentFlow) -> None:
        self.plan = plan_of(flow)
        self.steps = {plan.key: step for step, _, plan in walk_planned(flow)}

    def named(self, wanted: str) -> list[str]:
        """Gives several where the branches of a flow each have a step of that name."""
        return [wanted] if wanted in self.steps else [key for key in self.steps if name_of(key) == wanted]

    def require(self, wanted: str) -> list[str]:
        if found := self.named(wanted):
            return found
        names = list(dict.fromkeys(map(name_of, self.steps)))
        advice = f"Did you mean {near!r}?" if (near := nearest(wanted, names)) else f"It has: {', '.join(names)}."
        raise UsageError(f"The flow has no step {wanted!r}. {advice}")

    def around(self, key: str) -> list[str]:
        """Lists the steps that hold this one, the outermost first, and then itself."""
        return [outer for outer in self.steps if is_within(key, outer)]

    def inside(self, key: str) -> list[str]:
        return [inner for inner in self.steps if is_within(inner, key) and inner != key]

    def outermost_loops(self) -> dict[str, Loop]:
        loops = {key: step for key, step in self.steps.items() if isinstance(step, Loop)}
        return {key: loop for key, loop in loops.items() if not loops.keys() & self.around(key)[:-1]}


class Way:
    """The steps that a row may run. Where that depends on the row, it counts them in."""

    def __init__(self, outline: Outline, targets: list[str], loops: list[str]) -> None:
        self._outline = outline
        goals = targets or loops
        shared = [key for key in outline.steps if goals and all(is_within(goal, key) for goal in goals)]
        self.route = Route(targets=targets, loops=loops, ends=sorted({*goals, *loops, *shared}))
        self.route.passed_over = list(self._beside(goals))
        self.reached: list[str] = []
        self.pauses: list[str] = []
        self._follow(outline.plan)
        self.route.writes_files = any(map(self._may_be_read, self.reached))
        self._require_targets()

    def actions(self) -> list[str]:
        """Says what could change something outside the run."""
        found = [f"{name_of(key)} ({what})" for key in self.reached for what in _actions_of(self._outline.steps[key])]
        if self.route.writes_files:
            written = (key for key in self.reached if self._outline.steps[key].output_file)
            found += [f"{name_of(key)} (an output_file, which a later step may read)" for key in written]
        return list(dict.fromkeys(found))

    def doubts(self) -> Iterator[str]:
        steps, route = self._outline.steps, self.route
        for pause in () if route.targets else self.pauses:
            for key in self._outline.around(pause)[:-1]:
                if steps[key].kind in ("loop", "parallel") and key not in route.loops:
                    yield f"A row ends at the first pause in any part of {name_of(key)}. To choose, give --step."
                    return

    def output_fields(self) -> list[str] | None:
        """Lists the fields of the output that is scored, where the flow says which they are."""
        steps = self._outline.steps
        last = next((key for key in reversed(self.reached) if not isinstance(steps[key], Approve | Ask | Review)), "")
        is_certain = last in steps and "/" not in last and steps[last].condition is None and len(self.pauses) < 2
        scored = [steps[key] for key in self.route.targets or ([last] if is_certain else [])]
        schemas = [step.output_json if isinstance(step, Step | Shell) else None for step in scored]
        fields = [json_schema(schema).get("properties") if schema else None for schema in schemas]
        return list(dict.fromkeys(name for each in fields for name in each or ())) if fields and all(fields) else None

    def _beside(self, goals: list[str]) -> Iterator[str]:
        """A branch of a `parallel` cannot see what another does."""
        for key in self._outline.steps:
            outer = key.rpartition("/")[0]
            holder = self._outline.steps.get(outer)
            leads_there = [goal for goal in goals if is_within(goal, outer) and goal != outer]
            if holder and holder.kind == "parallel" and leads_there and not any(is_within(g, key) for g in leads_there):
                yield key

    def _follow(self, plan: Plan) -> bool:
        """Says whether every row that gets to this step, or branch, ends in it."""
        step = self._outline.steps.get(plan.key)
        if step is None:
            return any(self._follow(child) for child in plan.children)
        if plan.key in self.route.passed_over:
            return False
        is_end, always_runs = plan.key in self.route.ends, step.condition is None
        if _always_asks(step.confirm):
            self.pauses.append(plan.key)
            return is_end or always_runs
        self.reached.append(plan.key)
        if step.kind in _IN_ORDER:
            stops = any(self._follow(child) for child in plan.children) and step.kind in _ALWAYS_ENTERED
        else:
            stops = False
            for child in plan.children:
                self._follow(child)
        gate = step.gate if isinstance(step, Approve | Ask | Review) else step.review
        if gate or step.confirm:
            self.pauses.append(plan.key)
        return is_end or ((stops or _always_asks(gate)) and always_runs and step.on_error != "skip")

    def _may_be_read(self, key: str) -> bool:
        """Says whether the step has an `output_file` that a later step of the row could look at."""
        steps = self._outline.steps
        after = self.reached[self.reached.index(key) + 1 :]
        later = (inner for inner in after if not is_within(inner, key) and inner not in self.route.loops)
        return bool(steps[key].output_file) and any(_reads_files(steps[inner]) for inner in later)

    def _require_targets(self) -> None:
        route, steps = self.route, self._outline.steps
        for target in route.targets:
            loops = (key for key in self._outline.around(target)[:-1] if isinstance(steps[key], Loop))
            if loop := next((key for key in loops if key not in route.loops), None):
                raise UsageError(
                    f"The step {name_of(target)} runs once for each item of {name_of(loop)}, so a row has no one "
                    "output there. Name the loop or a step after it, or give the data the fields of its items."
                )
        if route.targets and not set(route.targets) & set(self.reached):
            raise UsageError(
                f"No row can get to {name_of(route.targets[0])}: the flow pauses at {name_of(self.pauses[-1])}, "
                "and an eval never passes a pause. Name an earlier step, or give that pause a `when`."
            )


def _always_asks(gate: Gate | None) -> bool:
    return gate is not None and gate.when is None


def _reads_files(step: BaseStep) -> bool:
    has_tools = any(agent.tools or agent.acp for agent, _ in agents_of(step))
    return has_tools or kind_of(step).needs(step) != "nothing" or bool(isinstance(step, Step) and step.attach)


def _actions_of(step: BaseStep) -> Iterator[str]:
    if isinstance(step, Shell):
        yield "a command"
    if isinstance(step, Step) and step.executor is not None and not step.idempotent:
        yield "a function that is not idempotent"
    if isinstance(step, Step) and any(check.shell for check in step.verify):
        yield "a command under verify"
    for agent, _ in agents_of(step):
        if agent.acp:
            yield "an outside agent"
        yield from (f"the tool {use.name}" for use in agent.tools if _acts_unasked(use))


def _acts_unasked(use: ToolUse) -> bool:
    tool = built_in(use.name) if use.function is None and use.name in BUILT_IN_NAMES else None
    if tool and tool.read_only:
        return False
    asks = _always_asks(use.confirm) if use.confirm else tool and not use.waives_confirmation
    return bool(use.allow) or not asks
