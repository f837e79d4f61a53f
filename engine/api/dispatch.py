"""Chooses where a run's work is done: on this machine, or on Temporal's workers."""

from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

from flowdeck.engine.base.errors import CannotContinueError, UsageError
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.runner import background
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.reading import Listener

if TYPE_CHECKING:
    from flowdeck.engine.flow.flow import AgentFlow


class Dispatcher(Protocol):
    def check(self) -> None:
        """Raises UsageError unless a new run could be sent there."""

    def wake(self, run_id: str, stay_with: int | None) -> None:
        """Gets the run a runner that outlives this process, or raises CannotContinueError."""

    async def run_to_stop(self, run_id: str, flow: "AgentFlow | None", listener: Listener | None) -> RunView:
        """Returns once the run has ended or waits."""


def dispatcher_for(store: Store, temporal: str, *, is_eval: bool = False) -> Dispatcher:
    if is_eval:
        return _Eval(store)
    return _Temporal(store, temporal) if temporal else _Local(store)


class _Local:
    def __init__(self, store: Store) -> None:
        self._store = store

    def check(self) -> None:
        pass

    def wake(self, run_id: str, stay_with: int | None) -> None:
        background.wake(self._store, run_id, stay_with=stay_with)

    async def run_to_stop(self, run_id: str, flow: "AgentFlow | None", listener: Listener | None) -> RunView:
        await _preload("flowdeck.engine.runner.foreground")
        from flowdeck.engine.runner.foreground import run_in_foreground

        return await run_in_foreground(self._store, run_id, flow=flow, listener=listener)


class _Eval(_Local):
    async def run_to_stop(self, run_id: str, flow: "AgentFlow | None", listener: Listener | None) -> RunView:
        await _preload("flowdeck.engine.evals.matrix")
        from flowdeck.engine.evals.matrix import run_matrix
        from flowdeck.engine.runner.foreground import run_in_foreground

        return await run_in_foreground(self._store, run_id, flow=flow, listener=listener, work=run_matrix)


class _Temporal:
    def __init__(self, store: Store, address: str) -> None:
        self._store, self._address = store, address

    def check(self) -> None:
        from flowdeck.engine.cluster import client

        client.require(self._store, self._address)

    def wake(self, run_id: str, stay_with: int | None = None) -> None:
        with background.recording_failure(self._store, run_id):
            try:
                from flowdeck.engine.cluster import client

                client.submit(self._store, run_id, self._address)
            except UsageError as error:
                raise CannotContinueError(f"{error}\nWhen that is mended: flowdeck resume {run_id}") from error

    async def run_to_stop(self, run_id: str, flow: "AgentFlow | None", listener: Listener | None) -> RunView:
        await _preload("flowdeck.engine.cluster.following")
        from flowdeck.engine.cluster.following import follow

        return await follow(self._store, run_id, listener, submit=partial(self.wake, run_id))


async def _preload(module: str) -> None:
    """The first import of the interpreter takes long enough to stall the caller's event loop."""
    await in_thread(partial(import_module, module))
