"""`RunView`: the state of a run, as a pure fold over its events. The runner replays from it and every screen
draws it."""

import time

from flowdeck.engine.journal import events as ev, notes
from flowdeck.engine.journal.failures import Failure
from flowdeck.engine.journal.folding import FOLDS, adopt_plan
from flowdeck.engine.journal.mailbox import Mailbox
from flowdeck.engine.journal.nodes import Node, Pause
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
        # The two differ once the run's folder has moved.
        self.created = self.as_created = created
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
        adopt_plan(self, created.plan)

    def apply(self, event: ev.Event) -> None:
        self.last_event_at = event.at
        FOLDS[type(event)](self, event)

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
