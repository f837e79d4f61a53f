"""The run of one row: what it shares, where it ends, and what it would have taken alone."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NoReturn

from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.evals.request import Route
from flowdeck.engine.evals.sharing import Pool, Shared, key_of
from flowdeck.engine.execution.effects import Effect
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.pauses import Question
from flowdeck.engine.execution.reuse_decision import is_unchanged
from flowdeck.engine.execution.strands import clocks_stopped
from flowdeck.engine.execution.trial import RowEnded
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.view import RunView


class RowTrial:
    def __init__(self, pool: Pool, route: Route, item: Data = None, *, may_act: bool = False) -> None:
        self._pool, self._route, self._item, self._may_act = pool, route, item, may_act
        # The same request twice in one run is two samples, so each result is taken once.
        self._taken: set[str] = set()
        self.writes_files = route.writes_files
        self.missed_the_loop = bool(route.loops)

    def missed_the_step(self, view: RunView) -> bool:
        targets = self._route.targets
        done = (node.plan.key for node in view.nodes.values() if node.plan and node.state == "done")
        return bool(targets) and not any(key in targets for key in done)

    @asynccontextmanager
    async def claim(self, frame: Frame, effect: Effect) -> AsyncIterator[None]:
        if (key := _key(frame, effect)) is None:
            yield
            return
        lock = self._pool.lock(key, frame.address)
        with clocks_stopped(frame.strand):
            await lock.acquire()
        try:
            yield
        finally:
            self._pool.add_node(frame.run.view, frame.node)
            lock.release()

    def shared_result(self, frame: Frame, effect: Effect) -> Shared | None:
        is_a_write = effect.files and effect.files.writes
        acts = effect.kind == "shell" or (effect.kind == "tool" and effect.reusable and not is_a_write)
        if acts and not self._may_act:
            raise frame.end_run("failed", "it could act, which an eval allows only with --yes", "step")
        if (key := _key(frame, effect)) is None:
            return None

        def is_here(shared: Shared) -> bool:
            ended = shared[0]
            return (ended.address, ended.name) == (frame.address, effect.name) and is_unchanged(frame, effect, ended)

        def has_moved(shared: Shared) -> bool:
            return shared[0].address not in frame.run.view.nodes and shared[1] not in self._taken

        found = self._pool.find(key, is_here)
        if found is None and effect.kind == "model" and (found := self._pool.find(key, has_moved)):
            self._taken.add(found[1])
        return found

    def items_for(self, frame: Frame) -> list[Data] | None:
        if frame.plan.key not in self._route.loops:
            return None
        self.missed_the_loop = False
        return [self._item]

    def passes_over(self, frame: Frame) -> bool:
        return frame.plan.key in self._route.passed_over

    def step_ended(self, frame: Frame, output: Data) -> None:
        route, key, ended = self._route, frame.plan.key, frame.node.ended
        if key not in route.ends:
            return
        if not (ended and ended.state == "done"):
            raise RowEnded(None)
        if key in route.loops:
            output = ended.variables["loop_outputs"][0]
        raise RowEnded(None if self.missed_the_step(frame.run.view) else output)

    def pause(self, frame: Frame, question: Question) -> NoReturn:
        around = list(frame.node.lineage())
        if question.kind == "error":
            raise frame.end_run("failed", as_text(question.content).removeprefix(f"{frame.address}: "), "step")
        if question.kind == "in_flight" or any(node.kind == "tool" for node in around):
            raise frame.end_run("failed", "it needs a person's answer before the agent has given its own", "step")
        is_inside = any(node.plan and node.plan.key in self._route.targets for node in around)
        if self._route.targets and not is_inside:
            raise frame.end_run(
                "failed", "it pauses before the step that is scored, and an eval passes no pause", "step"
            )
        output = question.content if question.kind == "review" else frame.scope.previous
        if output is None:
            raise frame.end_run("failed", "it pauses before there is any output to score", "step")
        raise RowEnded(output)


def _key(frame: Frame, effect: Effect) -> str | None:
    is_shared = effect.reusable and frame.cache and not (effect.files and effect.files.writes)
    return key_of(frame.run.view, frame.address, effect) if is_shared else None


def seconds_alone(node: Node) -> float:
    """Adds up the time that the effects took, reused or not. Branches that run at once overlap."""
    own = sum(tried.ended.seconds for tried in node.attempts if tried.ended)
    below = list(map(seconds_alone, node.children))
    size = node.note(notes.SIZE)
    width = len(below) if node.kind == "parallel" else size.values.get("width", 1) if size else 1
    return own + (max(*below, sum(below) / width) if below else 0)
