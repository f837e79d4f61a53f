"""`client.debugger`: pausing a run, stepping through it and editing its variables."""

from typing import TYPE_CHECKING, Literal

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal.events import BreakpointSet, DebuggerCommand, VariableEdited

if TYPE_CHECKING:
    from flowdeck.engine.api.client import Client


class Debugger:
    def __init__(self, client: "Client") -> None:
        self._client, self._store = client, client.store

    def send(self, run_id: str, action: Literal["pause", "continue", "step"]) -> None:
        self._store.send(run_id, DebuggerCommand(action=action, by=self._client.by))
        self._client.on_work(run_id)

    def set_breakpoint(self, run_id: str, plan_key: str, *, enabled: bool = True) -> None:
        self._store.send(run_id, BreakpointSet(plan=plan_key, enabled=enabled, by=self._client.by))

    def edit_variable(self, run_id: str, name: str, value: Data) -> None:
        """Sets a variable for the steps that have not started. Raises UsageError if the value holds a key."""
        from flowdeck.engine.runner.answers import without_keys

        value = without_keys(self._store, run_id, value)
        self._store.send(run_id, VariableEdited(name=name, value=value, by=self._client.by))
