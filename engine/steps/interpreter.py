"""The one interpreter. It carries out the keys that all steps share, and leaves the rest to each kind's handler."""

import asyncio
from collections.abc import Awaitable
from dataclasses import replace
from enum import Enum, auto

from msgspec import UNSET

from flowdeck.engine.base.context import StepResult
from flowdeck.engine.execution import approvals, overrunning
from flowdeck.engine.execution.approvers import approvers_at, approvers_to_repeat
from flowdeck.engine.execution.debugger import pass_debugger
from flowdeck.engine.execution.decisions import decide
from flowdeck.engine.execution.endings import record_ending, replay_failure
from flowdeck.engine.execution.exceptions import Rejected, RunEnded, StepFailed
from flowdeck.engine.execution.file_watch import settle_files
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.pauses import Question, ask
from flowdeck.engine.execution.reuse import has_step
from flowdeck.engine.execution.run import Run
from flowdeck.engine.execution.scope import PREVIOUS, Scope
from flowdeck.engine.execution.strands import Strand, time_limit
from flowdeck.engine.execution.trial import RowEnded, Trial
from flowdeck.engine.flow.steps import BaseStep
from flowdeck.engine.journal.events import AttemptFailed, Plan, Retried
from flowdeck.engine.steps.common_keys import calls_a_model, preview, schema_of, steps_in
from flowdeck.engine.steps.handlers import handlers
from flowdeck.engine.steps.output_file import write_output

_LONGEST_RETRY_DELAY = 60


class StepEnd(Enum):
    RAN = auto()
    # Its condition was false, or it failed under `on_error: skip`.
    SKIPPED = auto()
    # A person said no.
    REJECTED = auto()


def top_frame(run: Run, plan: Plan, strand: Strand) -> Frame:
    """Makes the frame that a flow starts in, with the run's clock, input and variables."""
    created = run.view.created
    scope = Scope(Scope(None, dict(created.clock)))
    scope.input = created.input
    scope.written.update(created.variables)
    return Frame(run, run.flow, scope, strand, "", plan)


async def run_flow(frame: Frame) -> None:
    try:
        await run_steps(frame.flow.steps, frame)
    except RowEnded as ending:
        frame.scope.previous = ending.output
    except RunEnded as ending:
        if ending.status != "completed":
            raise
    settle_files(frame)


async def run_steps(steps: list[BaseStep], frame: Frame) -> None:
    """Runs a list in the frame's scope, each step under the frame's address."""
    preceding = None
    for index, (step, plan) in enumerate(zip(steps, frame.plan.children, strict=True)):
        inner = frame.at(plan.name, plan)
        inner.first, inner.preceding = index == 0, preceding
        preceding = None
        if index + 1 < len(steps) and steps[index + 1].kind == "review":
            preceding = (step, replace(inner, scope=Scope(frame.scope)))
            if steps[index + 1].condition is None:
                # The review writes the file, once the output is approved.
                step = step.model_copy(update={"output_file": ""})
        end = await run_step(step, inner)
        if end is StepEnd.REJECTED and step.kind in ("approve", "ask"):
            return
        if end is not StepEnd.RAN:
            preceding = None


def run_step(step: BaseStep, frame: Frame) -> Awaitable[StepEnd]:
    """Runs one step with all its common keys. Only a step that ran changes the scope."""
    if frame.run.trial:
        return _run_step_of_row(step, frame, frame.run.trial)
    planner = frame.run.planner
    return planner.step(step, frame, _run_step) if planner else _run_step(step, frame)


async def _run_step_of_row(step: BaseStep, frame: Frame, trial: Trial) -> StepEnd:
    if trial.passes_over(frame):
        frame.begin()
        frame.end("skipped")
        return StepEnd.SKIPPED
    outer = frame.scope
    end = await _run_step(step, frame)
    trial.step_ended(frame, outer.previous)
    return end


