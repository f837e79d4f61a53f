"""What each kind of event changes in a `RunView`."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec import UNSET

from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.format_1 import with_failure
from flowdeck.engine.journal.moves import moved
from flowdeck.engine.journal.nodes import REPEATING, Attempt, Node, Pause

if TYPE_CHECKING:
    from flowdeck.engine.journal.view import RunView


def adopt_plan(view: "RunView", plan: ev.Plan) -> None:
    """Makes this the run's plan, and gives each of its top steps a node."""
    view.root.plan = plan
    pending = [plan]
    while pending:
        step = pending.pop()
        view.plans[step.key] = step
        pending += step.children
    for step in plan.children:
        if step.name not in view.nodes:
            view.root.add(step.name, step.kind, step.about, step, view.nodes)


def _block(view: "RunView", address: str, change: int) -> None:
    for node in _node(view, address).lineage():
        node.blocked += change


def _node(view: "RunView", address: str) -> Node:
    """Finds a node. One that the plan does not hold is made on first sight."""
    if (node := view.nodes.get(address)) is None:
        above, _, name = address.rpartition("/")
        node = _node(view, above).add(name, "step", "", None, view.nodes)
    return node


def _runner_started(view: "RunView", event: ev.RunnerStarted) -> None:
    view.runner, view.stopped = event, None
    if event.plan:
        adopt_plan(view, event.plan)


def _run_stopped(view: "RunView", event: ev.RunStopped) -> None:
    view.stopped = with_failure(event, view.root, event.status)
    if event.status in ev.FINAL_STATUSES:
        for pause in view.open_pauses:
            _pause_withdrawn(view, ev.PauseWithdrawn(id=pause.id))
        view.held.clear()
        _give_up_messages(view)


def _node_started(view: "RunView", event: ev.NodeStarted) -> None:
    if (node := view.nodes.get(event.address)) is None:
        above, _, name = event.address.rpartition("/")
        parent = _node(view, above)
        if event.kind in ("item", "round") and parent.plan and parent.plan.kind in REPEATING:
            _drop_preview(view, parent)
        plan = None if event.plan is None else view.plans.get(event.plan)
        node = parent.add(name, event.kind or "step", event.about, plan, view.nodes)
    node.state, node.started_at, node.ended = "running", event.at, None
    node.detail, node.edits = event.detail, event.edits
    if node.parent and node.parent.kind == "tasks":
        # A graph's tasks are listed in the order of their visits.
        node.parent.children.sort(key=lambda task: task.started_at or math.inf)
    if view.paused or view.held:
        _step_taken(view, node)


def _step_taken(view: "RunView", node: Node) -> None:
    _let_go(view, node.address)
    if view.paused and node.plan and node.kind == node.plan.kind != "branch":
        view.steps_allowed = max(0, view.steps_allowed - 1)
        view.stepped_into.add(node.address)


def _released(view: "RunView", event: ev.Released) -> None:
    _let_go(view, event.address)
    view.steps_allowed = max(0, view.steps_allowed - 1)


def _let_go(view: "RunView", address: str) -> None:
    if address in view.held:
        view.held.discard(address)
        _block(view, address, -1)


def _message_sent(view: "RunView", event: ev.MessageSent) -> None:
    view.mailbox.add(event)
    node = view.nodes.get(event.address)
    if view.stopped and view.stopped.status in ev.FINAL_STATUSES:
        _give_up_messages(view)
    elif node and node.ended and _is_over(node.ended):
        _give_up_messages(view, event.address)


def _give_up_messages(view: "RunView", address: str | None = None) -> None:
    """The fold itself reports them, since a message may be stored after the runner's last look."""
    for text in view.mailbox.give_up(address):
        view.warnings.add(ev.Warned(address="", text=text, at=view.last_event_at))


def _message_delivered(view: "RunView", event: ev.MessageDelivered) -> None:
    view.mailbox.deliver(event)


def _compacted(view: "RunView", event: ev.Compacted) -> None:
    view.compactions.setdefault(event.address, []).append(event)


def _sent(view: "RunView", event: ev.Sent) -> None:
    view.sent.add(event)


def _drop_preview(view: "RunView", parent: Node) -> None:
    """Removes the one copy of its body that a loop shows until its first item."""
    if parent.children and parent.children[0].kind not in ("item", "round"):
        for child in parent.children:
            for node in child.walk():
                del view.nodes[node.address]
        parent.children = []


def _node_ended(view: "RunView", event: ev.NodeEnded) -> None:
    node = _node(view, event.address)
    if event.error:
        event = with_failure(event, node, event.state)
    node.state, node.ended = event.state, event
    _let_go(view, event.address)
    if view.mailbox and _is_over(event):
        _give_up_messages(view, event.address)
    node.clear_stream()
    if event.stored_as or event.variables:
        output = None if event.output is UNSET else event.output
        view.history.record(dict.fromkeys(event.stored_as, output) | event.variables, event.address, event.at)


def _attempt_failed(view: "RunView", event: ev.AttemptFailed) -> None:
    node = _node(view, event.address)
    node.failed_attempt = with_failure(event, node, "failed")


