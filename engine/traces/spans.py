"""Reads a run's journal as spans. The same journal always gives the same spans, with the same ids."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.traces import conventions
from flowdeck.engine.traces.conventions import Description

_ENDINGS = ("completed", "failed", "limit", "cancelled")


@dataclass(frozen=True, slots=True)
class Span:
    id: int
    parent: int | None
    start: float
    end: float = 0.0
    description: Description = field(default_factory=Description)


def trace_id(view: RunView) -> int:
    return _hashed(f"{view.id} {view.created.at}", size=16)


class SpanReader:
    """Gives each span once, when it ends.

    A span that was sent cannot be changed. So a failure ends the run's span, and what `resume` does after it gets a
    second one, under the first.
    """

    def __init__(self, view: RunView, *, with_content: bool) -> None:
        self._view, self._with_content = view, with_content
        # By the address of their node.
        self._nodes: dict[str, Span] = {}
        self._pauses: dict[str, Span] = {}
        self._root = self._nodes[""] = self._new("run", view.created.at, None)

    def read(self, event: ev.Event) -> Iterator[Span]:
        """Call it once the view holds the event."""
        match event:
            case ev.RunnerStarted():
                self._go_on(event.at)
            case ev.NodeStarted():
                yield from self._end_node(event.address, event.at)
                self._start_node(self._view.nodes[event.address], event.at)
            case ev.NodeEnded():
                yield from self._end_node(event.address, event.at)
            case ev.EffectEnded(kind="model"):
                yield self._model_call(event)
            case ev.PauseOpened() if event.id not in self._pauses:
                self._start_pause(event, event.at)
            case ev.Answered() | ev.PauseWithdrawn():
                yield from self._end_pause(event.id, event.at)
            case ev.RunStopped() if event.status in _ENDINGS:
                self._go_on(event.at)
                for pause_id in list(self._pauses):
                    yield from self._end_pause(pause_id, event.at)
                for address in reversed(list(self._nodes)):
                    yield from self._end_node(address, event.at)

    def _go_on(self, at: float) -> None:
        """After an ending, starts new spans for all that it left unfinished."""
        if "" in self._nodes:
            return
        self._nodes[""] = self._new("run", at, self._root.id)
        for node in self._view.root.walk():
            if node.parent and node.state == "running":
                self._start_node(node, at)
        for pause in self._view.open_pauses:
            self._start_pause(pause, at)

    def _start_node(self, node: Node, at: float) -> None:
        self._nodes[node.address] = self._new(f"node {node.address}", at, self._span_around(node.parent))

    def _end_node(self, address: str, at: float) -> Iterator[Span]:
        if span := self._nodes.pop(address, None):
            if address:
                description = conventions.of_node(self._view.nodes[address], self._with_content)
            else:
                description = conventions.of_run(self._view, self._with_content)
            yield replace(span, end=at, description=description)

    def _start_pause(self, pause: ev.PauseOpened, at: float) -> None:
        self._pauses[pause.id] = self._new(f"pause {pause.id}", at, self._span_around(self._view.nodes[pause.address]))

    def _end_pause(self, pause_id: str, at: float) -> Iterator[Span]:
        if span := self._pauses.pop(pause_id, None):
            yield replace(span, end=at, description=conventions.of_pause(self._view.pauses[pause_id]))

    def _model_call(self, ended: ev.EffectEnded) -> Span:
        node = self._view.nodes[ended.address]
        call = node.attempts[-1]
        key = f"call {ended.address} {len(node.attempts)}"
        span = self._new(key, (call.started or ended).at, self._span_around(node))
        return replace(span, end=ended.at, description=conventions.of_model_call(node, call, self._with_content))

    def _span_around(self, node: Node | None) -> int:
        """Gives the id of the node's span, or of the nearest above it that has not ended."""
        spans = (self._nodes.get(above.address) for above in (node.lineage() if node else ()))
        return next(filter(None, spans), self._root).id

    def _new(self, key: str, start: float, parent: int | None) -> Span:
        return Span(_hashed(f"{self._view.id} {key} {start}", size=8), parent, start)


def _hashed(text: str, size: int) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=size).digest())
