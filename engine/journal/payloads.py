"""Types for the words and maps that events carry. All are stored, so a released one never changes."""

from typing import Literal, TypeAlias, TypedDict

from flowdeck.engine.base.data import Data

EndState: TypeAlias = Literal["done", "failed", "skipped", "rejected", "cancelled", "limit"]
NodeState: TypeAlias = Literal["pending", "running"] | EndState
# "untaken" is a step that the run has passed by.
ShownState: TypeAlias = NodeState | Literal["waiting", "paused", "interrupted", "untaken"]

# The kinds of node that the plan does not hold. A step's kind is the name of its `StepKind`.
PartKind: TypeAlias = Literal["item", "round", "attempt", "delegation", "tool", "decision", "check"]

# "retry" sends the work back, "again" asks for another round, and "refuse" tells the model no.
OnReject: TypeAlias = Literal["retry", "again", "skip", "skip_rest", "refuse", "cancel", "abort"]
OnTimeout: TypeAlias = Literal["cancel", "skip", "approve"]


class DelegationDetail(TypedDict):
    team: str
    leader: str
    member: str
    task: str


class ToolDetail(TypedDict):
    tool: str
    # The model's own text, where that was not usable.
    arguments: dict[str, Data] | str


class FunctionResult(TypedDict, total=False):
    """The result of a `function` effect. With no `output`, the previous one passes on."""

    output: Data
    variables: dict[str, Data]
    stop: bool