async def _run_step(step: BaseStep, frame: Frame) -> StepEnd:
    run, outer = frame.run, frame.scope
    run.fail_if_strict()
    if run.should_yield:
        await run.yield_to_event_loop()
    if run.view.paused or run.view.breakpoints or run.view.edits:
        await pass_debugger(frame)
    if run.options.rerun_from:
        stop_reusing_if_named(frame)
    frame.cache &= step.cache
    frame.begin()
    try:
        replay_failure(frame)
        if step.condition is not None and step.kind != "if" and not await decide(frame, step.condition):
            frame.end("skipped")
            return StepEnd.SKIPPED
        result = await _gated(step, frame, outer)
    except BaseException as ending:
        return _end_early(step, frame, outer, ending)
    finally:
        # The step that `--from` names may be in a branch that was not taken. In a loop, a later item may take it.
        if run.options.rerun_from and frame.address == frame.plan.key:
            outer.fresh |= has_step(frame.plan, run.options.rerun_from)
        if outer.left_over:
            spent = {inner.output_variable for inner in steps_in(step)}
            outer.left_over = {name: value for name, value in outer.left_over.items() if name not in spent}
    if run.planner:
        run.planner.step_gave(result)
    _store(step, frame, outer, result)
    if result.stop:
        raise RunEnded("completed")
    return StepEnd.RAN


async def run_attempts(step: BaseStep, frame: Frame, outer: Scope) -> StepResult:
    """Tries the step within its retries. Each try replays what has finished, and so goes on from the failure."""
    if frame.run.planner:
        # Nothing acts in a plan, so nothing can time out, or go better on another try.
        frame.run.planner.step_begins_work()
        frame.scope = Scope(outer)
        return await handlers()[step.kind](step, frame)
    node = frame.node
    while True:
        frame.scope = Scope(outer)
        failed = node.failed_attempt
        if failed is None:
            try:
                return await (_timed(step, frame) if step.timeout else handlers()[step.kind](step, frame))
            except StepFailed as failure:
                if node.retries_used >= step.max_retries and step.on_error != "pause":
                    raise
                failed = AttemptFailed(address=frame.address, error=str(failure), failure=failure.failure)
            frame.scope = Scope(outer)
        if node.retries_used < step.max_retries and not await overrunning.all_have_ended(frame, step.timeout):
            raise frame.fail("timed out, and is not tried again since that try is still running. Raise its `timeout`")
        if node.retries_used < step.max_retries:
            doubled = step.retry_delay * 2 ** min(node.retries_used, 20)
            wait = 0 if frame.run.script else min(doubled, max(step.retry_delay, _LONGEST_RETRY_DELAY))
            frame.run.emit(Retried(address=frame.address, error=failed.error, wait=wait))
            await asyncio.sleep(wait)
        elif supplied := await _ask_about_failure(step, frame, failed):
            return supplied


def stop_reusing_if_named(frame: Frame) -> None:
    """Ends a rerun's reuse if `--from` names this step, branch, item or round."""
    if frame.run.options.rerun_from in (frame.plan.name, frame.plan.key, frame.address):
        frame.scope.fresh = True


async def _gated(step: BaseStep, frame: Frame, outer: Scope) -> StepResult:
    if step.confirm and await approvals.applies(frame, step.confirm, "confirm"):
        question = Question(
            name="confirm",
            kind="confirm",
            message=frame.fill(step.confirm.message),
            content=preview(step, frame),
            on_reject=approvals.refusal_of(step.confirm),
            gate=step.confirm,
            approvers=approvers_at(frame, step.confirm),
            shows_prompt=calls_a_model(step),
        )
        if guard := await approvals.confirm(frame, question):
            frame.guards += (guard,)
    result = await run_attempts(step, frame, outer)
    frame.run.fail_if_strict()
    if step.review:
        frame.preceding = None
        result = await approvals.review(
            frame,
            step.review,
            result,
            names=step.output_variables,
            schema=schema_of(step),
            redo=lambda again: run_attempts(step, again, outer),
            by_model=calls_a_model(step),
        )
    if step.output_file:
        output = frame.scope[PREVIOUS] if result.output is UNSET else result.output
        await write_output(frame, step, frame.node, output, result.variables)
    return result


