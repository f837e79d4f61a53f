"""The errors that callers of the engine see. Each message is written for the person who will read it."""


class FlowdeckError(Exception):
    """The base of every error that Flowdeck raises on purpose.

    `code` says which kind it is. `reason` is the message without `remedy`, which names flags of the command line
    and which another front end words in its own way.
    """

    code = "error"
    # The step that it concerns, if any.
    address = ""
    remedy = ""

    def __init__(self, *args: object, code: str = "", address: str = "", remedy: str = "") -> None:
        super().__init__(*args)
        self.code, self.address, self.remedy = code or self.code, address, remedy

    @property
    def reason(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        return f"{self.reason}\n{self.remedy}" if self.remedy else self.reason


class UsageError(FlowdeckError):
    """The request cannot be carried out as given: a missing input or key, an unknown id, a bad answer."""

    code = "usage"


class StoreError(FlowdeckError):
    """The store cannot be read or written. What it already holds is unharmed."""

    code = "store"


class UndoError(FlowdeckError):
    """A run's changes cannot be put back, because of the files in `paths`."""

    code = "cannot_undo"

    def __init__(self, message: str, *, paths: list[str] | None = None, remedy: str = "") -> None:
        super().__init__(message, remedy=remedy)
        self.paths = paths or []


class CannotContinueError(UsageError):
    """No runner can be started here. The run is unharmed, and `resume` goes on with it once this is mended."""

    code = "cannot_continue"
