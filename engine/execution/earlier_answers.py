"""For a rerun: what people answered in the earlier runs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.events import Answered
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.view import RunView


@dataclass(eq=False)
class _Asked:
    address: str
    step: str
    items: list[Data]
    # None if nobody answered.
    answer: Answered | None
    is_spent: bool = False


class EarlierAnswers:
    """An answer follows an identical question to another address, and settles one question only."""

    def __init__(self, current: RunView, earlier: Iterable[RunView]) -> None:
        self._asked: dict[tuple[str, str], list[_Asked]] = defaultdict(list)
        self._taken: dict[tuple[str, str, str], _Asked] = {}
        for view in earlier:
            nearer = {key: list(each) for key, each in self._asked.items()}
            for node in view.nodes.values():
                for key, answer in _questions_at(node).items():
                    asked = _Asked(node.address, _step_of(node), items_around(node), answer)
                    # A nearer run that met the same question has the last word on it.
                    if not any((each.step, each.items) == (asked.step, asked.items) for each in nearer.get(key, ())):
                        self._asked[key].append(asked)
        self._answered = {
            (asked.step, name) for (name, _), each in self._asked.items() for asked in each if asked.answer
        }
        for node in current.nodes.values():
            for (name, fingerprint), answer in _questions_at(node).items():
                if answer and answer.carried_from:
                    self.take(node, name, fingerprint)

    def take(self, node: Node, name: str, fingerprint: str) -> Answered | None:
        """Gives what a person last said to exactly this question, and the same again if it is asked here again."""
        key = (node.address, name, fingerprint)
        if key not in self._taken:
            found = next(self._candidates(node, name, fingerprint), None)
            if found is None:
                return None
            # A confirmation covers only the effects that are reused, and each of those is used once.
            found.is_spent = name != "confirm"
            self._taken[key] = found
        return self._taken[key].answer

    def has_any(self, node: Node, name: str) -> bool:
        """Says whether this step's question was ever answered, whatever it showed."""
        return (_step_of(node), name) in self._answered

    def _candidates(self, node: Node, name: str, fingerprint: str) -> Iterator[_Asked]:
        unspent = [asked for asked in self._asked.get((name, fingerprint), ()) if not asked.is_spent]
        items, step = items_around(node), _step_of(node)
        of_item = [asked for asked in unspent if asked.items == items]
        yield from (asked for asked in of_item if asked.address == node.address)
        yield from (asked for asked in of_item if asked.step == step)
        yield from of_item
        # A form, a choice or an `approve` step need not show its item, so its answer stays with that item.
        if name == "confirm" or name.startswith("review"):
            yield from (asked for asked in unspent if asked.address == node.address)
            yield from unspent


def _questions_at(node: Node) -> dict[tuple[str, str], Answered | None]:
    found: dict[tuple[str, str], Answered | None] = {}
    if carried := node.note(notes.CARRIED):
        name = "approve" if node.kind == "approve" else "confirm"
        by, run = carried.values["by"], carried.values["run"]
        found[name, carried.values["fingerprint"]] = Answered(id="", action="approve", by=by, carried_from=run)
    for pause in node.pauses:
        answer = pause.answer if pause.answer and pause.answer.action != "timeout" else None
        found[pause.opened.name, pause.opened.fingerprint] = answer
    return found


def _step_of(node: Node) -> str:
    return next((above.plan.key for above in node.lineage() if above.plan), "")


def items_around(node: Node) -> list[Data]:
    """Lists the values of the loops' items that the node is part of."""
    details = (above.detail for above in node.lineage() if above.kind == "item" and above.detail)
    return [value for detail in details for name, value in detail.items() if name != "loop_index"]
