"""Works out who may answer a pause."""

from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.flow.gates import Gate
from flowdeck.engine.journal import notes


def approvers_at(frame: Frame, gate: Gate | None = None) -> list[str]:
    """Gives the gate's own, or else those of the nearest step or flow around it. Empty: anyone."""
    own = gate.approvers if gate else None
    return _filled(frame, own or frame.run.approvers.at(frame.plan.key))


def approvers_to_repeat(frame: Frame) -> list[str]:
    """For a pause that can run a step or a call again, which must not get around its confirmation."""
    confirmations = [pause for pause in frame.node.pauses if pause.opened.name == "confirm"]
    allowed = frame.node.note(notes.ALLOWED)
    if allowed and (grant := frame.run.view.pauses.get(allowed.values.get("review", ""))):
        confirmations.append(grant)
    if confirmations and (confirming := confirmations[-1].opened.approvers):
        return confirming
    return _filled(frame, frame.run.approvers.at(frame.plan.key, to_repeat=True))


def _filled(frame: Frame, written: list[str]) -> list[str]:
    """A value that names nobody fails the step, since an empty list would let anyone answer."""
    names: list[str] = []
    for entry in written:
        value = frame.value(entry)
        if not (found := _names_in(value)):
            given = shorten(as_text(value), 60)
            raise frame.fail(f"in `approvers`, {entry} is {given!r}, and not a name or a list of names", "placeholder")
        names += found
    hidden: list[str] = frame.run.hide(list(dict.fromkeys(names)))
    return hidden


def _names_in(value: Data) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if any(type(item) not in (str, int) for item in items):
        return []
    return [" ".join(name.split()) for item in items for name in str(item).split(",") if name.strip()]
