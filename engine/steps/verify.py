"""`verify`: checks an agent's or a team's answer, and sends a failure back into the same conversation."""

from collections.abc import Awaitable, Callable
from itertools import count

from flowdeck.engine.base.context import StepResult
from flowdeck.engine.base.data import Data, shorten
from flowdeck.engine.execution.endings import record_ending
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.scope import Scope
from flowdeck.engine.execution.step_changes import diff_of_step
from flowdeck.engine.flow.plan import Namer
from flowdeck.engine.flow.steps import Step
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.messages import Message
from flowdeck.engine.journal.speakers import has_unread_message
from flowdeck.engine.language import prompts
from flowdeck.engine.steps.checks import Finding, Work, about_check, run_check
from flowdeck.engine.steps.earlier_findings import earlier_finding

GoOn = Callable[[Message], Awaitable[Data]]


async def verified(step: Step, frame: Frame, task: str, answer: Data, go_on: GoOn) -> StepResult:
    """Gives the first answer that passes every check. `go_on` adds a message to the conversation that gave it."""
    # A run of the first release knew no checks, and what followed its steps was built on their answers.
    if not step.verify or frame.run.view.created.pins is None:
        return StepResult(answer)
    fixes = 0
    for number in count(1):
        attempt = frame.at(f"~verify-{number}")
        began = attempt.begin("check").started_at
        work = Work(frame, step, task, answer, diff_of_step(frame, until=began or 0))
        finding = await _attempt(step, attempt, work)
        if finding is None and not _was_reopened(attempt):
            break
        if finding is None:
            fixes = 0
            answer = await go_on(Message.of("user", prompts.PASSED))
        elif fixes < step.max_fixes:
            fixes += 1
            answer = await go_on(Message.of("user", prompts.FIX.format(finding=finding.text)))
        elif _was_retried_since(frame, attempt):
            # A person may have mended the files meanwhile, so the checks come before any further fix.
            fixes = 0
        else:
            raise frame.fail(f"still fails `verify` at max_fixes ({step.max_fixes}): {finding.text}", "verify")
    return StepResult(answer, {step.changes_variable: work.changes})


async def _attempt(step: Step, frame: Frame, work: Work) -> Finding | None:
    """Runs the checks in order, as far as the first that fails."""
    values = dict.fromkeys(("output", *step.output_variables), work.answer) | {"changes": work.changes}
    seen = Scope(frame.scope, values)
    seen.previous = work.answer
    namer, finding = Namer(), None
    try:
        for check in step.verify:
            inner = frame.at(namer(check.title), scope=seen)
            inner.begin("check", shorten(about_check(check, inner), 200))
            try:
                finding = earlier_finding(inner, work) if check.shell or check.function else None
                finding = finding or await run_check(check, inner, work)
            except BaseException as ending:
                record_ending(inner, ending)
                raise
            _end(inner, finding.text if finding else None)
            if finding:
                break
    except BaseException as ending:
        record_ending(frame, ending)
        raise
    frame.scope.depend_on(seen.changed_at)
    if frame.node.note(notes.VERIFY) is None:
        outcome = notes.Verified(passed=finding is None, generation=work.frame.node.generation)
        frame.run.take_commands()
        if finding is None and has_unread_message(frame.run.view, work.frame.node):
            outcome["reopened"] = True
        frame.record(notes.VERIFY, outcome, finding.summary if finding else "Every check passed.")
    _end(frame, finding.summary if finding else None)
    return finding


def _end(frame: Frame, fault: str | None) -> None:
    if fault is None:
        frame.end()
    else:
        # Handled, so that it still stands when the step is retried: the conversation goes on from it.
        record_ending(frame, frame.fail(fault, "verify"), handled=True)


def _was_reopened(attempt: Frame) -> bool:
    note = attempt.node.note(notes.VERIFY)
    return note is not None and note.values.get("reopened", False)


def _was_retried_since(frame: Frame, attempt: Frame) -> bool:
    note = attempt.node.note(notes.VERIFY)
    return note is not None and note.values["generation"] < frame.node.generation