def _retried(view: "RunView", event: ev.Retried) -> None:
    node = _node(view, event.address)
    node.reset_for_retry(with_leave=node is not view.root)
    node.retries += (event,)
    node.retries_used = 0 if event.by_person else node.retries_used + 1


def _noted(view: "RunView", event: ev.Noted) -> None:
    node = _node(view, event.address)
    node.notes = {**(node.notes or {}), event.topic: event}


def _warned(view: "RunView", event: ev.Warned) -> None:
    node = view.nodes.get(event.address, view.root)
    view.warnings.add(event, next((above.plan.key for above in node.lineage() if above.plan), ""))


def _effect_started(view: "RunView", event: ev.EffectStarted) -> None:
    node = _node(view, event.address)
    attempt = Attempt(event.name, event)
    link = attempt.model_request and attempt.model_request.get("history")
    if link and link["address"] in view.nodes:
        attempt.earlier = view.nodes[link["address"]].latest_attempt(link["call"])
    node.attempts += (attempt,)
    node.clear_stream()


def _process_started(view: "RunView", event: ev.ProcessStarted) -> None:
    _node(view, event.address).process = event


def _streamed(view: "RunView", event: ev.Streamed) -> None:
    node = _node(view, event.address)
    node.streamed += event.text
    node.streamed_reasoning += event.reasoning
    if event.activity or event.text:
        node.activity = event.activity


def _effect_ended(view: "RunView", event: ev.EffectEnded) -> None:
    node = _node(view, event.address)
    last = node.attempts[-1] if node.attempts else None
    if last and last.name == event.name and not last.ended and not last.superseded:
        last.ended = event
    else:
        node.attempts += (Attempt(event.name, None, event),)
    node.clear_stream()
    node.process = None
    if event.usage:
        for above in node.lineage():
            if event.reused_from:
                above.saved += event.usage
            else:
                above.usage += event.usage


def _file_written(view: "RunView", event: ev.FileWritten) -> None:
    view.file_writes[event.id] = event


def _pause_opened(view: "RunView", event: ev.PauseOpened) -> None:
    if (pause := view.pauses.get(event.id)) is None:
        pause = view.pauses[event.id] = Pause(event)
        _node(view, event.address).pauses += (pause,)
    pause.opened, pause.withdrawn = event, False
    if pause.is_open:
        _block(view, event.address, 1)


def _pause_withdrawn(view: "RunView", event: ev.PauseWithdrawn) -> None:
    pause = view.pauses[event.id]
    if pause.is_open:
        _block(view, pause.opened.address, -1)
    pause.withdrawn = True


def _held(view: "RunView", event: ev.Held) -> None:
    # Only a breakpoint pauses the run by itview.
    view.paused |= event.before == "step"
    if event.address not in view.held:
        view.held.add(event.address)
        _block(view, event.address, 1)


def _command(view: "RunView", event: ev.Command) -> None:
    view.commands.append(event)
    match event:
        case ev.Answered():
            pause = view.pauses[event.id]
            if pause.is_open:
                _block(view, pause.opened.address, -1)
            pause.answer = event
            if event.always and not event.carried_from:
                view.grants.append(event)
        case ev.ResumeAsked():
            view.budget |= event.budget
            view.created = moved(view.as_created, event.move) if event.move else view.created
            view.paused, view.steps_allowed = False, 0
        case ev.DebuggerCommand():
            view.paused = event.action != "continue"
            view.steps_allowed = view.steps_allowed + 1 if event.action == "step" else 0
        case ev.MessageSent():
            _message_sent(view, event)
        case ev.BreakpointSet():
            (view.breakpoints.add if event.enabled else view.breakpoints.discard)(event.plan)
        case ev.VariableEdited():
            view.edits.append(event)
            view.history.record({event.name: event.value}, f"edited by {event.by}", event.at)


def _is_over(ended: ev.NodeEnded) -> bool:
    """Says whether the node has ended for good. A failure may still be retried."""
    return ended.state in ("done", "skipped", "rejected")


FOLDS: dict[type, Callable[["RunView", Any], None]] = {
    ev.RunnerStarted: _runner_started,
    ev.RunStopped: _run_stopped,
    ev.NodeStarted: _node_started,
    ev.NodeEnded: _node_ended,
    ev.AttemptFailed: _attempt_failed,
    ev.Retried: _retried,
    ev.Noted: _noted,
    ev.Warned: _warned,
    ev.EffectStarted: _effect_started,
    ev.ProcessStarted: _process_started,
    ev.Streamed: _streamed,
    ev.EffectEnded: _effect_ended,
    ev.FileWritten: _file_written,
    ev.PauseOpened: _pause_opened,
    ev.PauseWithdrawn: _pause_withdrawn,
    ev.Held: _held,
    ev.Released: _released,
    ev.MessageDelivered: _message_delivered,
    ev.Compacted: _compacted,
    ev.Sent: _sent,
    **dict.fromkeys(ev.Command.__args__, _command),
}
