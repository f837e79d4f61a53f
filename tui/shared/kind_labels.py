"""Looks up how a kind of step is shown."""

from functools import cache

from flowdeck.engine.journal.events import Plan
from flowdeck.engine.journal.labels import Label

# The parts of a run that are no steps.
_PARTS = {
    "flow": Label(shows_kind=False, in_order=True, ends_with_body=True),
    "branch": Label(shows_kind=False, announced="never", in_order=True, ends_with_body=True),
    "item": Label(announced="end"),
    **dict.fromkeys(("step", "round", "attempt", "decision", "check"), Label(shows_kind=False)),
}
_PLAIN = Label()


def kind_label(flow_plan: Plan | None, kind: str) -> Label:
    if kind in _PARTS:
        return _PARTS[kind]
    labels = flow_plan.labels if flow_plan and flow_plan.labels else _current_labels()
    return labels.get(kind, _PLAIN)


@cache
def _current_labels() -> dict[str, Label]:
    """Serves the runs of release 0.1, whose plans carry no labels. The import costs a tenth of a second."""
    from flowdeck.engine.flow.kinds import KINDS

    return {name: kind.label for name, kind in KINDS.items()}
