"""Follows the interpreter through a plan, step by step, and keeps track of what rests on a stand-in."""

from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from typing import Any

from flowdeck.engine.base.context import ALL_NAMES, StepResult
from flowdeck.engine.execution.effects import Action, Effect, Outcome
from flowdeck.engine.execution.exceptions import Ending, RunEnded, StepFailed
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.pauses import Question
from flowdeck.engine.execution.planner import Unknown, on_unknown_read
from flowdeck.engine.execution.reuse_decision import Decision
from flowdeck.engine.execution.run import Run
from flowdeck.engine.execution.scope import Scope
from flowdeck.engine.flow.steps import BaseStep, Stop
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.events import Answered, Plan
from flowdeck.engine.journal.rerun_plan import PlanEntry
from flowdeck.engine.runner.planning.closed_gate import ClosedGate
from flowdeck.engine.runner.planning.costs import Costs
from flowdeck.engine.runner.planning.entries import Entries
from flowdeck.engine.runner.planning.file_changes import FileChanges, may_change_files
from flowdeck.engine.runner.planning.stand_ins import MADE_UP
from flowdeck.engine.runner.planning.unvisited import Unvisited, pauses_of
from flowdeck.engine.runner.planning.watches import StepWatch, histories_of, worst
from flowdeck.engine.steps.common_keys import steps_in
from flowdeck.engine.steps.interpreter import StepEnd
from flowdeck.engine.tools.base import ToolError

_at_work: ContextVar[StepWatch | None] = ContextVar("step_at_work", default=None)


class StepPlanner:
    """The `Planner` of a run."""

    def __init__(self, run: Run, plan: Plan) -> None:
        assert run.earlier
        self._earlier = run.earlier
        self.entries = Entries()
        costs = Costs(run.earlier.views, run.environment, is_free=run.script is not None)
        self._changes = FileChanges(run.files)
        self._gate = ClosedGate(run, self.entries, costs, self._changes)
        self._unvisited = Unvisited(run, plan, self.entries, costs)
        # Set once the rerun may have come to a `stop`.
        self._stop: Unknown | None = None
        # The endings that the rerun is sure to come to, which no step on their way up may take for a guess.
        self._sure: set[BaseException] = set()

    @property
    def is_guessing(self) -> bool:
        watch = _at_work.get()
        return watch is not None and watch.unknown is not None

    async def step(self, step: BaseStep, frame: Frame, run: Callable[[BaseStep, Frame], Awaitable[Any]]) -> Any:
        parent, outer = _at_work.get(), frame.scope
        before = Scope(outer)
        watch = StepWatch(step, frame, (parent and (parent.reach or parent.decision)) or self._stop)
        tokens = _at_work.set(watch), on_unknown_read.set(watch.note_read)
        try:
            for name in histories_of(step, frame) if outer.unknowns else ():
                outer.note_read(name)
            return await run(step, frame)
        except Ending as ending:
            if not self._is_a_guess(watch, ending, outer):
                self._sure.add(ending)
                raise
            self._go_on_after(watch, ending, outer)
            return StepEnd.RAN
        finally:
            self._finish(watch, outer, before)
            if parent:
                parent.below = worst(parent.below, watch.unknown)
            _at_work.reset(tokens[0])
            on_unknown_read.reset(tokens[1])

    def step_begins_work(self) -> None:
        watch = _watch()
        if watch.step.kind != "if":
            watch.reach = watch.reach or watch.decision

    def step_gave(self, result: StepResult) -> None:
        _watch().result = result

    def hand_down(self, frame: Frame, names: Iterable[str]) -> None:
        watch = _watch()
        if watch.read:
            frame.scope.unknowns = {**frame.scope.unknowns, **dict.fromkeys(names, watch.read)}
            watch.below, watch.read = watch.read, None

    async def effect(self, frame: Frame, effect: Effect, decision: Decision, action: Action) -> Outcome | None:
        return await self._gate.effect(_watch(), frame, effect, decision, action)

    def answer(self, frame: Frame, question: Question, carried: Answered | None) -> Answered:
        return self._gate.answer(_watch(), frame, question, carried)

    def put_back(self, frame: Frame, name: str) -> None:
        self._gate.put_back(frame, name)

    def tools_of_server(self, name: str, key: str) -> list[notes.ListedTool]:
        """Gives what the MCP server offered an earlier run. If none recorded that, the step cannot be followed."""
        for view in self._earlier.views:
            if (note := view.root.note(notes.SERVERS)) and key in note.values:
                return note.values[key]
        _watch().note_read(Unknown(f"the MCP server {name!r}, which a plan does not start", is_made_up=True))
        raise ToolError(f"the MCP server {name!r} is not started for a plan")

    def _is_a_guess(self, watch: StepWatch, ending: Ending, outer: Scope) -> bool:
        """Says whether the step may have ended so only because of a stand-in."""
        code = ending.failure.code if ending.failure else ""
        if ending in self._sure or code in ("branches", "strict"):
            return False
        if code == "placeholder" and ALL_NAMES in outer.unknowns:
            # A function that runs again may set the variable.
            outer.note_read(ALL_NAMES)
        return bool(watch.reach if isinstance(watch.step, Stop) else watch.unknown)

    def _go_on_after(self, watch: StepWatch, ending: Ending, outer: Scope) -> None:
        unknown = watch.unknown
        assert unknown
        if isinstance(ending, RunEnded) and (ending.status == "completed" or isinstance(watch.step, Stop)):
            self._stop = self._stop or unknown
        elif isinstance(ending, StepFailed | RunEnded):
            watch.changed, watch.result = Unknown(unknown.text, is_made_up=True), None
            outer.previous = MADE_UP
            outer.write(dict.fromkeys(watch.step.output_variables, MADE_UP))

    def _finish(self, watch: StepWatch, outer: Scope, before: Scope) -> None:
        step, frame = watch.step, watch.frame
        if (unknown := watch.decision) and (step.branches() or watch.result is None):
            self._unvisited.add(step, frame, unknown, was_followed=watch.result is not None)
            if any(may_change_files(inner) for inner in steps_in(step)):
                self._changes.add(frame.node)
            if any(isinstance(inner, Stop) for inner in steps_in(step)):
                self._stop = self._stop or unknown
        if unknown := watch.unknown:
            self._add_pauses_passed_over(watch, unknown)
        watch.mark(outer, before)

    def _add_pauses_passed_over(self, watch: StepWatch, unknown: Unknown) -> None:
        """Lists those that a `when` or an earlier yes let by, on the strength of a stand-in."""
        step, address = watch.step, watch.frame.address
        kinds = [*pauses_of(step)]
        kinds += ["confirm"] if step.confirm and watch.reach else []
        kinds += ["review"] if step.review else []
        for kind in kinds:
            why = f"whether it is asked depends on {unknown.text}"
            self.entries.add("maybe", PlanEntry(address=address, kind=kind, why=why))


def _watch() -> StepWatch:
    watch = _at_work.get()
    assert watch
    return watch
