"""The journal's vocabulary. These are stored as JSON, so a released name or meaning never changes."""

import time
from typing import Literal, TypeAlias

import msgspec
from msgspec import UNSET, UnsetType, field

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.fields import FormField
from flowdeck.engine.base.pins import Pin
from flowdeck.engine.journal.failures import Failure
from flowdeck.engine.journal.file_records import FileVersion, Permission, ProposedChange
from flowdeck.engine.journal.labels import Label
from flowdeck.engine.journal.messages import AttachedFile, Attachment
from flowdeck.engine.journal.payloads import (
    EndState as EndState,
    OnReject,
    OnTimeout,
)

RunStatus: TypeAlias = Literal[
    "completed", "failed", "waiting", "limit", "cancelled", "running", "paused", "interrupted"
]
EffectKind: TypeAlias = Literal["model", "tool", "function", "shell", "read", "write"]
PauseKind: TypeAlias = Literal["review", "confirm", "ask", "choose", "error", "in_flight"]
# "unknown": a kill cut the write off, and the file had changed again before anyone looked.
WriteState: TypeAlias = Literal["started", "made", "dropped", "unknown"]

FINAL_STATUSES = ("completed", "cancelled")
# The `fault` of a tool call that its timeout stopped.
TIMED_OUT = "timed_out"
# Among a function's `depends`: it started programs, and so depends on all that a command does.
PROGRAMS = "programs"
# In `Options.models`: each agent that no other entry names.
EVERY_AGENT = ""


def join_address(parent: str, name: str) -> str:
    return f"{parent}/{name}" if parent else name


class _Record(msgspec.Struct, kw_only=True, omit_defaults=True):
    pass


class Usage(msgspec.Struct, kw_only=True, omit_defaults=True, frozen=True):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    priced_cost: float = 0.0
    unpriced_calls: int = 0
    # The part of the input that was read from the provider's prompt cache.
    cached_tokens: int = 0
    # US dollars that the cache saved, less what writing to it cost. It is below zero until the cache is read.
    cache_savings: float = 0.0
    # Prompts to an outside agent that did not report its tokens.
    uncounted_calls: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> float | None:
        """None if the price of any call is unknown."""
        return None if self.unpriced_calls else round(self.priced_cost, 10)

    def by_budget(self) -> dict[str, float]:
        """What counts against each kind of budget."""
        return {"calls": self.calls, "tokens": self.tokens, "usd": self.priced_cost}

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            priced_cost=self.priced_cost + other.priced_cost,
            unpriced_calls=self.unpriced_calls + other.unpriced_calls,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cache_savings=self.cache_savings + other.cache_savings,
            uncounted_calls=self.uncounted_calls + other.uncounted_calls,
        )


class Plan(_Record, kw_only=True):
    """A step as written. `key` is its address without item, round and attempt numbers."""

    key: str
    name: str
    kind: str
    about: str = ""
    # Where `about` is cut short or tidied: a digest of the whole text.
    about_digest: str = ""
    children: list["Plan"] = []
    # For an agent or team step: its own id, and then those of its members at any depth.
    speakers: list[str] = []
    # On the flow's own plan: how each kind of step in it is shown.
    labels: dict[str, Label] | None = None


class Definition(_Record, kw_only=True):
    """What a new runner needs to build the flow again. No path: it exists only as a Python object."""

    path: str = ""
    files: dict[str, str] = {}
    variable: str = ""
    # The text of each prompt file.
    prompts: dict[str, str] = {}


class Talk(_Record, kw_only=True):
    """Makes a run one exchange with one of the flow's agents or teams: a follow-up, or the start of a chat."""

    text: str
    by: str
    # The step's key in the whole flow's plan, and the ids that lead from its team down to a member.
    step: str
    members: list[str] = []
    # The run and the address of the conversation that it goes on from. Both are empty at the start of a chat.
    run: str = ""
    address: str = ""
    # How many runs its chain has, with this one.
    number: int = 1


