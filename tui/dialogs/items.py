"""Finds which item of a loop an address lies in, without folding the whole run into a view."""

import threading
from collections import defaultdict

from flowdeck.engine.api.history import History
from flowdeck.engine.base.data import shorten
from flowdeck.engine.journal.events import NodeStarted
from flowdeck.tui.shared.text import item_of

_LONGEST = 48


class Items:
    """Reads each journal once, and from then on only what is new. It may be asked from any thread."""

    def __init__(self, history: History) -> None:
        self._history, self._lock = history, threading.Lock()
        self._positions: dict[str, int] = defaultdict(int)
        self._starts: dict[tuple[str, str], NodeStarted] = {}

    def around(self, run_id: str, address: str) -> str:
        """The number and value of the innermost item; empty outside a loop."""
        parts = address.split("/")
        numbered = ["/".join(parts[:end]) for end in range(len(parts), 0, -1) if parts[end - 1].isdecimal()]
        if numbered:
            self._catch_up(run_id)
        for place in numbered:
            if start := self._starts.get((run_id, place)):
                return f"#{place.rpartition('/')[2]} {shorten(item_of(start.detail or {}), _LONGEST)}"
        return ""

    def _catch_up(self, run_id: str) -> None:
        with self._lock:
            for position, event in self._history.journal(run_id, self._positions[run_id]):
                self._positions[run_id] = position
                if type(event) is NodeStarted and event.kind == "item":
                    self._starts[run_id, event.address] = event
