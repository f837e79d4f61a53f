"""`Frame`: where in the run a piece of work stands, and what it can see from there."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from msgspec import UNSET

from flowdeck.engine.base.data import Data
from flowdeck.engine.execution.exceptions import RunEnded, StepFailed
from flowdeck.engine.execution.scope import Guard, Scope
from flowdeck.engine.execution.strands import Strand
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.steps import BaseStep
from flowdeck.engine.journal import events as ev, notes
from flowdeck.engine.journal.failures import Failure, FailureCode
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.payloads import PartKind
from flowdeck.engine.language import near_misses
from flowdeck.engine.language.placeholders import Placeholder, PlaceholderError, Template, UnsetError, parse_template

if TYPE_CHECKING:
    from flowdeck.engine.execution.run import Run


class Dialect:
    """Mixed into a flow that follows another library's rules for what each step is handed."""

    def adapt(self, frame: "Frame") -> "Frame":
        """The frame that a function or a prompt sees. It must come out the same on every replay."""
        raise NotImplementedError


@dataclass(slots=True)
class Frame:
    run: "Run"
    flow: AgentFlow
    scope: Scope
    strand: Strand
    address: str
    plan: ev.Plan
    # What people said when they sent this work back: each rejected output, with its note.
    feedback: tuple[tuple[Data, str], ...] = ()
    guards: tuple[Guard, ...] = ()
    cache: bool = True
    # Whether the step opens its list. One with no `action` then gets the input.
    first: bool = True
    # For a review that is a step of its own: the step before it, and the frame that it started from.
    preceding: "tuple[BaseStep, Frame] | None" = None

    def at(self, name: str, plan: ev.Plan | None = None, scope: Scope | None = None) -> "Frame":
        return Frame(
            self.run,
            self.flow,
            self.scope if scope is None else scope,
            self.strand,
            f"{self.address}/{name}" if self.address else name,
            plan or self.plan,
            self.feedback,
            self.guards,
            self.cache,
            self.first,
        )

    def adapted(self) -> "Frame":
        return self.flow.adapt(self) if isinstance(self.flow, Dialect) else self

    @property
    def node(self) -> Node:
        return self.run.view.nodes[self.address]

    @property
    def flow_folder(self) -> Path:
        return self.flow.folder or self.run.folder

    def begin(
        self, kind: PartKind | Literal["", "visit"] = "", about: str = "", detail: Mapping[str, Data] | None = None
    ) -> Node:
        """Starts the node, unless this is a replay of its start. `kind` is for a node that is not in the plan."""
        node = self.run.view.nodes.get(self.address)
        if node is None or node.state in ("pending", "cancelled", "limit"):
            plan = None if kind in ("", "delegation", "tool", "decision", "check") else self.plan.key
            edits = self.scope.edits_seen
            # A task's later visit is a node of the task's own kind.
            stored = self.plan.kind if kind == "visit" else kind
            detail = None if detail is None else dict(detail)
            self.run.emit(
                ev.NodeStarted(address=self.address, kind=stored, about=about, plan=plan, detail=detail, edits=edits)
            )
        return node or self.node

    def end(self, state: ev.EndState = "done", output: Data = UNSET, **outcome: Any) -> None:
        """Ends the node, unless this is a replay of its end or the runner is only leaving."""
        if self.run.leaving:
            return
        ended = self.node.ended
        if ended is None or ended.state != state or ended.output != output:
            self.run.emit(ended := ev.NodeEnded(address=self.address, state=state, output=output, **outcome))
        self.scope.depend_on(ended.at)

    def still_stands(self, recorded_at: float) -> bool:
        """Says whether something recorded here holds whatever this version of Flowdeck would make of it now.

        It does unless the flow, or something that led here, has changed since.
        """
        return recorded_at >= self.scope.changed_at and self.run.flow_is_unchanged

    def recorded(self, topic: notes.Topic[notes.V]) -> notes.Note[notes.V] | None:
        """Finds the decision on this topic that was made here before, if it still stands."""
        note = self.node.note(topic)
        return note if note and self.still_stands(note.at) else None

    def fail(self, reason: str, code: FailureCode = "step") -> StepFailed:
        return StepFailed(self.run.hide(f"{self.address}: {reason}"), self.failure(reason, code))

    def end_run(self, status: ev.RunStatus, reason: str, code: FailureCode) -> RunEnded:
        return RunEnded(status, self.run.hide(f"{self.address}: {reason}"), self.failure(reason, code))

    def failure(self, reason: str, code: FailureCode) -> Failure:
        return Failure(address=self.address, code=code, reason=self.run.hide(reason))

    def record(self, topic: notes.Topic[notes.V], values: notes.V, text: str = "") -> None:
        """Journals a note on this node, unless the same one is there already."""
        known = self.node.note(topic)
        if known is None or (known.text, known.values) != (text, values):
            self.run.emit(ev.Noted(address=self.address, topic=str(topic), text=text, values=cast(Data, values)))

    def warn(self, text: str) -> None:
        self.run.warn(f"{self.address}: {text}", self.address)

    def fill(self, text: str) -> str:
        if "{{" not in text:
            return text
        template = parse_template(text)
        return template.fill(self._with_stubs(template))

    def value(self, written: Data) -> Data:
        """Fills every text in a value. A text that is one placeholder keeps that value's type."""
        if isinstance(written, str):
            template = parse_template(written)
            return template.value(self._with_stubs(template))
        if isinstance(written, dict):
            return {key: self.value(item) for key, item in written.items()}
        return [self.value(item) for item in written] if isinstance(written, list) else written

    def _with_stubs(self, template: Template) -> Scope:
        """Fails the step if a placeholder cannot be filled, unless there is a good reason for the gap."""
        scope = self.scope
        for placeholder in template.placeholders:
            try:
                self._try_out(placeholder)
            except PlaceholderError as error:
                scope = Scope(scope, {placeholder.text: self._stub(placeholder, error)})
        return scope

    def _try_out(self, placeholder: Placeholder) -> None:
        """Works the placeholder out, and warns if a filter in it had to make a value up."""
        if placeholder.is_path:
            placeholder.value(self.scope)
            return
        with near_misses.noticing() as noticed:
            placeholder.value(self.scope)
        for near_miss in noticed:
            self.warn(f"in {placeholder}, {near_miss}. {near_misses.ADVICE}")

    def _stub(self, placeholder: Placeholder, error: PlaceholderError) -> Data:
        if isinstance(error, UnsetError):
            outputs = self.run.step_outputs
            unset = {name for name in placeholder.names(outputs) if name not in self.scope}
            if unset and unset <= outputs and not self.flow.strict:
                remedy = f"If that may be, write {{{{ {placeholder.text} | default('') }}}}"
                self.warn(f"{placeholder} is empty, as the step that sets it gave no output. {remedy}")
                return None
            if self.run.rehearsing:
                self.warn(f"{error}; the rehearsal uses a stand-in. Script the value in the flow's test file")
                return f"[rehearsal value of {placeholder.text}]"
        raise self.fail(str(error), "placeholder") from error
