"""`parallel`, and what it shares with `loop`: branches with their own variables, and the failure policies."""

from collections.abc import Awaitable, Callable

from flowdeck.engine.base.context import StepResult
from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.execution.exceptions import RunEnded, StepFailed
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.scope import Scope
from flowdeck.engine.execution.strands import FanOut, PoolMaker, Strand
from flowdeck.engine.flow.steps import FailurePolicy, Parallel
from flowdeck.engine.steps.handlers import handles
from flowdeck.engine.steps.interpreter import StepEnd, run_step

BRANCH_SEPARATOR = "\n---\n"
_FAILURES_NAMED = 5

# Runs one branch in the scope that it is given, and says whether it gave an output.
Branch = Callable[[int, Scope, Strand], Awaitable[bool]]


@handles(Parallel)
async def run_parallel(step: Parallel, frame: Frame) -> StepResult:
    async def branch(index: int, scope: Scope, strand: Strand) -> bool:
        plan = frame.plan.children[index]
        inner = frame.at(plan.name, plan, scope)
        inner.strand, inner.first = strand, True
        return await run_step(step.steps[index], inner) is StepEnd.RAN

    outputs = await run_branches(frame, len(step.steps), branch, step.on_failure, step.max_workers)
    return StepResult(join_outputs(outputs, BRANCH_SEPARATOR), {"parallel_outputs": outputs})


def join_outputs(outputs: list[Data], separator: str) -> str:
    return separator.join(as_text(output) for output in outputs if output is not None)


async def run_branches(
    frame: Frame, count: int, branch: Branch, policy: FailurePolicy, width: int | None, make_pool: PoolMaker = FanOut
) -> list[Data]:
    """Each branch's output in order, null where it has none. With no `width`, each follows on from the last."""
    outputs: list[Data] = [None] * count
    finished: dict[int, Scope] = {}
    failures: dict[int, str] = {}

    def follow_on(scope: Scope) -> None:
        frame.scope.merge(scope)
        frame.scope.previous, frame.scope.previous_names = scope.previous, scope.previous_names

    async def job(index: int, strand: Strand) -> None:
        scope = Scope(frame.scope)
        try:
            if await branch(index, scope, strand):
                outputs[index] = scope.previous
        except StepFailed as failure:
            if policy == "fail_fast":
                raise
            failures[index] = str(failure)
            return
        except RunEnded:
            finished[index] = scope
            raise
        if width is None:
            follow_on(scope)
        else:
            finished[index] = scope

    pool = make_pool(frame.strand, count, width or 1, job)
    try:
        if width is None:
            for index in range(count):
                await job(index, frame.strand)
        else:
            await pool.run()
    except RunEnded as ending:
        # As if the branches had run in order, up to the one that ended the run.
        last = min(pool.endings, default=count)
        for index in sorted(finished):
            if index <= last:
                follow_on(finished[index])
        if ending.status == "completed":
            # To stop early must not make a success of what has failed.
            counts = any(index < last for index in failures)
            _apply_policy(frame, policy if counts else "partial_ok", failures, count)
        raise
    for index in sorted(finished):
        frame.scope.merge(finished[index])
    _apply_policy(frame, policy, failures, count)
    return outputs


def _apply_policy(frame: Frame, policy: FailurePolicy, failures: dict[int, str], count: int) -> None:
    if not (errors := [failures[index] for index in sorted(failures)]):
        return
    unnamed = len(errors) - _FAILURES_NAMED
    listed = "; ".join(errors[:_FAILURES_NAMED]) + (f"; and {unnamed} more" if unnamed > 0 else "")
    if policy == "fail_all" or len(errors) == count:
        raise frame.fail(f"{len(errors)} of {count} failed: {listed}", "branches")
    retry = "`flowdeck rerun` tries again what failed, and what depends on it"
    text = f"{frame.address}: {len(errors)} of {count} failed, and the rest went on ({retry}): {listed}"
    frame.run.warn(text, frame.address, topic="partial")
