"""The ways that a step can end other than with an output."""

from flowdeck.engine.journal.events import EndState, RunStatus

SELF_CANCELLED = "a step cancelled its own task"


class StepFailed(Exception):
    """An ordinary failure: retries, `on_error` and a container's policy may deal with it."""


class RunEnded(Exception):
    """The whole run ends here, and nothing on the way up can catch it."""

    def __init__(self, status: RunStatus, message: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.message = message

    @property
    def node_state(self) -> EndState:
        states: dict[RunStatus, EndState] = {"completed": "done", "failed": "failed", "limit": "limit"}
        return states.get(self.status, "cancelled")


class Rejected(Exception):
    """A person, or a timeout, said no to the step at `address`, and the flow goes on without it."""

    def __init__(self, address: str, reason: str) -> None:
        super().__init__(reason)
        self.address = address
