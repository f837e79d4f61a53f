"""`Client`: the one way in to runs, for the Python functions, the command line and the console.

Importing it is cheap. Each part imports the heavy modules (pydantic, the interpreter) in the methods that need them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from flowdeck.engine.api.changes import Changes
from flowdeck.engine.api.debugger import Debugger
from flowdeck.engine.api.evals import Evals
from flowdeck.engine.api.history import History
from flowdeck.engine.api.reviews import Reviews
from flowdeck.engine.api.runs import Runs
from flowdeck.engine.api.talk import Talk
from flowdeck.engine.api.tokens import Tokens
from flowdeck.engine.store.base import Store, open_store


def _leave_waiting(run_id: str) -> None:
    """The caller gets the run a runner itself, with `runs.wake` or `runs.host`."""


@dataclass(frozen=True)
class Client:
    """Holds no state but its store, so any thread may use it. `replace(client, by=NAME)` acts for another person."""

    store: Store = field(default_factory=open_store)
    # The name that commands and answers are recorded under. Empty: this process's user.
    by: str = ""
    # Called with a run's id once a command that needs a runner is committed.
    on_work: Callable[[str], None] = _leave_waiting

    @property
    def runs(self) -> Runs:
        return Runs(self)

    @property
    def reviews(self) -> Reviews:
        return Reviews(self)

    @property
    def changes(self) -> Changes:
        return Changes(self)

    @property
    def debugger(self) -> Debugger:
        return Debugger(self)

    @property
    def talk(self) -> Talk:
        return Talk(self)

    @property
    def evals(self) -> Evals:
        return Evals(self)

    @property
    def history(self) -> History:
        return History(self.store)

    @property
    def tokens(self) -> Tokens:
        return Tokens(self.store)

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