class Options(_Record, kw_only=True):
    # Replaces every model of the run.
    model: str = ""
    # A fork's models, by the name of an agent or a team. These win over `model`.
    models: dict[str, str] = {}
    default_model: str = ""
    # A case of NAME.test.yaml. With one, the run is a rehearsal.
    script: dict[str, Data] | None = None
    # Under `flowdeck test`, unscripted functions run, nothing is paced, and no gap is papered over.
    testing: bool = False
    skip_missing_tools: bool = False
    # Any warning fails the run.
    strict: bool = False
    # The files that go to its agent and team steps, as they were named. A rerun reads them again.
    attach: list[str] = []
    rerun_of: str = ""
    rerun_from: str = ""
    # The run that this one is a follow-up of.
    follows: str = ""
    talk: Talk | None = None
    # HOST:PORT of the Temporal server whose workers run it.
    temporal: str = ""
    # The eval that it is a row of, or the judge's run for. In an eval's own journal, its own id.
    eval_id: str = ""


class _Event(_Record, kw_only=True, tag=True, tag_field="event", gc=False):
    at: float = field(default_factory=time.time)


class RunCreated(_Event, kw_only=True):
    name: str
    plan: Plan
    definition: Definition
    folder: str
    input: Data = None
    # What the caller gave, for a rerun to give again.
    given_input: Data = None
    given_variables: dict[str, Data] = {}
    variables: dict[str, Data] = {}
    clock: dict[str, str] = {}
    budget: dict[str, float] = {}
    models: list[str] = []
    # The names, never the values, of the variables that hold its keys.
    key_names: list[str] = []
    # Those of them that only its notices need, so that it goes on without them.
    notice_keys: list[str] = []
    # Digests of its `.env` values and model addresses. None in a run of the first release.
    pins: dict[str, Pin] | None = None
    # For each `[key hidden: LABEL]` in its record: a salted hash of the text that the person wrote there.
    written_keys: dict[str, str] = {}
    warnings: list[str] = []
    # How many of those, from the first, are the flow check's, which read `file:line:column: warning: ...`.
    check_warnings: int | None = None
    options: Options = field(default_factory=Options)
    # A digest of Flowdeck's own prompt wording.
    wording: str = ""
    # What the files of `options.attach` held.
    attached: list[AttachedFile] = []
    # For lists, which load no large value: the given variables cut short, and a few digits for the flow's text.
    brief_variables: dict[str, str] = {}
    flow_version: str = ""


class RunnerStarted(_Event, kw_only=True):
    pid: int
    # Only when it differs from the run's: a Python flow has changed shape, or a newer Flowdeck labels it anew.
    plan: Plan | None = None


class RunStopped(_Event, kw_only=True):
    status: RunStatus
    # How many commands the runner had taken in. Any later one is work for the next runner.
    commands_seen: int
    output: Data = None
    error: str | None = None
    failure: Failure | None = None
    variables: dict[str, Data] | None = None


class NodeStarted(_Event, kw_only=True):
    address: str
    # The rest is for a node that the plan does not hold: an item, round, attempt, visit, delegation or tool call.
    kind: str = ""
    about: str = ""
    plan: str | None = None
    # An item's variables; a delegation's leader, member, team and task; a tool's name and arguments.
    detail: dict[str, Data] | None = None
    # How many variable edits were applied before it.
    edits: int = 0


class NodeEnded(_Event, kw_only=True):
    address: str
    state: EndState = "done"
    # Unset where the previous output passes through.
    output: Data | UnsetType = UNSET
    stored_as: list[str] = []
    variables: dict[str, Data] = {}
    error: str | None = None
    failure: Failure | None = None
    # The run went on despite this failure, so `resume` must not retry it.
    handled: bool = field(default=False, name="outlived")
    # It ended because the whole run did, and no `on_error` can catch that.
    ends_run: bool = False


class AttemptFailed(_Event, kw_only=True):
    """A step has failed and a person will decide what happens."""

    address: str
    error: str
    failure: Failure | None = None


class Retried(_Event, kw_only=True):
    """Resets the failures inside a node. All that finished there still stands."""

    address: str
    error: str
    wait: float = 0
    by_person: bool = False


