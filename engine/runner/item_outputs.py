"""The outputs of an item's steps as columns, each as the reviews after it have left it."""

from typing import NamedTuple

from msgspec import UNSET

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal.items import SEQUENCES, add_columns, as_columns, refusal_at
from flowdeck.engine.journal.nodes import Node


class _Draft(NamedTuple):
    """The output that a review would be about, if it came next."""

    value: Data
    # The step whose column an edit goes into, and the steps whose columns show the draft.
    owner: Node
    shown_by: list[Node]


def outputs_of(item: Node) -> dict[str, Data]:
    outputs = _Outputs()
    outputs.add_steps(item, None)
    columns: dict[str, Data] = {}
    for values in outputs.by_step.values():
        for name, value in values.items():
            add_columns(columns, as_columns(value, name, f"{name}."))
    return columns


class _Outputs:
    """Each method takes the draft before its node, and gives the one after it."""

    def __init__(self) -> None:
        self.by_step: dict[Node, dict[str, Data]] = {}

    def add_steps(self, holder: Node, draft: _Draft | None) -> _Draft | None:
        for node in holder.children:
            draft = self._add(node, draft)
        return draft

    def _add(self, node: Node, draft: _Draft | None) -> _Draft | None:
        if node.kind == "review":
            return draft if node.state in ("pending", "skipped") else self._apply_review(node, draft)
        if node.kind in (*SEQUENCES, "parallel"):
            draft = self._add_branches(node, draft) if node.kind == "parallel" else self.add_steps(node, draft)
            is_reviewed = any(pause.opened.kind == "review" for pause in node.pauses)
            return self._apply_review(node, draft) if is_reviewed else draft
        if node.ended is None or node.state != "done" or node.kind in ("approve", "attempt"):
            return draft
        output = node.ended.output
        if node.kind in ("set", "ask") and node.ended.variables:
            self.by_step[node] = dict(node.ended.variables)
            is_passed_on = output is UNSET or (draft is not None and output == draft.value)
            return draft if is_passed_on else _Draft(output, node, [])
        if output is UNSET:
            return draft
        self.by_step[node] = {node.name: output}
        return _Draft(output, node, [node])

    def _add_branches(self, parallel: Node, draft: _Draft | None) -> _Draft:
        lasts = [self._add(branch, draft) for branch in parallel.children]
        shown_by = [step for last in lasts if last and last is not draft for step in last.shown_by]
        return _Draft(parallel.ended.output if parallel.ended else UNSET, parallel, shown_by)

    def _apply_review(self, node: Node, draft: _Draft | None) -> _Draft | None:
        if draft is None:
            return None
        passed = node.ended if node.state == "done" and not refusal_at(node) else None
        if passed and (passed.output is UNSET or passed.output == draft.value):
            return draft
        for step in draft.shown_by:
            self.by_step[step] = {}
        if passed is None:
            return None
        self.by_step.setdefault(draft.owner, {})[draft.owner.name] = passed.output
        return _Draft(passed.output, draft.owner, [draft.owner])
