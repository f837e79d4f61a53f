"""What a list shows of a run. It holds no outputs, so it is small whatever the run has made."""

from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Literal, get_args, get_origin

import msgspec

from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.journal.events import Event, RunStatus
from flowdeck.engine.journal.failures import Failure
from flowdeck.engine.journal.result import RunResult, UnreadableStatus, UsageTotal
from flowdeck.engine.journal.setup import agent_models, brief_values
from flowdeck.engine.journal.view import RunView

_INPUT_LENGTH, _MESSAGE_LENGTH = 200, 1000
_MOST_WARNINGS = 20
# About the most characters of output and variables that are saved beside a summary.
_SMALL_VALUES = 1000


class RunSummary(msgspec.Struct, kw_only=True, omit_defaults=True, frozen=True):
    id: str
    status: RunStatus | UnreadableStatus
    name: str = ""
    # The flow's file.
    path: str = ""
    # These four are cut short.
    input: str = ""
    error: str | None = None
    failure: Failure | None = None
    warnings: list[str] = []
    warning_count: int = 0
    # The step of its oldest open review or, while it runs, the step that it is at, as "draft 2/5".
    step: str = ""
    open_reviews: int = 0
    usage: UsageTotal = msgspec.field(default_factory=UsageTotal)
    saved: UsageTotal = msgspec.field(default_factory=UsageTotal)
    rehearsal: bool = False
    started_at: float | None = None
    updated_at: float | None = None
    rerun_of: str | None = None
    # The run that this one is a follow-up of, and how many runs its chain has up to here.
    follows: str | None = None
    exchanges: int = 1
    # What tells it from other runs of its flow; see `setup`.
    models: list[str] = []
    agent_models: dict[str, str] = {}
    given_variables: dict[str, str] = {}
    flow_version: str = ""
    is_eval: bool = False

    @classmethod
    def of(cls, view: RunView) -> "RunSummary":
        status, steps, pauses = view.status, view.root.children, view.open_pauses
        error = view.stopped.error if view.stopped and status != "running" else None
        failure = view.failure
        running = (f"{step.name} {n}/{len(steps)}" for n, step in enumerate(steps, 1) if step.state == "running")
        running_step = next(running, "") if status == "running" else ""
        return cls(
            id=view.id,
            status=status,
            name=view.created.name,
            path=view.created.definition.path,
            input=shorten(as_text(view.created.input), _INPUT_LENGTH),
            error=error and _cut(error),
            failure=failure and msgspec.structs.replace(failure, reason=_cut(failure.reason)),
            warnings=list(map(_cut, islice(view.warnings, _MOST_WARNINGS))),
            warning_count=len(view.warnings),
            step=pauses[0].step if pauses else running_step,
            open_reviews=len(pauses),
            usage=UsageTotal.of(view.usage),
            saved=UsageTotal.of(view.root.saved),
            rehearsal=view.rehearsal,
            started_at=view.created.at,
            updated_at=view.last_event_at,
            rerun_of=view.created.options.rerun_of or None,
            follows=view.created.options.follows or None,
            exchanges=talk.number if (talk := view.created.options.talk) else 1,
            models=view.created.models,
            agent_models=agent_models(view.created.options),
            given_variables=view.created.brief_variables or brief_values(view.created.given_variables),
            flow_version=view.created.flow_version,
            is_eval=view.created.options.eval_id == view.id,
        )


class SavedSummary(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What the store keeps beside a stopped run, so that listing it reads no events."""

    vocabulary: int
    summary: RunSummary
    # For a completed run: its result, but for the output and the variables, which are in its first and last events.
    result: RunResult | None = None
    # They are small, so the result has them too.
    has_values: bool = False


_decode = msgspec.json.Decoder(SavedSummary).decode


def encode_summary(view: RunView, *, is_brief: bool = False) -> bytes:
    """A view that `is_brief` has placeholders for its large values."""
    saved = SavedSummary(vocabulary=vocabulary_size(), summary=RunSummary.of(view))
    if saved.summary.status == "completed" and not view.mailbox and saved.summary.warnings == list(view.warnings):
        result = RunResult.of(view)
        saved.has_values = not is_brief and _is_small([result.output, result.variables, result.given_variables])
        without_values = msgspec.structs.replace(result, output=None, variables={}, given_variables={})
        saved.result = result if saved.has_values else without_values
    return msgspec.json.encode(saved)


def _is_small(value: Data) -> bool:
    """Looks at no more of a large value than it takes to tell."""
    room, pending = _SMALL_VALUES, [value]
    while pending:
        part = pending.pop()
        room -= 2 + len(part if isinstance(part, str | list | dict) else str(part))
        if room < 0:
            return False
        if isinstance(part, list | dict):
            pending += [*part, *part.values()] if isinstance(part, dict) else part
    return True


def decode_summary(data: bytes | None) -> SavedSummary | None:
    """Gives None where the journal must be read instead: the summary is damaged, or a newer version saved it."""
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        if data and (saved := _decode(data)).vocabulary <= vocabulary_size():
            return saved
    return None


@cache
def vocabulary_size() -> int:
    """Counts the kinds of event and their enum values. None is ever removed, so a larger count is a newer version."""
    size, seen, pending = 0, set(), list(get_args(Event))
    while pending:
        kind = pending.pop()
        if get_origin(kind) is Literal:
            size += len(get_args(kind))
        elif not (isinstance(kind, type) and issubclass(kind, msgspec.Struct)):
            pending += get_args(kind)
        elif kind not in seen:
            seen.add(kind)
            size += 1
            pending += [field for base in kind.__mro__ for field in getattr(base, "__annotations__", {}).values()]
    return size


def _cut(message: str) -> str:
    return message if len(message) <= _MESSAGE_LENGTH else message[: _MESSAGE_LENGTH - 1] + "…"