class Noted(_Event, kw_only=True):
    """A fact about a node. The latest on each topic stands."""

    address: str
    # "condition", "when", "route", "until", "next", "manager", "stop", or a pause's name: why something was decided.
    # "carried": a confirmation that a rerun took over.
    # "size": how many items. "board": a team's tasks. "wait": why nothing moves, and until when.
    topic: str
    text: str = ""
    values: dict[str, Data] = {}


class Warned(_Event, kw_only=True):
    address: str
    text: str
    # A step's warnings on one topic are counted as one. With none, those that differ only in their values are.
    topic: str = ""


class EffectStarted(_Event, kw_only=True):
    address: str
    name: str
    kind: EffectKind
    fingerprint: str
    request: Data = None


class ProcessStarted(_Event, kw_only=True):
    """The process group of the node's command, so that a later runner can end it."""

    address: str
    pid: int
    host: str
    born: float


class Activity(_Record, kw_only=True):
    """What a model is doing while it gives no text."""

    kind: Literal["thinking", "calling"]
    # For a call: its tool, and the characters of its arguments so far.
    tool: str = ""
    size: int = 0


class Streamed(_Event, kw_only=True):
    """A batch of text, dropped from the store once the node's effect has ended."""

    address: str
    text: str = ""
    reasoning: str = ""
    activity: Activity | None = None


class FileChange(_Record, kw_only=True):
    """Digests of a file before and after an effect. An empty one stands for no file."""

    before: str = ""
    after: str = ""
    # When it was first made, which a rerun that reuses it keeps.
    at: float
    # "write": by a built-in write. "append": it only grew at its end, as a log does.
    how: Literal["write", "append", "other"] = "other"


class EffectEnded(_Event, kw_only=True):
    address: str
    name: str
    kind: EffectKind
    fingerprint: str
    result: Data = None
    error: str | None = None
    fault: str = ""
    usage: Usage | None = None
    # What a command wrote to its standard error.
    stderr: str = ""
    # For a function: digests of the variables that it read, and of its file.
    reads: dict[str, str] = {}
    source: str = ""
    # Digests of what else a rerun compares: "file:PATH", "code:PATH", "env", "captured", "programs", "address" and
    # "server". "made:PATH" marks a file that dated from the run itself. None in a record of the first release.
    depends: dict[str, str] | None = None
    changes: dict[str, FileChange] = {}
    # The images that a tool gave.
    attachments: tuple[Attachment, ...] = ()
    # In a rehearsal: which entry of the script it spent.
    script_entry: str = field(default="", name="cue")
    # In a rerun: the effect that this one was copied from, as RUN:ADDRESS.
    reused_from: str = ""
    # In an eval: how long it took, which stays the same wherever it is reused.
    seconds: float = 0


class FileWritten(_Event, kw_only=True):
    """A change of a file, which is recorded before it is made and again after. The latest of each `id` stands."""

    id: str
    address: str
    # The id of the agent.
    by: str
    # From the run's folder, with links followed.
    path: str
    # None stands for no file.
    before: FileVersion | None = None
    after: FileVersion | None = None
    state: WriteState = "started"
    # A rerun that reuses the write keeps this time.
    written_at: float
    # That of the tool call.
    fingerprint: str = ""
    new_folders: list[str] = []
    # The permissions of a file that it deleted.
    mode: int | None = None


class PauseOpened(_Event, kw_only=True):
    id: str
    address: str
    name: str
    step: str
    kind: PauseKind
    fingerprint: str
    message: str = ""
    content: Data = None
    # What was shown at the attempt before this one.
    earlier_content: Data = None
    fields: dict[str, FormField] | None = None
    choices: list[str] | None = None
    many: bool = False
    # What an edit or a tool's arguments must fit.
    schema: dict[str, Data] | None = None
    editable: bool = False
    on_reject: OnReject = "cancel"
    deadline: float | None = None
    on_timeout: OnTimeout = "cancel"
    # For the confirmation of a file change. An answer's `edit` is then the file's whole new text.
    diff: str | None = None
    file: ProposedChange | None = None
    # What an answer with `always` allows.
    permission: Permission | None = None
    # Who may answer. Empty: anyone.
    approvers: list[str] = []


class PauseWithdrawn(_Event, kw_only=True):
    id: str


