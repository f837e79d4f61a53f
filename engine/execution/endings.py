"""Records how a node ended when an exception passes through it."""

import asyncio

import msgspec

from flowdeck.engine.execution.exceptions import Ending, Rejected, RunEnded, StepFailed
from flowdeck.engine.execution.frame import Frame


def replay_failure(frame: Frame) -> None:
    """A failure may have depended on timing, so a node that failed is not entered again until it is reset."""
    ended = frame.node.ended
    if ended and ended.state == "failed" and not ended.ends_run:
        raise StepFailed(ended.error, ended.failure)


def record_ending(frame: Frame, ending: BaseException, *, handled: bool = False) -> None:
    if isinstance(ending, Ending) and ending.failure and not ending.failure.address:
        # It was raised where no step is known, such as in the budget, so the innermost one is its origin.
        ending.failure = msgspec.structs.replace(ending.failure, address=frame.address)
    match ending:
        case StepFailed():
            frame.end("failed", error=str(ending), failure=ending.failure, handled=handled)
        case RunEnded(status="completed"):
            frame.end("done", ends_run=True)
        case RunEnded():
            frame.end(ending.node_state, error=ending.message, failure=ending.failure, ends_run=True)
        case Rejected():
            frame.end("rejected", error=str(ending), failure=ending.failure)
        case asyncio.CancelledError():
            frame.end("cancelled")
