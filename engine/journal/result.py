"""The object that `--json` prints and that `run()` returns."""

from typing import Any, Literal, TypeAlias

import msgspec

from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.base.fields import FormField
from flowdeck.engine.journal.events import EffectStarted, PauseKind, PauseOpened, RunStatus, Usage
from flowdeck.engine.journal.failures import Failure
from flowdeck.engine.journal.mailbox import Letter, MessageStatus
from flowdeck.engine.journal.setup import agent_models
from flowdeck.engine.journal.view import RunView

# What a list says of a run that this version cannot read.
UnreadableStatus: TypeAlias = Literal["newer", "damaged"]


class Readable(msgspec.Struct, kw_only=True):
    """Reads both as `result.output` and as `result["output"]`."""

    def __getitem__(self, key: str) -> Any:
        if key not in self.__struct_fields__:
            raise KeyError(key)
        return (
            self.to_dict()[key]
            if key in ("usage", "saved", "reused", "reviews", "messages", "review", "fields", "failure", "files")
            else getattr(self, key)
        )

    def __contains__(self, key: str) -> bool:
        return key in self.__struct_fields__

    def keys(self) -> tuple[str, ...]:
        return self.__struct_fields__

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def to_dict(self) -> dict[str, Any]:
        built: dict[str, Any] = msgspec.to_builtins(self)
        return built


class UsageTotal(Readable, kw_only=True, omit_defaults=True):
    # A default from a factory is never omitted, so only the last three fields are left out of JSON when they are 0.
    calls: int = msgspec.field(default_factory=int)
    # None where only outside agents were called, and they reported no tokens.
    input_tokens: int | None = msgspec.field(default_factory=int)
    output_tokens: int | None = msgspec.field(default_factory=int)
    cost: float | None = msgspec.field(default_factory=lambda: None)
    cached_tokens: int = 0
    cache_savings: float = 0
    # Calls whose tokens are unknown, and missing from the counts.
    uncounted_calls: int = 0

    @property
    def tokens(self) -> int:
        """Counts those that are known."""
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    @classmethod
    def of(cls, usage: Usage) -> "UsageTotal":
        is_unknown = usage.uncounted_calls and not usage.tokens
        return cls(
            calls=usage.calls,
            input_tokens=None if is_unknown else usage.input_tokens,
            output_tokens=None if is_unknown else usage.output_tokens,
            uncounted_calls=usage.uncounted_calls,
            cost=usage.cost,
            cached_tokens=usage.cached_tokens,
            cache_savings=round(usage.cache_savings, 10) or 0,
        )


class OpenReview(Readable, kw_only=True, omit_defaults=True):
    id: str
    run: str
    step: str
    address: str
    kind: PauseKind
    message: str
    content: Data
    on_reject: str
    fields: dict[str, FormField] | None = None
    choices: list[str] | None = None
    deadline: float | None = None
    # For the confirmation of a file change.
    diff: str | None = None
    # Who may answer. Empty: anyone.
    approvers: list[str] = []

    @classmethod
    def of(cls, run_id: str, pause: PauseOpened) -> "OpenReview":
        return cls(run=run_id, **{name: getattr(pause, name) for name in cls.__struct_fields__ if name != "run"})


class SentMessage(Readable, kw_only=True):
    id: str
    # The address of the agent that got it, or else whom it is for.
    to: str
    text: str
    by: str
    status: MessageStatus
    # The number of the model call that first read it.
    turn: int | None = None

    @classmethod
    def of(cls, letter: Letter) -> "SentMessage":
        sent, turn = letter.sent, letter.delivered.turn if letter.delivered else None
        return cls(id=sent.id, to=letter.recipient, text=sent.text, by=sent.by, status=letter.status, turn=turn)


class ReusedAction(Readable, kw_only=True):
    """A command or a tool call that a rerun did not carry out again."""

    address: str
    kind: str
    # The command, or the tool with its arguments, on one line.
    what: str

    @classmethod
    def of(cls, started: EffectStarted) -> "ReusedAction":
        request = started.request
        what = f"{request['tool']} {as_text(request['arguments'])}" if started.kind == "tool" else request
        return cls(address=started.address, kind=started.kind, what=shorten(what, 200))


class RunResult(Readable, kw_only=True):
    id: str | None = None
    status: RunStatus | UnreadableStatus = "failed"
    output: Data = None
    error: str | None = None
    variables: dict[str, Data] = {}
    usage: UsageTotal = msgspec.field(default_factory=UsageTotal)
    warnings: list[str] = []
    rehearsal: bool = False
    reviews: list[OpenReview] = []
    name: str = ""
    started_at: float | None = None
    updated_at: float | None = None
    rerun_of: str | None = None
    # The run that this one is a follow-up of.
    follows: str | None = None
    messages: list[SentMessage] = []
    # What the calls that a rerun reused had cost.
    saved: UsageTotal = msgspec.field(default_factory=UsageTotal)
    reused: list[ReusedAction] = []
    # `error` as data.
    failure: Failure | None = None
    # Those that its flow may call, and of these the ones that a fork chose for an agent or a team.
    models: list[str] = []
    agent_models: dict[str, str] = {}
    given_variables: dict[str, Data] = {}

    @classmethod
    def of(cls, view: RunView) -> "RunResult":
        status = view.status
        stopped = view.stopped if status != "running" else None
        return cls(
            id=view.id,
            status=status,
            output=stopped.output if stopped else None,
            error=stopped.error if stopped else None,
            failure=stopped.failure if stopped else None,
            variables={name: write.value for name, write in view.variables().items()},
            usage=UsageTotal.of(view.usage),
            warnings=list(view.warnings),
            rehearsal=view.rehearsal,
            reviews=[OpenReview.of(view.id, pause) for pause in view.open_pauses],
            name=view.created.name,
            started_at=view.created.at,
            updated_at=view.last_event_at,
            rerun_of=view.created.options.rerun_of or None,
            follows=view.created.options.follows or None,
            messages=list(map(SentMessage.of, view.mailbox)),
            saved=UsageTotal.of(view.root.saved),
            reused=list(map(ReusedAction.of, view.reused_actions())),
            models=view.created.models,
            agent_models=agent_models(view.created.options),
            given_variables=view.created.given_variables,
        )
