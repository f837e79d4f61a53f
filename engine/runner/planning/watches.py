"""Follows what one step of a plan has met that is not known yet, and which variables that leaves unknown."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import UNSET

from flowdeck.engine.agents.settings import history_key
from flowdeck.engine.base.context import ALL_NAMES, StepResult
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.planner import Unknown
from flowdeck.engine.execution.scope import PREVIOUS, Scope
from flowdeck.engine.flow.plan import agents_of
from flowdeck.engine.flow.steps import (
    AgentTeam,
    Approve,
    Ask,
    BaseStep,
    If,
    Loop,
    Parallel,
    Repeat,
    Review,
    Route,
    Set,
    Shell,
    Step,
    Steps,
    Stop,
)
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.steps.common_keys import steps_in

# Kinds of node whose work does not see what the calls beside it gave.
_CALLS = ("tool", "delegation")
_OWN_VARIABLES = {Loop: "loop_outputs", Parallel: "parallel_outputs", Repeat: "repeat_iterations"}


@dataclass(eq=False)
class StepWatch:
    step: BaseStep
    frame: Frame
    # It is unknown whether the step runs at all.
    reach: Unknown | None
    # It has read a stand-in.
    read: Unknown | None = None
    # One of its own effects or answers has a stand-in.
    changed: Unknown | None = None
    # The same holds for a step inside it.
    below: Unknown | None = None
    # None if it was skipped, or could not be followed to its end.
    result: StepResult | None = None
    # By address: the conversations that may go on otherwise, and those with a call whose result is unknown.
    _diverged: dict[str, Unknown] = field(default_factory=dict)
    _told: dict[str, Unknown] = field(default_factory=dict)

    def note_read(self, unknown: Unknown) -> None:
        self.read = worst(self.read, unknown)

    def note_result(self, node: Node, unknown: Unknown, *, leads_on: bool) -> None:
        """With `leads_on`, the result decides what happens next at the node, as a model's reply does."""
        self.changed = worst(self.changed, unknown)
        for above in self._lineage(node):
            self._told[above.address] = worst(self._told.get(above.address), unknown) or unknown
        if node.kind not in _CALLS:
            self._diverged.setdefault(self.frame.address, unknown)
        elif leads_on:
            self._diverged.setdefault(node.address, unknown)

    def reach_of(self, node: Node) -> Unknown | None:
        """Says why it is unknown whether the step gets as far as this node's next effect."""
        diverged = (self._diverged.get(above.address) for above in self._lineage(node)) if self._diverged else ()
        return self.reach or next(filter(None, diverged), None)

    def given_to(self, node: Node) -> Unknown | None:
        """Says why it is unknown what an effect at this node is given."""
        if node.kind not in _CALLS:
            return worst(self.read, self.changed, self.below)
        # A task on a team's board is given the results of those before it.
        boards = (self._told.get(above.address) for above in self._lineage(node) if above.note(notes.BOARD))
        return worst(self.read, self._told.get(node.address), *boards)

    @property
    def decision(self) -> Unknown | None:
        """Why it is unknown what the step makes of its input, or which of the steps inside it run."""
        follows_edges = isinstance(self.step, AgentTeam) and self.step.process == "workflow"
        return worst(self.read, self.changed, self.below if follows_edges else None)

    @property
    def unknown(self) -> Unknown | None:
        return worst(self.reach, self.read, self.changed, self.below)

    def mark(self, outer: Scope, before: Scope) -> None:
        """Notes in the scope around the step which variables now hold stand-ins. `before` has those at its start."""
        step, own = self.step, worst(self.decision, self.reach)
        marks: dict[str, Unknown | None] = {"input": before.unknowns.get("input")}
        if self.result:
            made = worst(own, self.below, before.unknowns.get(PREVIOUS) if _joins_previous(step) else None)
            marks |= dict.fromkeys(self.result.variables, made)
            marks[PREVIOUS] = outer.unknowns.get(PREVIOUS) if self.result.output is UNSET else made
            marks |= dict.fromkeys(step.output_variables, marks[PREVIOUS])
        if own:
            marks |= dict.fromkeys(_may_set(step, self.frame, before), own)
        outer.unknowns = {name: unknown for name, unknown in {**outer.unknowns, **marks}.items() if unknown}

    def _lineage(self, node: Node) -> Iterator[Node]:
        for above in node.lineage():
            yield above
            if above.address == self.frame.address:
                return


def worst(*unknowns: Unknown | None) -> Unknown | None:
    """Gives the first that is made up, or else the first."""
    return max(filter(None, unknowns), key=lambda unknown: unknown.is_made_up, default=None)


def histories_of(step: BaseStep, frame: Frame) -> list[str]:
    """Names the histories that the step's agents keep, as if they were variables."""
    return [f"~history {history_key(frame, agent)}" for agent, _ in agents_of(step) if agent.history]


def _joins_previous(step: BaseStep) -> bool:
    """A branch with no output of its own adds the previous output to those of the others."""
    return isinstance(step, Parallel) and not all(isinstance(inner, Step | Shell) for inner in step.steps)


def _may_set(step: BaseStep, frame: Frame, before: Scope) -> Iterator[str]:
    """Yields all that the step could set, whichever way it goes."""
    for inner in steps_in(step):
        yield from inner.output_variables
        yield from histories_of(inner, frame)
        yield from (name for kind, name in _OWN_VARIABLES.items() if isinstance(inner, kind))
        if inner.review or not isinstance(inner, Set | Stop | Approve | Ask | If | Route | Steps):
            yield PREVIOUS
        match inner:
            case Set():
                yield from inner.values
            case Ask():
                yield from inner.fields
            case Review():
                yield from before.previous_names
            case Step() if inner.executor is not None:
                yield ALL_NAMES
            case Step() if inner.verify:
                yield inner.changes_variable
