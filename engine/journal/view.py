"""`RunView`: the state of a run, as a pure fold over its events. The runner replays from it and every screen
draws it."""

import math
import time
from collections.abc import Callable
from typing import Any

from msgspec import UNSET

from flowdeck.engine.journal import events as ev, notes
from flowdeck.engine.journal.failures import Failure
from flowdeck.engine.journal.format_1 import with_failure
from flowdeck.engine.journal.mailbox import Mailbox
from flowdeck.engine.journal.moves import moved
from flowdeck.engine.journal.nodes import REPEATING, Attempt, Node, Pause
from flowdeck.engine.journal.payloads import ShownState
from flowdeck.engine.journal.sent_log import SentLog
from flowdeck.engine.journal.variables import VariableHistory, Write
from flowdeck.engine.journal.warning_log import WarningLog

# How long work may wait for a runner to start before the run shows as interrupted.
_START_GRACE_SECONDS = 15
_WAKE_NO_RUNNER = (ev.BreakpointSet, ev.VariableEdited, ev.MessageSent)


class RunView:
    def __init__(self, run_id: str, created: ev.RunCreated) -> None:
        self.id = run_id
        self.created = self._as_created = created
        self.root = Node("", created.name, "flow", plan=created.plan, state="running", started_at=created.at)
        self.nodes = {"": self.root}
        self.plans: dict[str, ev.Plan] = {}
        self.pauses: dict[str, Pause] = {}
        # The answers that allow something for the rest of the run.
        self.grants: list[ev.Answered] = []
        self.file_writes: dict[str, ev.FileWritten] = {}
        self.warnings = WarningLog()
        for text in created.warnings:
            self.warnings.add(ev.Warned(address="", text=text, at=created.at))
        self.budget = dict(created.budget)
        self.history = VariableHistory()
        self.history.record(created.variables, "input", created.at)
        self.edits: list[ev.VariableEdited] = []
        self.breakpoints: set[str] = set()
        self.held: set[str] = set()
        self.paused = False
        # While paused: how many more steps may start.
        self.steps_allowed = 0
        # The steps that were started that way, and whose first model call needs no step of its own.
        self.stepped_into: set[str] = set()
        self.mailbox = Mailbox()
        # By the address of their conversation.
        self.compactions: dict[str, list[ev.Compacted]] = {}
        self.sent = SentLog()
        self.commands: list[ev.Command] = []
        self.runner: ev.RunnerStarted | None = None
        # None while a runner is at work, or died at it.
        self.stopped: ev.RunStopped | None = None
        self.last_event_at = created.at
        # Not from the journal: whether a runner held the run when the store was last asked.
        self.runner_alive = True
        self._adopt(created.plan)

    def apply(self, event: ev.Event) -> None:
        self.last_event_at = event.at
        _FOLDS[type(event)](self, event)

    @property
    def rehearsal(self) -> bool:
        return self.created.options.script is not None

    @property
    def usage(self) -> ev.Usage:
        return self.root.usage

    @property
    def spent_budget(self) -> str | None:
        """The kind of budget that is used up, if any is."""
        spent = self.usage.by_budget()
        return next((kind for kind, limit in self.budget.items() if spent[kind] >= limit), None)

    @property
    def cancel_asked(self) -> bool:
        return any(isinstance(command, ev.CancelAsked) for command in self.commands)

    @property
    def has_work(self) -> bool:
        """Whether a runner that took the run now would have something to do."""
        if self.stopped is None:
            return True
        if self.stopped.status in ev.FINAL_STATUSES:
            return False
        wakes: tuple[type, ...] = (ev.ResumeAsked, ev.CancelAsked)
        if self.stopped.status not in ("failed", "limit"):
            wakes += (ev.Answered, ev.DebuggerCommand)
        return any(isinstance(command, wakes) for command in self.commands[self.stopped.commands_seen :])

    @property
    def status(self) -> ev.RunStatus:
        if self.stopped and not self.has_work:
            return self.stopped.status
        asks = (sent.at for sent in reversed(self.commands) if not isinstance(sent, _WAKE_NO_RUNNER))
        asked_at = next(asks, self.created.at)
        unclaimed = self.stopped is not None or self.runner is None or asked_at >= self.last_event_at
        starting = unclaimed and time.time() - asked_at < _START_GRACE_SECONDS
        # Temporal holds a run that is in its queue, or between two workers.
        return "running" if self.runner_alive or starting or self.created.options.temporal else "interrupted"

    @property
    def failure(self) -> Failure | None:
        """Why the run stopped, unless it has been asked to go on since."""
        return self.stopped.failure if self.stopped and not self.has_work else None

    @property
    def open_pauses(self) -> list[ev.PauseOpened]:
        return [pause.opened for pause in self.pauses.values() if pause.is_open]

    def reused_actions(self) -> list[ev.EffectStarted]:
        """Lists the commands and tool calls that a rerun did not carry out, since it took their earlier results."""
        nodes = self.root.walk() if self.created.options.rerun_of else ()
        reused = (tried.started for node in nodes for tried in node.attempts if tried.ended and tried.ended.reused_from)
        return [started for started in reused if started and started.kind in ("shell", "tool")]

    def state_of(self, node: Node) -> ShownState:
        if node.address in self.held:
            return "paused"
        if node.state == "pending":
            passed = any(above.state in ("done", "skipped", "rejected") for above in node.lineage())
            return "untaken" if passed or self.status == "completed" or self._passed_over(node) else "pending"
        if node.state != "running":
            return node.state
        if any(pause.is_open for pause in node.pauses):
            return "waiting"
        status = self.status
        if status == "running":
            return "waiting" if node.blocked and not self.held and not self._is_busy_below(node) else "running"
        return "done" if status == "completed" else status

    def variables(self, at: Node | None = None) -> dict[str, Write]:
        """The variables now, or as a node left them."""
        if at is not None:
            return self.history.as_left_by(at)
        found = self.history.latest()
        if self.stopped is None or self.stopped.variables is None:
            return found
        # Branches merge in file order, not in the order that they finished.
        unknown = Write(None, "", self.stopped.at)
        return {
            name: write if (write := found.get(name, unknown)).value is value else write._replace(value=value)
            for name, value in self.stopped.variables.items()
        }

    def _is_busy_below(self, node: Node) -> bool:
        running = (child for child in node.children if child.state == "running")
        return any(not child.blocked or self._is_busy_below(child) for child in running)

    def _passed_over(self, node: Node) -> bool:
        for above in node.lineage():
            if above.kind == "branch" and above.parent:
                choice = above.parent.note(notes.ROUTE) or above.parent.note(notes.CONDITION)
                if choice and "taken" in choice.values and above.name not in choice.values["taken"]:
                    return True
        return False

    def _adopt(self, plan: ev.Plan) -> None:
        self.root.plan = plan
        pending = [plan]
        while pending:
            step = pending.pop()
            self.plans[step.key] = step
            pending += step.children
        for step in plan.children:
            if step.name not in self.nodes:
                self.root.add(step.name, step.kind, step.about, step, self.nodes)

    def _block(self, address: str, change: int) -> None:
        for node in self._node(address).lineage():
            node.blocked += change

    def _node(self, address: str) -> Node:
        """Finds a node. One that the plan does not hold is made on first sight."""
        if (node := self.nodes.get(address)) is None:
            above, _, name = address.rpartition("/")
            node = self._node(above).add(name, "step", "", None, self.nodes)
        return node

    def _runner_started(self, event: ev.RunnerStarted) -> None:
        self.runner, self.stopped = event, None
        if event.plan:
            self._adopt(event.plan)

    def _run_stopped(self, event: ev.RunStopped) -> None:
        self.stopped = with_failure(event, self.root, event.status)
        if event.status in ev.FINAL_STATUSES:
            for pause in self.open_pauses:
                self._pause_withdrawn(ev.PauseWithdrawn(id=pause.id))
            self.held.clear()
            self._give_up_messages()

    def _node_started(self, event: ev.NodeStarted) -> None:
        if (node := self.nodes.get(event.address)) is None:
            above, _, name = event.address.rpartition("/")
            parent = self._node(above)
            if event.kind in ("item", "round") and parent.plan and parent.plan.kind in REPEATING:
                self._drop_preview(parent)
            plan = None if event.plan is None else self.plans.get(event.plan)
            node = parent.add(name, event.kind or "step", event.about, plan, self.nodes)
        node.state, node.started_at, node.ended = "running", event.at, None
        node.detail, node.edits = event.detail, event.edits
        if node.parent and node.parent.kind == "tasks":
            # A graph's tasks are listed in the order of their visits.
            node.parent.children.sort(key=lambda task: task.started_at or math.inf)
        if self.paused or self.held:
            self._step_taken(node)

    def _step_taken(self, node: Node) -> None:
        self._let_go(node.address)
        if self.paused and node.plan and node.kind == node.plan.kind != "branch":
            self.steps_allowed = max(0, self.steps_allowed - 1)
            self.stepped_into.add(node.address)

    def _released(self, event: ev.Released) -> None:
        self._let_go(event.address)
        self.steps_allowed = max(0, self.steps_allowed - 1)

    def _let_go(self, address: str) -> None:
        if address in self.held:
            self.held.discard(address)
            self._block(address, -1)

    def _message_sent(self, event: ev.MessageSent) -> None:
        self.mailbox.add(event)
        node = self.nodes.get(event.address)
        if self.stopped and self.stopped.status in ev.FINAL_STATUSES:
            self._give_up_messages()
        elif node and node.ended and _is_over(node.ended):
            self._give_up_messages(event.address)

    def _give_up_messages(self, address: str | None = None) -> None:
        """The fold itself reports them, since a message may be stored after the runner's last look."""
        for text in self.mailbox.give_up(address):
            self.warnings.add(ev.Warned(address="", text=text, at=self.last_event_at))

    def _message_delivered(self, event: ev.MessageDelivered) -> None:
        self.mailbox.deliver(event)

    def _compacted(self, event: ev.Compacted) -> None:
        self.compactions.setdefault(event.address, []).append(event)

    def _drop_preview(self, parent: Node) -> None:
        """Removes the one copy of its body that a loop shows until its first item."""
        if parent.children and parent.children[0].kind not in ("item", "round"):
            for child in parent.children:
                for node in child.walk():
                    del self.nodes[node.address]
            parent.children = []

    def _node_ended(self, event: ev.NodeEnded) -> None:
        node = self._node(event.address)
        if event.error:
            event = with_failure(event, node, event.state)
        node.state, node.ended = event.state, event
        self._let_go(event.address)
        if self.mailbox and _is_over(event):
            self._give_up_messages(event.address)
        node.clear_stream()
        if event.stored_as or event.variables:
            output = None if event.output is UNSET else event.output
            self.history.record(dict.fromkeys(event.stored_as, output) | event.variables, event.address, event.at)

    def _attempt_failed(self, event: ev.AttemptFailed) -> None:
        node = self._node(event.address)
        node.failed_attempt = with_failure(event, node, "failed")

    def _retried(self, event: ev.Retried) -> None:
        node = self._node(event.address)
        node.reset_for_retry(with_leave=node is not self.root)
        node.retries += (event,)
        node.retries_used = 0 if event.by_person else node.retries_used + 1

    def _noted(self, event: ev.Noted) -> None:
        node = self._node(event.address)
        node.notes = {**(node.notes or {}), event.topic: event}

    def _warned(self, event: ev.Warned) -> None:
        node = self.nodes.get(event.address, self.root)
        self.warnings.add(event, next((above.plan.key for above in node.lineage() if above.plan), ""))

    def _effect_started(self, event: ev.EffectStarted) -> None:
        node = self._node(event.address)
        attempt = Attempt(event.name, event)
        link = attempt.model_request and attempt.model_request.get("history")
        if link and link["address"] in self.nodes:
            attempt.earlier = self.nodes[link["address"]].latest_attempt(link["call"])
        node.attempts += (attempt,)
        node.clear_stream()

    def _process_started(self, event: ev.ProcessStarted) -> None:
        self._node(event.address).process = event

    def _streamed(self, event: ev.Streamed) -> None:
        node = self._node(event.address)
        node.streamed += event.text
        node.streamed_reasoning += event.reasoning
        if event.activity or event.text:
            node.activity = event.activity

    def _effect_ended(self, event: ev.EffectEnded) -> None:
        node = self._node(event.address)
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

    def _file_written(self, event: ev.FileWritten) -> None:
        self.file_writes[event.id] = event

    def _pause_opened(self, event: ev.PauseOpened) -> None:
        if (pause := self.pauses.get(event.id)) is None:
            pause = self.pauses[event.id] = Pause(event)
            self._node(event.address).pauses += (pause,)
        pause.opened, pause.withdrawn = event, False
        if pause.is_open:
            self._block(event.address, 1)

    def _pause_withdrawn(self, event: ev.PauseWithdrawn) -> None:
        pause = self.pauses[event.id]
        if pause.is_open:
            self._block(pause.opened.address, -1)
        pause.withdrawn = True

    def _held(self, event: ev.Held) -> None:
        # Only a breakpoint pauses the run by itself.
        self.paused |= event.before == "step"
        if event.address not in self.held:
            self.held.add(event.address)
            self._block(event.address, 1)

    def _command(self, event: ev.Command) -> None:
        self.commands.append(event)
        match event:
            case ev.Answered():
                pause = self.pauses[event.id]
                if pause.is_open:
                    self._block(pause.opened.address, -1)
                pause.answer = event
                if event.always and not event.carried_from:
                    self.grants.append(event)
            case ev.ResumeAsked():
                self.budget |= event.budget
                self.created = moved(self._as_created, event.move) if event.move else self.created
                self.paused, self.steps_allowed = False, 0
            case ev.DebuggerCommand():
                self.paused = event.action != "continue"
                self.steps_allowed = self.steps_allowed + 1 if event.action == "step" else 0
            case ev.MessageSent():
                self._message_sent(event)
            case ev.BreakpointSet():
                (self.breakpoints.add if event.enabled else self.breakpoints.discard)(event.plan)
            case ev.VariableEdited():
                self.edits.append(event)
                self.history.record({event.name: event.value}, f"edited by {event.by}", event.at)


