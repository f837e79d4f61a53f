"""The results that an eval's runs take from each other, and from earlier evals of the same flow."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeAlias
from weakref import WeakValueDictionary

from msgspec.structs import replace

from flowdeck.engine.agents.retries import DROPPED
from flowdeck.engine.base.data import digest
from flowdeck.engine.evals.reading import runs_of
from flowdeck.engine.execution.effects import Effect
from flowdeck.engine.journal.events import EffectEnded, Usage, join_address
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.summary import RunSummary
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.store.base import RunGoneError, Store
from flowdeck.engine.store.eval_listing import list_evals
from flowdeck.engine.store.unpacking import UnreadableRunError

# How many earlier evals of a flow are looked at.
MOST_EARLIER = 20

# A result, and the run and effect that it is from.
Shared: TypeAlias = tuple[EffectEnded, str]


class Pool:
    def __init__(self, load: Callable[[str], RunView]) -> None:
        self._load = load
        self._results: dict[str, dict[str, Shared]] = defaultdict(dict)
        # For each key, the stored runs that hold it, newest first.
        self._holders: dict[str, deque[str]] = defaultdict(deque)
        self._opened: set[str] = set()
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    def add_eval(self, view: RunView) -> None:
        for tried in reversed(list(runs_of(view))):
            if tried.started and tried.ended:
                for key in tried.ended.result.get("shares", ()):
                    self._holders[key].append(tried.started.request)
            elif tried.started:
                # A kill left no list of what it holds.
                self._open(tried.started.request)

    def add_node(self, view: RunView, node: Node) -> None:
        for key, ended in _shareable(view, node):
            variant = digest([ended.address, ended.name, ended.reads, ended.depends, ended.changes])
            self._results[key].setdefault(variant, (ended, f"{view.id}:{join_address(ended.address, ended.name)}"))

    def lock(self, key: str, address: str) -> asyncio.Lock:
        return self._locks.setdefault((key, address), asyncio.Lock())

    def find(self, key: str, fits: Callable[[Shared], bool]) -> Shared | None:
        """Opens stored runs only until one has a result that fits."""
        while not (found := next(filter(fits, self._results[key].values()), None)) and self._holders[key]:
            self._open(self._holders[key].popleft())
        return found

    def _open(self, run_id: str) -> None:
        if run_id not in self._opened:
            self._opened.add(run_id)
            with suppress(RunGoneError, UnreadableRunError):
                view = self._load(run_id)
                for node in view.nodes.values():
                    self.add_node(view, node)


def key_of(view: RunView, address: str, effect: Effect | EffectEnded) -> str | None:
    """Gives what the same effect is known by in other runs, or None if it is never shared.

    A model's reply depends on its request alone, so any row may take it. What else acts is shared within one row, whose
    runs have the same `uuid`. A write, and the turn of an outside agent, always run.
    """
    if effect.kind == "model":
        server = (effect.depends or {}).get("address")
        return digest([effect.fingerprint, effect.source, server]) if server else None
    if effect.kind in ("read", "write"):
        return None
    return digest([effect.fingerprint, effect.source, view.created.clock["uuid"], address])


def keys_in(view: RunView) -> list[str]:
    return sorted({key for node in view.nodes.values() for key, _ in _shareable(view, node)})


def earlier_evals(store: Store, path: str, name: str) -> Iterator[RunSummary]:
    """Yields the evals of one flow, newest first. A flow with no file goes by its name."""
    for summary in list_evals(store):
        if summary.path == path and (path or summary.name == name) and summary.status not in ("newer", "damaged"):
            yield summary


def _shareable(view: RunView, node: Node) -> Iterator[tuple[str, EffectEnded]]:
    """Each comes with what its retries and repairs took, so that to reuse it is counted as to run it would be."""
    ends = [tried.ended for tried in node.attempts if tried.ended and tried.ended.fault != DROPPED]
    for ended in ends:
        if ended.error is None and (key := key_of(view, node.address, ended)):
            tries = [each for each in ends if each is ended or (each.name == ended.name and each.error is not None)]
            usage = sum((each.usage for each in tries if each.usage), Usage()) if ended.usage else None
            yield key, replace(ended, usage=usage, seconds=sum(each.seconds for each in tries))