class Held(_Event, kw_only=True):
    """The debugger stopped before this step, or before the next call that this node makes."""

    address: str
    before: Literal["step", "model call", "tool call"] = "step"


class Released(_Event, kw_only=True):
    """The debugger let the node's next call go ahead."""

    address: str


class MessageDelivered(_Event, kw_only=True):
    """A conversation took a person's message in, just before its model call number `turn`."""

    id: str
    address: str
    turn: int
    text: str
    by: str
    # A digest of the conversation up to here. A rerun gives the message again only after the same.
    after: str
    # The agent had given its answer, and the message set it to work again.
    reopens: bool = False
    # The run that this message was first given in.
    carried_from: str = ""


class Compacted(_Event, kw_only=True):
    """From its model call number `turn` on, a conversation is sent in a shorter form. The latest one stands."""

    address: str
    turn: int
    # A digest of the messages that it shortens, and those before them.
    after: str
    window: int
    # The provider had refused the request as too long.
    refused: bool = False
    # Places in the whole conversation, whose system prompt is 0. Before the first, all but what people said gives
    # way to `summary`; before the second, tool results give way to stubs; before the third, they are cut short.
    summarized_to: int = 0
    stubbed_to: int = 0
    cut_to: int = 0
    summary: str = ""
    cut_chars: int = 0
    # Estimates.
    tokens_before: int = 0
    tokens_after: int = 0


class Sent(_Event, kw_only=True):
    """What a runner has told the outside about the run. It may follow the run's stop, and changes nothing of that."""

    # The ids of reviews, and the keys of endings, whose notice has reached a receiver.
    announced: list[str] = []
    # The position in the store up to which the collector has the run's spans.
    traced_to: int = 0
    # What the run announces and which variables say where to, so that a later runner knows what is expected of it.
    occasions: list[str] = []
    variables: list[str] = []
    # After a stop: as in `RunStopped`, for the summary that is saved with it.
    commands_seen: int | None = None


class _Command(_Event, kw_only=True):
    """Written by any process, and taken in by the runner."""

    by: str = ""


class Answered(_Command, kw_only=True):
    id: str
    action: Literal["approve", "reject", "timeout"]
    edit: Data | UnsetType = UNSET
    values: dict[str, Data] = {}
    note: str = ""
    # The run that this answer was first given in.
    carried_from: str = ""
    # It gives the pause's `permission` for the rest of the run.
    always: bool = False
    # The runner gave this answer, since the answer to that review has `always`.
    allowed_in: str = ""
    # A rejection that leaves the item out, whatever the pause's `on_reject` says.
    drop: bool = False


class Move(_Record, kw_only=True):
    """Where the run's folder and its flow's file are from now on."""

    folder: str
    flow: str


class ResumeAsked(_Command, kw_only=True):
    budget: dict[str, float] = {}
    move: Move | None = None


class CancelAsked(_Command, kw_only=True):
    pass


class DebuggerCommand(_Command, kw_only=True, tag="Steered"):
    action: Literal["pause", "continue", "step"]


class BreakpointSet(_Command, kw_only=True):
    plan: str
    enabled: bool = True


class VariableEdited(_Command, kw_only=True):
    name: str
    value: Data = None


class MessageSent(_Command, kw_only=True):
    """A person's message, for the conversation at `address`, or else the next one that `to` fits."""

    id: str
    text: str
    to: str = ""
    address: str = ""
    # Drop the reply in flight.
    now: bool = False


Command: TypeAlias = (
    Answered | ResumeAsked | CancelAsked | DebuggerCommand | BreakpointSet | VariableEdited | MessageSent
)
Event: TypeAlias = (
    RunCreated
    | RunnerStarted
    | RunStopped
    | NodeStarted
    | NodeEnded
    | AttemptFailed
    | Retried
    | Noted
    | Warned
    | EffectStarted
    | ProcessStarted
    | Streamed
    | EffectEnded
    | FileWritten
    | PauseOpened
    | PauseWithdrawn
    | Held
    | Released
    | MessageDelivered
    | Compacted
    | Sent
    | Command
)

encode_event = msgspec.json.Encoder().encode
decode_event = msgspec.json.Decoder(Event).decode