def _is_over(ended: ev.NodeEnded) -> bool:
    """Says whether the node has ended for good. A failure may still be retried."""
    return ended.state in ("done", "skipped", "rejected")


_FOLDS: dict[type, Callable[[RunView, Any], None]] = {
    ev.RunnerStarted: RunView._runner_started,
    ev.RunStopped: RunView._run_stopped,
    ev.NodeStarted: RunView._node_started,
    ev.NodeEnded: RunView._node_ended,
    ev.AttemptFailed: RunView._attempt_failed,
    ev.Retried: RunView._retried,
    ev.Noted: RunView._noted,
    ev.Warned: RunView._warned,
    ev.EffectStarted: RunView._effect_started,
    ev.ProcessStarted: RunView._process_started,
    ev.Streamed: RunView._streamed,
    ev.EffectEnded: RunView._effect_ended,
    ev.FileWritten: RunView._file_written,
    ev.PauseOpened: RunView._pause_opened,
    ev.PauseWithdrawn: RunView._pause_withdrawn,
    ev.Held: RunView._held,
    ev.Released: RunView._released,
    ev.MessageDelivered: RunView._message_delivered,
    ev.Compacted: RunView._compacted,
    ev.Sent: lambda view, event: view.sent.add(event),
    **dict.fromkeys(ev.Command.__args__, RunView._command),
}
