"""Variables, and all else that passes from one step to the next."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from flowdeck.engine.base.data import Data
from flowdeck.engine.execution.planner import Unknown, on_unknown_read
from flowdeck.engine.journal.messages import History

if TYPE_CHECKING:
    from flowdeck.engine.execution.frame import Frame

# Asks a confirmation that a rerun carried over, now that something new is about to happen under it.
Guard = Callable[["Frame"], Awaitable[None]]
PREVIOUS = "previous_output"
_NONE: dict[str, Data] = {}
_NO_NAMES: frozenset[str] = frozenset()


class Scope(Mapping[str, Data]):
    """A layer over its parent. A branch writes to its own layer, which is merged only if the branch succeeds.

    As a mapping it is what placeholders see: the variables, `input`, `previous_output` and the clock. Work that
    depends on the input or the previous output reads it that way too, so that a plan learns of it.
    """

    __slots__ = (
        "changed_at",
        "defaults",
        "edits_seen",
        "fresh",
        "guards",
        "has_output",
        "histories",
        "input",
        "item_lists",
        "left_over",
        "local",
        "parent",
        "previous",
        "previous_names",
        "unknowns",
        "written",
    )

    def __init__(self, parent: "Scope | None" = None, local: dict[str, Data] = _NONE) -> None:
        self.parent = parent
        # Seen here and below, and never merged: a loop's item, or the clock.
        self.local = local
        self.written: dict[str, Data] = {}
        # Names in this layer that hold no more than the default of a flow that was included earlier.
        self.defaults: frozenset[str] = _NO_NAMES
        # What a loop's earlier items gave its steps' `output_variable`, until the step has had its turn in this one.
        self.left_over: Mapping[str, Data] = parent.left_over if parent is not None else _NONE
        # Whether a step in this layer gave an output of its own, and did not just pass the previous one on.
        self.has_output = False
        self.input: Data = parent.input if parent is not None else None
        self.previous: Data = parent.previous if parent is not None else None
        # The variables that also hold the previous output.
        self.previous_names: Sequence[str] = parent.previous_names if parent is not None else ()
        # The input or outputs that the loops around here take their items from. No prompt gets these unasked.
        self.item_lists: Sequence[Data] = parent.item_lists if parent is not None else ()
        # By the id of each agent that keeps its history. Replaced, never changed.
        self.histories: Mapping[str, History] = parent.histories if parent is not None else _NONE
        self.edits_seen: int = parent.edits_seen if parent is not None else 0
        # When the newest result, answer or edit that led to this point was recorded.
        self.changed_at: float = parent.changed_at if parent is not None else 0.0
        # In a rerun: nothing is reused from here on.
        self.fresh: bool = parent.fresh if parent is not None else False
        # In a rerun: the `approve` steps before this point that were carried over.
        self.guards: tuple[Guard, ...] = parent.guards if parent is not None else ()
        # In a plan: the variables that hold a stand-in. Replaced, never changed.
        self.unknowns: Mapping[str, Unknown] = parent.unknowns if parent is not None else _NONE

    def write(self, values: Mapping[str, Data], defaults: frozenset[str] = _NO_NAMES) -> None:
        self.written.update(values)
        if self.defaults or defaults:
            self.defaults = self.defaults.difference(values) | defaults

    def is_default(self, name: str) -> bool:
        if name in self.written or name in self.local or self.parent is None:
            return name in self.defaults
        return self.parent.is_default(name)

    def merge(self, branch: "Scope") -> None:
        self.write(branch.written, branch.defaults)
        if branch.histories is not self.histories:
            self.histories = {**self.histories, **branch.histories}
        if branch.guards is not self.guards:
            self.guards = tuple(dict.fromkeys(self.guards + branch.guards))
        if branch.unknowns is not self.unknowns:
            replaced = {*branch.written, PREVIOUS} if branch.has_output else branch.written
            kept = {name: unknown for name, unknown in self.unknowns.items() if name not in replaced}
            self.unknowns = {**kept, **branch.unknowns}
        self.edits_seen = max(self.edits_seen, branch.edits_seen)
        self.fresh |= branch.fresh
        self.depend_on(branch.changed_at)

    def depend_on(self, recorded_at: float) -> None:
        if recorded_at > self.changed_at:
            self.changed_at = recorded_at

    def note_read(self, name: str) -> None:
        if name in self.unknowns:
            on_unknown_read.get()(self.unknowns[name])

    def __getitem__(self, name: str) -> Data:
        if self.unknowns:
            self.note_read(name)
        if name == PREVIOUS:
            return self.previous
        if name == "input":
            return self.input
        scope: Scope | None = self
        while scope is not None:
            if name in scope.written:
                return scope.written[name]
            if name in scope.local:
                return scope.local[name]
            scope = scope.parent
        return self.left_over[name]

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(("input", PREVIOUS, *self._names(), *self.left_over)))

    def _names(self) -> tuple[str, ...]:
        return (*(self.parent._names() if self.parent is not None else ()), *self.local, *self.written)

    def __len__(self) -> int:
        return sum(1 for _ in self)
