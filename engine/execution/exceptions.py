"""The ways that a step can end other than with an output."""

from flowdeck.engine.journal.events import EndState, RunStatus
from flowdeck.engine.journal.failures import Failure

SELF_CANCELLED = "a step cancelled its own task"


class Ending(Exception):
    """Its text is the error as people read it, and `failure` is the same as data."""

    def __init__(self, text: str | None, failure: Failure | None = None) -> None:
        super().__init__(text)
        self.failure = failure


class StepFailed(Ending):
    """An ordinary failure: retries, `on_error` and a container's policy may deal with it."""


class RunEnded(Ending):
    """The whole run ends here, and nothing on the way up can catch it."""

    def __init__(self, status: RunStatus, message: str = "", failure: Failure | None = None) -> None:
        super().__init__(message, failure)
        self.status = status
        self.message = message

    @property
    def node_state(self) -> EndState:
        states: dict[RunStatus, EndState] = {"completed": "done", "failed": "failed", "limit": "limit"}
        return states.get(self.status, "cancelled")


class Rejected(Ending):
    """A person, or a timeout, said no to the step at `address`, and the flow goes on without it."""

    def __init__(self, address: str, reason: str) -> None:
        super().__init__(reason, Failure(address=address, code="rejected", reason=reason))
        self.address = address
