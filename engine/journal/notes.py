"""The topics of `Noted` events, each with the type of its values. Names and keys are stored, so they never change."""

from typing import Generic, NotRequired, Protocol, TypedDict, TypeVar

from flowdeck.engine.base.data import Data

V = TypeVar("V")
V_co = TypeVar("V_co", covariant=True)


class Topic(str, Generic[V]):
    """A topic's name, which tells a type checker what its values are."""


class Note(Protocol[V_co]):
    """A `Noted` event whose topic is known."""

    @property
    def at(self) -> float: ...

    @property
    def text(self) -> str: ...

    @property
    def values(self) -> V_co: ...


class Nothing(TypedDict):
    pass


class Decision(TypedDict, total=False):
    """How a condition or a route came out."""

    holds: bool
    # The values that a condition compared, by placeholder.
    operands: dict[str, Data]
    # The names of the branches that were chosen.
    taken: list[str]


class RepeatEnd(TypedDict):
    rounds: int
    capped: bool


class Size(TypedDict, total=False):
    # A loop's items, and how many of them run at once.
    total: int
    width: int
    # A repeat's cap on rounds.
    most: int


class Next(TypedDict):
    targets: NotRequired[list[str]]


class Verdict(TypedDict):
    approved: bool


class Verified(TypedDict):
    """How one attempt at a step's checks came out."""

    passed: bool
    # How often the step had been retried by then.
    generation: int
    # It passed, but a person's message had come meanwhile, so the agent went on.
    reopened: NotRequired[bool]


class Found(TypedDict):
    """What a check found in an earlier run: one line for the tree, and what the model was told."""

    summary: str
    text: str


class Stopped(TypedDict):
    status: str


class Carried(TypedDict):
    """An earlier run's yes to the question with this fingerprint."""

    fingerprint: str
    by: str
    run: str


class CutOff(TypedDict):
    """The effect that an earlier run left unfinished, and that a rerun has asked about."""

    fingerprint: str


class PutBack(TypedDict):
    """The files that a rerun gave the content that they had at this point of the earlier run."""

    files: list[str]


class Allowed(TypedDict):
    """Why a call needed no confirmation: an `allow` rule, or the review that was approved with `--always`."""

    tool: str
    command: NotRequired[str]
    rule: NotRequired[str]
    review: NotRequired[str]
    # Who answered that review, where it named its approvers.
    approver: NotRequired[str]
    # In a rerun that reuses the call's result: the run in which it was allowed.
    run: NotRequired[str]


class Seen(TypedDict):
    """A file as the agent knows it after this call. An empty digest stands for no file."""

    path: str
    digest: str


class Session(TypedDict):
    """An outside agent's own record of a conversation."""

    id: str
    # How many of the conversation's messages it holds, and a digest of those.
    count: int
    digest: str
    # US dollars, as it last reported them for the whole session.
    cost: float
    # A prompt has been sent whose usage is not on record.
    is_busy: bool


class Requested(TypedDict):
    """What an outside agent asked permission for."""

    # "asked": it has no answer yet. "told": a new prompt gave it the answer, and it may now ask again.
    # "allowed": it got its yes, and may have acted.
    stage: str
    # A digest of the command or the diff.
    key: str
    message: str
    diff: str | None
    # A `Permission`, and once it is allowed a `ProposedChange` for each file, as plain data.
    permission: Data
    files: NotRequired[list[Data]]


class BoardTask(TypedDict):
    id: str
    title: str
    assignee: str
    status: str
    depends_on: list[str]


class Board(TypedDict):
    tasks: list[BoardTask]
    version: list[int]


class Wait(TypedDict):
    until: float
    # What it waits for, such as "retry 1 of 3".
    reason: NotRequired[str]


class ListedTool(TypedDict):
    name: str
    description: str
    parameters: dict[str, Data]
    read_only: bool
    # What the server says of all its tools. Only the first has it.
    instructions: NotRequired[str]


CONDITION = Topic[Decision]("condition")
ROUTE = Topic[Decision]("route")
# A task's edge.
WHEN = Topic[Decision]("when")
# One name serves a round, for its test, and the repeat itself, for how it ended.
UNTIL = Topic[Decision]("until")
REPEAT_END = Topic[RepeatEnd]("until")
NEXT = Topic[Next]("next")
MANAGER = Topic[Verdict]("manager")
VERIFY = Topic[Verified]("verify")
FOUND_BEFORE = Topic[Found]("found_before")
STOP = Topic[Stopped]("stop")
CARRIED = Topic[Carried]("carried")
ALLOWED = Topic[Allowed]("allowed")
NOT_ASKED = Topic[Nothing]("not-asked")

SIZE = Topic[Size]("size")
# A loop's text was read by the rules that came after release 0.1.
LIST = Topic[Nothing]("list")
BOARD = Topic[Board]("board")
WAIT = Topic[Wait]("wait")
SESSION = Topic[Session]("session")
REQUESTED = Topic[Requested]("requested")
SEEN = Topic[Seen]("seen")
CUT_OFF = Topic[CutOff]("cut_off")
PUT_BACK = Topic[PutBack]("put_back")
# On the run itself: its `Pins`, as plain data, once they have changed.
PINS = Topic[dict[str, Data]]("environment")
# On the run itself: what each MCP server offered, by a digest of its name and command.
SERVERS = Topic[dict[str, list[ListedTool]]]("servers")

# These hold a node's state. Every other topic says why something was decided.
NOT_REASONS = frozenset((SIZE, LIST, BOARD, WAIT, SESSION, REQUESTED, SEEN, CUT_OFF, PUT_BACK, PINS, SERVERS))


def gate_topic(pause_name: str) -> Topic[Decision]:
    """Returns the topic of a gate's `when`, which goes by the name of its pause."""
    return Topic(pause_name)
