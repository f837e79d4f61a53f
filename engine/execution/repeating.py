"""Asks a person before a command or tool runs a second time."""

from typing import TYPE_CHECKING

from flowdeck.engine.execution.approvers import approvers_to_repeat
from flowdeck.engine.execution.exceptions import Rejected, RunEnded, StepFailed
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.pauses import Question, ask
from flowdeck.engine.execution.processes import end_leftovers
from flowdeck.engine.execution.reuse_decision import Decision
from flowdeck.engine.execution.strands import clocks_stopped
from flowdeck.engine.journal import notes

if TYPE_CHECKING:
    from flowdeck.engine.execution.effects import Effect

STALE = "stale"


async def ask_about_earlier_cut_off(frame: Frame, effect: "Effect") -> None:
    """A rerun must not repeat unasked what a resume would have asked about."""
    assert frame.run.earlier
    view = frame.run.earlier.cut_off(effect.fingerprint)
    if view and not view.runner_alive and not frame.run.planner:
        with clocks_stopped(frame.strand):
            await end_leftovers(view)
    # If it is skipped now, the doubt passes on to a rerun of this run.
    frame.record(notes.CUT_OFF, notes.CutOff(fingerprint=effect.fingerprint))
    await ask_before_repeating(frame, effect, 0, cut_off=True)


async def ask_before_repeating(frame: Frame, effect: "Effect", number: int, *, cut_off: bool) -> None:
    if cut_off:
        happened, why = "it was cut off", "This had started and was cut off, so it may or may not have taken effect."
    else:
        happened, why = "it had already run", "This has already run, but what it is given has changed since."
    choice, by = await _choose(frame, effect, f"in-flight-{number}", f"{why} Run it again?", "skip", happened)
    if choice == "skip":
        reason = f"{happened}, and {by} chose not to run it again"
        raise StepFailed(reason) if effect.kind == "tool" else Rejected(frame.address, reason)


def stale_message(frame: Frame, decision: Decision) -> str | None:
    """Gives the question about an earlier result that is in doubt. Once it has been put, it stands."""
    if asked := next((pause.opened for pause in frame.node.pauses if pause.opened.name == STALE), None):
        return asked.message
    if decision.action != "ask":
        return None
    return f"This ran in the earlier run, but {decision.why}. Run it again, or keep the earlier result?"


async def keeps_earlier_result(frame: Frame, effect: "Effect", message: str) -> bool:
    choice, _ = await _choose(frame, effect, STALE, message, "keep", "its earlier result came into doubt")
    return choice == "keep"


async def _choose(
    frame: Frame, effect: "Effect", name: str, message: str, other: str, happened: str
) -> tuple[str, str]:
    """Gives `retry` or the `other` choice, and who made it."""
    question = Question(
        name=name,
        kind="in_flight",
        message=message,
        content=effect.request,
        choices=["retry", other, "abort"],
        on_reject="abort",
        approvers=approvers_to_repeat(frame),
    )
    answer = await ask(frame, question)
    choice = answer.values["choice"][0] if answer.action == "approve" else "abort"
    if choice == "abort":
        raise RunEnded("cancelled", f"{frame.address}: aborted by {answer.by} after {happened}")
    return choice, answer.by