async def _timed(step: BaseStep, frame: Frame) -> StepResult:
    assert step.timeout
    strand = frame.strand
    try:
        async with time_limit(strand, step.timeout) as frame.strand:
            return await handlers()[step.kind](step, frame)
    except TimeoutError:
        raise frame.fail(f"timed out after {step.timeout:g} s", "timeout") from None
    finally:
        frame.strand = strand


async def _ask_about_failure(step: BaseStep, frame: Frame, failed: AttemptFailed) -> StepResult | None:
    """Asks a person what to do. Returns the output that they supply, or None to try again."""
    error = failed.error
    if frame.node.failed_attempt is None:
        frame.run.emit(failed)
    question = Question(
        name=f"error-{frame.node.generation}",
        kind="error",
        message="This step failed. Retry it, skip it, supply its output, or abort the run.",
        content=error,
        choices=["retry", "skip", "abort"],
        schema=schema_of(step),
        editable=True,
        on_reject="abort",
        approvers=approvers_to_repeat(frame),
    )
    answer = await ask(frame, question)
    if answer.edit is not UNSET:
        frame.warn(f"failed, and {answer.by} supplied its output. Mend the step, and `flowdeck rerun` runs it")
        return StepResult(answer.edit)
    choice = answer.values["choice"][0] if approvals.approved(answer) else "abort"
    if choice == "abort":
        reason = failed.failure.seen_from(frame.address) if failed.failure else error
        aborted = f" (aborted by {answer.by})"
        raise RunEnded("cancelled", error + aborted, frame.failure(reason + aborted, "aborted"))
    if choice == "skip":
        raise Rejected(frame.address, f"skipped by {answer.by} after it failed: {error}")
    frame.run.emit(Retried(address=frame.address, error=error, by_person=True))
    return None


def _store(step: BaseStep, frame: Frame, outer: Scope, result: StepResult) -> None:
    """Merges what the step did into the outer scope, and ends its node."""
    inner, output, variables = frame.scope, result.output, result.variables
    names = step.output_variables
    if variables:
        names = [name for name in names if name not in variables]
    outer.merge(inner)
    if output is UNSET:
        # The last output passes through, and is journaled again only if it is new here or gets a name.
        output = inner.previous
        recorded = output if names or output is not outer.previous else UNSET
        outer.previous_names = [*names, *inner.previous_names]
        outer.has_output |= inner.has_output
    else:
        recorded, outer.previous_names, outer.has_output = output, names, True
    outer.previous = output
    if names or variables:
        outer.write(dict.fromkeys(names, output) | variables, inner.defaults.difference(names))
    frame.end(output=recorded, stored_as=names, variables=variables)


def _end_early(step: BaseStep, frame: Frame, outer: Scope, ending: BaseException) -> StepEnd:
    skips = isinstance(ending, StepFailed) and step.on_error == "skip"
    record_ending(frame, ending, handled=skips)
    if skips:
        remedy = "`flowdeck rerun` tries it again; to have it fail the run, take out `on_error: skip`"
        frame.run.warn(f"Skipped after a failure ({remedy}): {ending}", frame.address, topic="skipped")
        return StepEnd.SKIPPED
    if isinstance(ending, Rejected) and ending.address == frame.address:
        frame.run.warn(f"{frame.address}: {ending}. `rerun --from` asks again", frame.address, topic="rejected")
        return StepEnd.REJECTED
    if isinstance(ending, RunEnded) and ending.status == "completed":
        outer.merge(frame.scope)
        outer.previous = frame.scope.previous
    raise ending
