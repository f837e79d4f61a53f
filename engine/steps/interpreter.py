"""The one interpreter: everything that the keys common to all steps mean."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cache
from typing import Any

from msgspec import UNSET

from flowdeck.engine.base.context import StepResult
from flowdeck.engine.execution import approvals
from flowdeck.engine.execution.debugger import pass_debugger
from flowdeck.engine.execution.decisions import decide
from flowdeck.engine.execution.endings import record_ending, replay_failure
from flowdeck.engine.execution.exceptions import Rejected, RunEnded, StepFailed
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.pauses import Question, ask
from flowdeck.engine.execution.reuse import has_step
from flowdeck.engine.execution.scope import Scope
from flowdeck.engine.execution.strands import time_limit
from flowdeck.engine.flow.steps import BaseStep
from flowdeck.engine.journal.events import AttemptFailed, Retried
from flowdeck.engine.steps.common_keys import calls_a_model, preview, schema_of, steps_in
from flowdeck.engine.steps.output_file import write_output

_LONGEST_RETRY_DELAY = 60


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
        done = await run_step(step, inner)
        if done is None and step.kind in ("approve", "ask"):
            return
        if not done:
            preceding = None


async def run_step(step: BaseStep, frame: Frame) -> bool | None:
    """True if it ran, False if it was skipped, None if a person said no. Only a step that ran changes the scope."""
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
            return False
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
    _store(step, frame, outer, result)
    if result.stop:
        raise RunEnded("completed")
    return True


async def run_attempts(step: BaseStep, frame: Frame, outer: Scope) -> StepResult:
    """Tries the step within its retries. Each try replays what has finished, and so goes on from the failure."""
    node = frame.node
    while True:
        frame.scope = Scope(outer)
        error = node.failure
        if error is None:
            try:
                return await (_timed(step, frame) if step.timeout else _handlers()[step.kind](step, frame))
            except StepFailed as failure:
                if node.retries_used >= step.max_retries and step.on_error != "pause":
                    raise
                error = str(failure)
            frame.scope = Scope(outer)
        if node.retries_used < step.max_retries:
            doubled = step.retry_delay * 2 ** min(node.retries_used, 20)
            wait = 0 if frame.run.script else min(doubled, max(step.retry_delay, _LONGEST_RETRY_DELAY))
            frame.run.emit(Retried(address=frame.address, error=error, wait=wait))
            await asyncio.sleep(wait)
        elif supplied := await _ask_about_failure(step, frame, error):
            return supplied


def stop_reusing_if_named(frame: Frame) -> None:
    """For a rerun's `--from`, which may name a step, a branch, an item or a round."""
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
        await write_output(frame, step.output_file, frame.scope.previous if result.output is UNSET else result.output)
    return result


async def _timed(step: BaseStep, frame: Frame) -> StepResult:
    assert step.timeout
    strand = frame.strand
    try:
        async with time_limit(strand, step.timeout) as frame.strand:
            return await _handlers()[step.kind](step, frame)
    except TimeoutError:
        raise frame.fail(f"timed out after {step.timeout:g} s") from None
    finally:
        frame.strand = strand


async def _ask_about_failure(step: BaseStep, frame: Frame, error: str) -> StepResult | None:
    """The output that a person supplied, or None to try again."""
    if frame.node.failure is None:
        frame.run.emit(AttemptFailed(address=frame.address, error=error))
    question = Question(
        name=f"error-{frame.node.generation}",
        kind="error",
        message="This step failed. Retry it, skip it, supply its output, or abort the run.",
        content=error,
        choices=["retry", "skip", "abort"],
        schema=schema_of(step),
        editable=True,
        on_reject="abort",
    )
    answer = await ask(frame, question)
    if answer.edit is not UNSET:
        frame.warn(f"failed, and {answer.by} supplied its output")
        return StepResult(answer.edit)
    choice = answer.values["choice"][0] if approvals.approved(answer) else "abort"
    if choice == "abort":
        raise RunEnded("cancelled", f"{error} (aborted by {answer.by})")
    if choice == "skip":
        raise Rejected(frame.address, f"skipped by {answer.by} after it failed: {error}")
    frame.run.emit(Retried(address=frame.address, error=error, by_person=True))
    return None


def _store(step: BaseStep, frame: Frame, outer: Scope, result: StepResult) -> None:
    inner = frame.scope
    names = [name for name in step.output_variables if name not in result.variables]
    output = inner.previous if result.output is UNSET else result.output
    unchanged = output is outer.previous and result.output is UNSET
    outer.merge(inner)
    outer.previous = output
    outer.previous_names = [*names, *inner.previous_names] if result.output is UNSET else names
    outer.has_output |= inner.has_output or result.output is not UNSET
    if names or result.variables:
        outer.write(dict.fromkeys(names, output) | result.variables, inner.defaults.difference(names))
    frame.end(output=UNSET if unchanged and not names else output, stored_as=names, variables=result.variables)


def _end_early(step: BaseStep, frame: Frame, outer: Scope, ending: BaseException) -> bool | None:
    skips = isinstance(ending, StepFailed) and step.on_error == "skip"
    record_ending(frame, ending, handled=skips)
    if skips:
        remedy = "`flowdeck rerun` tries it again; to have it fail the run, take out `on_error: skip`"
        frame.run.warn(f"Skipped after a failure ({remedy}): {ending}", frame.address, topic="skipped")
        return False
    if isinstance(ending, Rejected) and ending.address == frame.address:
        frame.run.warn(f"{frame.address}: {ending}", frame.address, topic="rejected")
        return None
    if isinstance(ending, RunEnded) and ending.status == "completed":
        outer.merge(frame.scope)
        outer.previous = frame.scope.previous
    raise ending


@cache
def _handlers() -> dict[str, Callable[[Any, Frame], Awaitable[StepResult]]]:
    """Imported late, since containers call back into this module."""
    from flowdeck.engine.steps import (
        branching,
        control as simple,
        fan_out,
        include,
        loop,
        pause_steps as people,
        repeat,
        shell,
        task_graph as tasks,
        worker_steps as work,
    )

    return {
        "step": work.run_work,
        "shell": shell.run_shell,
        "set": simple.run_set,
        "stop": simple.run_stop,
        "steps": simple.run_sequence,
        "if": branching.run_if,
        "route": branching.run_route,
        "parallel": fan_out.run_parallel,
        "loop": loop.run_loop,
        "repeat": repeat.run_repeat,
        "include": include.run_include,
        "tasks": tasks.run_tasks,
        "review": people.run_review,
        "approve": people.run_approve,
        "ask": people.run_ask,
    }
