"""The public events. Unlike the journal's own, their names and fields are documented and kept."""

from typing import Literal, TypeAlias

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal.events import EndState, RunStatus
from flowdeck.engine.journal.failures import Failure
from flowdeck.engine.journal.result import OpenReview, Readable, UsageTotal


class _Event(Readable, kw_only=True):
    type: str
    run: str
    # Empty for the run itself.
    address: str
    # Seconds since the epoch.
    at: float


class StepStartedEvent(_Event, kw_only=True):
    """A step has started, or one of the items, rounds, branches or attempts inside a step."""

    type: Literal["step_started"] = "step_started"
    name: str
    kind: str


class StepEndedEvent(_Event, kw_only=True):
    type: Literal["step_ended"] = "step_ended"
    name: str
    kind: str
    status: EndState
    output: Data
    failure: Failure | None
    usage: UsageTotal


class TextEvent(_Event, kw_only=True):
    """The next piece of a model's reply, or of what a generator function yields."""

    type: Literal["text"] = "text"
    text: str


class TextDiscardedEvent(_Event, kw_only=True):
    """Takes back the end of the text at this address: the attempt that gave it failed or was cut off."""

    type: Literal["text_discarded"] = "text_discarded"
    text: str


class DelegationEvent(_Event, kw_only=True):
    type: Literal["delegation"] = "delegation"
    team: str
    leader: str
    member: str
    task: str


class DelegationEndedEvent(_Event, kw_only=True):
    type: Literal["delegation_ended"] = "delegation_ended"
    member: str
    status: EndState
    output: Data
    failure: Failure | None


class ToolCallEvent(_Event, kw_only=True):
    """A model has asked for a tool. A confirmation may come before the tool runs."""

    type: Literal["tool_call"] = "tool_call"
    tool: str
    arguments: Data


class ToolResultEvent(_Event, kw_only=True):
    type: Literal["tool_result"] = "tool_result"
    tool: str
    status: EndState
    output: Data
    failure: Failure | None


class ReviewOpenedEvent(_Event, kw_only=True):
    type: Literal["review_opened"] = "review_opened"
    id: str
    review: OpenReview


class ReviewAnsweredEvent(_Event, kw_only=True):
    type: Literal["review_answered"] = "review_answered"
    id: str
    action: Literal["approve", "reject", "timeout"]
    by: str
    note: str
    edited: bool
    values: dict[str, Data]


class ReviewWithdrawnEvent(_Event, kw_only=True):
    """A review can no longer be answered, since its step or its run has ended."""

    type: Literal["review_withdrawn"] = "review_withdrawn"
    id: str


class MessageSentEvent(_Event, kw_only=True):
    """A person has sent a message. Its address is empty if it is for an agent that has not started."""

    type: Literal["message_sent"] = "message_sent"
    id: str
    to: str
    text: str
    by: str


class MessageDeliveredEvent(_Event, kw_only=True):
    type: Literal["message_delivered"] = "message_delivered"
    id: str
    text: str
    by: str
    turn: int


class MessageUndeliveredEvent(_Event, kw_only=True):
    """The message's recipient, or the run, has ended without it."""

    type: Literal["message_undelivered"] = "message_undelivered"
    id: str
    text: str
    by: str


class CompactedEvent(_Event, kw_only=True):
    """From this turn on, the conversation is sent in a shorter form. The token counts are estimates."""

    type: Literal["compacted"] = "compacted"
    turn: int
    tokens_before: int
    tokens_after: int


class WarningEvent(_Event, kw_only=True):
    type: Literal["warning"] = "warning"
    message: str


class RunEndedEvent(_Event, kw_only=True):
    """The run has completed, failed, reached a limit or been cancelled. After a `resume`, more events may follow."""

    type: Literal["run_ended"] = "run_ended"
    status: RunStatus
    output: Data
    error: str | None
    failure: Failure | None
    usage: UsageTotal


RunEvent: TypeAlias = (
    StepStartedEvent
    | StepEndedEvent
    | TextEvent
    | TextDiscardedEvent
    | DelegationEvent
    | DelegationEndedEvent
    | ToolCallEvent
    | ToolResultEvent
    | ReviewOpenedEvent
    | ReviewAnsweredEvent
    | ReviewWithdrawnEvent
    | MessageSentEvent
    | MessageDeliveredEvent
    | MessageUndeliveredEvent
    | CompactedEvent
    | WarningEvent
    | RunEndedEvent
)
