"""Batches of loop items, as they pass through the store from a run's runner to other workers.

While a batch is on offer, only the holder of its lease writes under its items. Once it is withdrawn, only the runner.
"""

from typing import Any

import msgspec

from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.scope import Scope
from flowdeck.engine.journal.messages import History
from flowdeck.engine.store.postgres_lease import LeaseLostError, PostgresLease


class Setting(msgspec.Struct, kw_only=True):
    """What a loop's items start from: its frame, as data."""

    address: str
    plan: str
    feedback: tuple[tuple[Data, str], ...]
    cache: bool
    first: bool
    variables: dict[str, Data]
    defaults: list[str]
    left_over: dict[str, Data]
    previous_names: list[str]
    item_lists: list[Data] = []
    histories: dict[str, History]
    edits_seen: int
    changed_at: float = 0.0

    @classmethod
    def of(cls, frame: Frame) -> "Setting":
        scope = Scope(frame.scope)
        scope.left_over = {}
        return cls(
            address=frame.address,
            plan=frame.plan.key,
            feedback=frame.feedback,
            cache=frame.cache,
            first=frame.first,
            variables=dict(scope),
            defaults=list(filter(scope.is_default, scope)),
            left_over=dict(frame.scope.left_over),
            previous_names=list(frame.scope.previous_names),
            item_lists=list(frame.scope.item_lists),
            histories=dict(frame.scope.histories),
            edits_seen=frame.scope.edits_seen,
            changed_at=frame.scope.changed_at,
        )

    def scope(self) -> Scope:
        scope = Scope(None, self.variables)
        scope.input, scope.previous = self.variables["input"], self.variables["previous_output"]
        scope.previous_names, scope.histories, scope.edits_seen = self.previous_names, self.histories, self.edits_seen
        scope.defaults, scope.left_over = frozenset(self.defaults), self.left_over
        scope.changed_at = self.changed_at
        scope.item_lists = self.item_lists
        return scope


class Batch(msgspec.Struct, kw_only=True):
    # The digest that its setting is stored under.
    setting: str
    first: int
    items: list[Data]


class Offers:
    """The runner's side. Each change raises LeaseLostError if it is no longer the runner."""

    def __init__(self, lease: PostgresLease) -> None:
        self._lease = lease

    def standing(self) -> set[str]:
        query = "SELECT part FROM flowdeck.leases WHERE run = %s AND part <> ''"
        return {part for (part,) in self._lease.session.rows(query, self._lease.run)}

    def share(self, setting: Setting) -> str:
        name = digest(setting)
        insert = "INSERT INTO flowdeck.settings SELECT run, %s, %s FROM runner ON CONFLICT DO NOTHING RETURNING null"
        self._as_runner(insert, name, msgspec.json.encode(setting))
        return name

    def offer(self, part: str, batch: Batch) -> None:
        insert = """INSERT INTO flowdeck.leases (run, part, batch) SELECT run, %s, %s FROM runner
                    ON CONFLICT DO NOTHING RETURNING null"""
        self._as_runner(insert, part, msgspec.json.encode(batch))

    def wind_down(self, parts: list[str]) -> None:
        """Asks their workers to start no more items."""
        update = """UPDATE flowdeck.leases SET winding_down = true FROM runner
                    WHERE leases.run = runner.run AND part = ANY(%s) RETURNING null"""
        self._as_runner(update, parts)

    def withdraw(self, part: str) -> str | None:
        """After this its worker cannot write. Gives that worker's reason, if it refused the batch."""
        delete = (
            "DELETE FROM flowdeck.leases USING runner WHERE leases.run = runner.run AND part = %s RETURNING refusal"
        )
        refusal: str | None = self._as_runner(delete, part)
        return refusal

    def _as_runner(self, change: str, *parameters: object) -> Any:
        query = f"""
            WITH runner AS (SELECT run FROM flowdeck.leases WHERE run = %s AND part = '' AND holder = %s FOR SHARE),
            change AS ({change}) SELECT (SELECT * FROM change LIMIT 1) FROM runner"""
        if not (rows := self._lease.session.rows(query, self._lease.run, self._lease.holder, *parameters)):
            raise LeaseLostError
        return rows[0][0]


class Taken:
    """The side of the worker that holds a batch. Each call raises LeaseLostError if it no longer does."""

    def __init__(self, lease: PostgresLease) -> None:
        self._lease = lease

    def batch(self) -> Batch:
        (data,) = self._held("SELECT batch FROM flowdeck.leases WHERE {}")
        return msgspec.json.decode(data, type=Batch)

    def setting(self, name: str) -> Setting:
        query = "SELECT data FROM flowdeck.settings JOIN flowdeck.leases USING (run) WHERE digest = %s AND {}"
        return msgspec.json.decode(self._held(query, name)[0], type=Setting)

    def news(self) -> tuple[bool, int]:
        """Whether to wind down, and how many commands the run has had."""
        query = "SELECT winding_down, commands FROM flowdeck.leases JOIN flowdeck.runs ON number = run WHERE {}"
        winding_down, commands = self._held(query)
        return winding_down, commands

    def refuse(self, reason: str) -> None:
        self._held("UPDATE flowdeck.leases SET refusal = %s WHERE {} RETURNING true", reason.replace("\0", ""))

    def _held(self, query: str, *parameters: object) -> Any:
        lease = self._lease
        mine = query.format("run = %s AND part = %s AND holder = %s")
        if not (rows := lease.session.rows(mine, *parameters, lease.run, lease.part, lease.holder)):
            raise LeaseLostError
        return rows[0]
