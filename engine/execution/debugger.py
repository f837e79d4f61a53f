"""Holds a step, a model call or a tool call before it starts, and applies the variables that a person edited."""

from typing import Literal

from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.strands import Wakeup
from flowdeck.engine.journal.events import Held, Released


async def pass_debugger(frame: Frame) -> None:
    run, view, scope = frame.run, frame.run.view, frame.scope
    node = view.nodes.get(frame.address)
    if node and node.state != "pending":
        # A replay applies the edits that the step first started with.
        edits = node.edits
    else:
        at_breakpoint = frame.plan.key in view.breakpoints and frame.address not in view.held
        if at_breakpoint and not view.steps_allowed:
            run.emit(Held(address=frame.address))
        await _wait_while_paused(frame, "step")
        edits = len(view.edits)
    for edit in view.edits[scope.edits_seen : edits]:
        scope.write({edit.name: edit.value})
        scope.depend_on(edit.at)
        if edit.name in scope.previous_names:
            scope.previous = edit.value
    scope.edits_seen = max(edits, scope.edits_seen)


async def hold_before_call(frame: Frame, kind: Literal["model call", "tool call"]) -> None:
    """Waits while the run is paused. For a call that is not on record, as a replay must not stop."""
    run, view, node = frame.run, frame.run.view, frame.node
    # The command may have come since the runner last looked.
    run.take_commands()
    if not view.paused and node.address not in view.held:
        return
    owner = next(above for above in node.lineage() if above.kind not in ("decision", "check"))
    if owner.address in view.stepped_into and not node.attempts and node.address not in view.held:
        return
    await _wait_while_paused(frame, kind)
    run.emit(Released(address=node.address))


async def _wait_while_paused(frame: Frame, before: Literal["step", "model call", "tool call"]) -> None:
    run, view = frame.run, frame.run.view
    while view.paused and not view.steps_allowed:
        if frame.address not in view.held:
            run.emit(Held(address=frame.address, before=before))
        wakeup = run.held[frame.address] = Wakeup(frame.strand)
        try:
            await wakeup.wait()
        finally:
            del run.held[frame.address]
