"""The parts of a run's tree, as the view builds them."""

from bisect import insort
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import cast

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal.events import (
    Activity,
    Answered,
    AttemptFailed,
    EffectEnded,
    EffectStarted,
    NodeEnded,
    Noted,
    PauseOpened,
    Plan,
    ProcessStarted,
    Retried,
    Usage,
    join_address,
)
from flowdeck.engine.journal.failures import Failure
from flowdeck.engine.journal.messages import ChatMessage, Message, RecordedReply, RecordedRequest
from flowdeck.engine.journal.notes import CARRIED, Carried, Note, Topic, V
from flowdeck.engine.journal.payloads import DelegationDetail, NodeState, ToolDetail

NO_USAGE = Usage()
# Kinds whose planned steps run once under each item or round.
REPEATING = ("loop", "repeat")


@dataclass(slots=True, eq=False)
class Attempt:
    """One try at an effect. A quick, repeatable effect has no start on record."""

    name: str
    started: EffectStarted | None = None
    ended: EffectEnded | None = None
    # Its failure, or its having been cut off, no longer stands.
    superseded: bool = False
    # It was cut off, and the run has been resumed since. No later retry passes over the question.
    needs_answer: bool = False
    # For a model call with history: the call whose record holds that history.
    earlier: "Attempt | None" = None

    @property
    def model_request(self) -> RecordedRequest | None:
        return self.started.request if self.started and self.started.kind == "model" else None

    @property
    def model_reply(self) -> RecordedReply | None:
        return (self.ended.result or None) if self.ended and self.ended.kind == "model" else None

    def new_messages(self) -> list[Message]:
        """Lists what a model call sent that the node's call before it had not, history included."""
        chain: list[RecordedRequest] = []
        call: Attempt | None = self
        while call and call.model_request:
            chain.append(call.model_request)
            call = call.earlier
        chat: list[ChatMessage] = list(chain.pop()["messages"]) if chain else []
        for request in reversed(chain):
            system, *rest = request["messages"]
            chat[0] = system
            chat[1 + request["history"]["count"] :] = rest
        return list(map(Message.from_chat, chat))


@dataclass(slots=True, eq=False)
class Pause:
    opened: PauseOpened
    answer: Answered | None = None
    withdrawn: bool = False

    @property
    def is_open(self) -> bool:
        return self.answer is None and not self.withdrawn


@dataclass(slots=True, eq=False, repr=False)
class Node:
    address: str
    name: str
    kind: str
    parent: "Node | None" = None
    plan: Plan | None = None
    about: str = ""
    # `RunView.state_of` gives the state to show.
    state: NodeState = "pending"
    started_at: float | None = None
    ended: NodeEnded | None = None
    detail: dict[str, Data] | None = None
    edits: int = 0
    # These two include all that is below the node. `saved` is what reused calls had cost.
    usage: Usage = NO_USAGE
    saved: Usage = NO_USAGE
    # Pauses and debugger holds that are open here or below.
    blocked: int = 0
    # Tuples, since most nodes of a large run have none of these.
    attempts: tuple[Attempt, ...] = ()
    pauses: tuple[Pause, ...] = ()
    retries: tuple[Retried, ...] = ()
    notes: dict[str, Noted] | None = None
    children: list["Node"] = field(default_factory=list)
    process: ProcessStarted | None = None
    # A failure that waits for a person's decision.
    failed_attempt: AttemptFailed | None = None
    # Retries since the last fresh start, and how many times its failures have been reset in all.
    retries_used: int = 0
    generation: int = 0
    # What has arrived of the reply in flight.
    streamed: str = ""
    streamed_reasoning: str = ""
    activity: Activity | None = None

    @property
    def error(self) -> str | None:
        record = self.ended or self.failed_attempt
        return record.error if record else None

    @property
    def failure(self) -> Failure | None:
        record = self.ended or self.failed_attempt
        return record.failure if record else None

    @property
    def failed_below(self) -> bool:
        """Whether its failure only passes on, or sums up, that of steps inside it."""
        failure = self.failure
        return failure is not None and (failure.address != self.address or failure.code == "branches")

    @property
    def reused(self) -> bool:
        """Whether its own effects all came from an earlier run."""
        ends = [attempt.ended for attempt in self.attempts if not attempt.ended or attempt.ended.kind != "write"]
        return bool(ends) and all(end and end.reused_from for end in ends)

    @property
    def carried_confirmation(self) -> Note[Carried] | None:
        """Finds an earlier run's yes that was taken over here, unless a person was asked after all."""
        carried = self.note(CARRIED)
        asked = carried and any(pause.opened.fingerprint == carried.values["fingerprint"] for pause in self.pauses)
        return None if asked else carried

    @property
    def delegation(self) -> DelegationDetail | None:
        return cast(DelegationDetail, self.detail) if self.kind == "delegation" and self.detail else None

    @property
    def tool_call(self) -> ToolDetail | None:
        return cast(ToolDetail, self.detail) if self.kind == "tool" and self.detail else None

    def note(self, topic: Topic[V]) -> Note[V] | None:
        return cast("Note[V] | None", self.notes.get(topic)) if self.notes else None

    def messages_of(self, call: Attempt) -> list[Message]:
        """Lists all that a model call sent. Each call's record holds only what is new since the one before."""
        messages: list[Message] = []
        for tried in self.attempts[: self.attempts.index(call) + 1]:
            if request := tried.model_request:
                messages[request["offset"] :] = tried.new_messages()
        return messages

    def clear_stream(self) -> None:
        self.streamed = self.streamed_reasoning = ""
        self.activity = None

    def latest_attempt(self, name: str) -> Attempt | None:
        return next((tried for tried in reversed(self.attempts) if tried.name == name), None)

    def lineage(self) -> Iterator["Node"]:
        """Yields this node, then each above it."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    def walk(self) -> Iterator["Node"]:
        """Yields this node, then all below it, in the tree's order."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children)

    def add(self, name: str, kind: str, about: str, plan: Plan | None, index: dict[str, "Node"]) -> "Node":
        """Adds a child, and below it the steps of its plan."""
        child = Node(join_address(self.address, name), name, kind, self, plan, about)
        # A cluster starts a loop's items out of order.
        if kind == "item" and self.children and int(self.children[-1].name) > int(name):
            insort(self.children, child, key=lambda item: int(item.name))
        else:
            self.children.append(child)
        index[child.address] = child
        for step in plan.children if plan else ():
            child.add(step.name, step.kind, step.about, step, index)
        return child

    def reset_for_retry(self, *, with_leave: bool) -> None:
        """Lets the failures that ended this node be tried again. Those that were handled still stand.

        What a timeout cut off stays a question for a person, unless this is a step's own retry, made `with_leave`.
        """
        self.generation += 1
        self.failed_attempt = None
        for attempt in self.attempts:
            attempt.needs_answer |= attempt.ended is None and not with_leave
            has_failed = attempt.ended is not None and attempt.ended.error is not None
            # A command that was cut off from outside is still a question for a person.
            was_stopped_here = attempt.ended is None and not attempt.needs_answer and self.state != "cancelled"
            if has_failed or was_stopped_here:
                attempt.superseded = True
        for child in self.children:
            if child.ended and child.state in ("failed", "cancelled", "limit") and not child.ended.handled:
                child.reset_for_retry(with_leave=with_leave)
                child.state, child.ended, child.retries_used = "pending", None, 0
