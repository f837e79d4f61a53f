"""The steps that only wait for a person: `review`, `approve` and `ask`."""

from dataclasses import replace
from typing import Any

from pydantic import Field, model_validator

from flowdeck.engine.flow.base import (
    keys_of,
)
from flowdeck.engine.flow.gates import Gate
from flowdeck.engine.flow.inputs import Input
from flowdeck.engine.flow.steps.base import BaseStep
from flowdeck.engine.flow.steps.kind import Keys, Names, Reader, StepKind, Written
from flowdeck.engine.journal.labels import Label

__all__ = ["Approve", "Ask", "Review"]


class _PauseStep(BaseStep):
    """A pause as a step of its own. The options of its gate can be given directly."""

    gate: Gate = Field(default_factory=Gate)

    @model_validator(mode="before")
    @classmethod
    def _gather_gate(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "gate" in given:
            return given
        options = {key: value for key, value in given.items() if key in Gate.model_fields and key != "place"}
        return {key: value for key, value in given.items() if key not in options} | {"gate": options}


class Review(_PauseStep):
    kind = "review"


class Approve(_PauseStep):
    kind = "approve"


class Ask(_PauseStep):
    kind = "ask"

    fields: dict[str, Input] = Field(min_length=1)


_GATE = keys_of(Gate)


def _read_pause(reader: Reader, written: Written) -> _PauseStep:
    value, entries = written.value, written.beside
    if value.switch is False:
        reader.findings.error(value.at, f"`{written.key}: false` is not a step. Take it out, or give it a `when`.")
    # Waiting is all that such a step does, so these can only be meant for the wait.
    options = {key: entries.pop(key) for key in _GATE if key in entries}
    if not value.text:
        options |= reader.inside(written)
    elif value.switch is None:
        options["message"] = value
    if "fields" in options:
        entries["fields"] = options.pop("fields")
    step: _PauseStep = reader.build(written.kind.model, written.node, entries, gate=reader.build(Gate, value, options))
    return step


def _pause_names(step: _PauseStep, names: Names) -> None:
    names.gate(step.gate)
    if isinstance(step, Ask):
        for name, field in step.fields.items():
            names.read(field, "default")
            names.set(name, "fields")


_APPROVE: StepKind[_PauseStep] = StepKind(
    name="approve",
    model=Approve,
    help="Waits for a person to allow the rest.",
    keys=Keys(value={"type": ["string", "boolean", "null"]}, inside=_GATE, inside_of=Gate),
    read=_read_pause,
    names=_pause_names,
    about=lambda step: "",
    label=Label(announced="never", waits=True),
    needs=lambda step: "nothing",
)

KINDS = (
    _APPROVE,
    replace(
        _APPROVE,
        name="ask",
        model=Ask,
        help="Waits for a person to fill a form. Its fields become variables.",
        keys=Keys(inside=(*_GATE, "fields"), inside_of=Gate),
    ),
    replace(
        _APPROVE,
        name="review",
        model=Review,
        help="A person approves, edits or rejects the output: true, a message, or options.",
        keys=replace(_APPROVE.keys, is_also_option=True),
    ),
)
