"""Holds a step before it starts, and applies the variables that a person edited meanwhile."""

from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.strands import Wakeup
from flowdeck.engine.journal.events import Held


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
        while view.paused and not view.steps_allowed:
            if frame.address not in view.held:
                run.emit(Held(address=frame.address))
            wakeup = run.held[frame.address] = Wakeup(frame.strand)
            try:
                await wakeup.wait()
            finally:
                del run.held[frame.address]
        edits = len(view.edits)
    for edit in view.edits[scope.edits_seen : edits]:
        scope.write({edit.name: edit.value})
        scope.depend_on(edit.at)
        if edit.name in scope.previous_names:
            scope.previous = edit.value
    scope.edits_seen = max(edits, scope.edits_seen)
