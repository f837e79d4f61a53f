"""Records how a node ended when an exception passes through it."""

import asyncio

from flowdeck.engine.execution.exceptions import Rejected, RunEnded, StepFailed
from flowdeck.engine.execution.frame import Frame


def replay_failure(frame: Frame) -> None:
    """A failure may have depended on timing, so a node that failed is not entered again until it is reset."""
    ended = frame.node.ended
    if ended and ended.state == "failed" and not ended.ends_run:
        raise StepFailed(ended.error)


def record_ending(frame: Frame, ending: BaseException, *, handled: bool = False) -> None:
    match ending:
        case StepFailed():
            frame.end("failed", error=str(ending), handled=handled)
        case RunEnded():
            frame.end(ending.node_state, error=None if ending.status == "completed" else ending.message, ends_run=True)
        case Rejected():
            frame.end("rejected", error=str(ending))
        case asyncio.CancelledError():
            frame.end("cancelled")
