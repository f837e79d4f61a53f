"""The steps that act on the run itself: `set` and `stop`."""

from typing import Any, Literal

from flowdeck.engine.flow.steps import shapes
from flowdeck.engine.flow.steps.base import BaseStep
from flowdeck.engine.flow.steps.kind import Keys, Names, Reader, StepKind, Written
from flowdeck.engine.journal.labels import Label

__all__ = ["Set", "Stop"]


class Set(BaseStep):
    kind = "set"

    values: dict[str, Any]


class Stop(BaseStep):
    kind = "stop"

    status: Literal["completed", "failed", "cancelled"] = "completed"
    message: str = ""


def _read_set(reader: Reader, written: Written) -> Set:
    return reader.build(Set, written.node, written.beside | {"values": written.value})


def _set_names(step: Set, names: Names) -> None:
    for name, value in step.values.items():
        names.read(step, "values", value)
        names.set(name, "values")


def _read_stop(reader: Reader, written: Written) -> Stop:
    value, entries = written.value, written.beside
    if value.switch is False:
        reader.findings.error(value.at, "`stop: false` would still stop. Take the step out, or give it a `condition`.")
    if not value.text:
        entries |= reader.inside(written)
    elif value.switch is None:
        entries["status" if value.text in ("completed", "failed", "cancelled") else "message"] = value
    return reader.build(Stop, written.node, entries)


KINDS = (
    StepKind(
        name="set",
        model=Set,
        help="Sets variables.",
        keys=Keys(value={"type": "object"}),
        read=_read_set,
        names=_set_names,
        about=lambda step: "",
        label=Label(announced="end"),
        needs=lambda step: "nothing",
    ),
    StepKind(
        name="stop",
        model=Stop,
        help="Ends the run early.",
        keys=Keys(value=shapes.either(shapes.SCALAR, shapes.NULL), inside=("status", "message")),
        read=_read_stop,
        names=lambda step, names: names.read(step, "message"),
        about=lambda step: "",
        label=Label(announced="end"),
        needs=lambda step: "nothing",
    ),
)
