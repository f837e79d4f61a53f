"""Every value that a run's variables have had, and who gave it."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from operator import attrgetter
from typing import NamedTuple

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.nodes import Node


class Write(NamedTuple):
    value: Data
    # "input", a step's address, or "edited by NAME".
    writer: str
    at: float


class VariableHistory:
    def __init__(self) -> None:
        self._writes: dict[str, list[Write]] = defaultdict(list)

    def record(self, values: Mapping[str, Data], writer: str, at: float) -> None:
        for name, value in values.items():
            self._writes[name].append(Write(value, writer, at))

    def latest(self) -> dict[str, Write]:
        return {name: writes[-1] for name, writes in self._writes.items()}

    def as_left_by(self, node: Node) -> dict[str, Write]:
        """A branch does not see what the branches beside it write."""
        until = node.ended.at if node.ended else math.inf
        forks = [
            (f"{own.parent.address}/", f"{own.address}/") for own in node.lineage() if own.parent and _forks(own.parent)
        ]
        found = {}
        for name, writes in self._writes.items():
            for index in reversed(range(bisect_right(writes, until, key=attrgetter("at")))):
                writer = writes[index].writer
                if not any(writer.startswith(fork) and not f"{writer}/".startswith(own) for fork, own in forks):
                    found[name] = writes[index]
                    break
        return found


def _forks(node: Node) -> bool:
    size = node.note(notes.SIZE)
    return node.kind == "parallel" or (size is not None and size.values.get("width", 1) > 1)
