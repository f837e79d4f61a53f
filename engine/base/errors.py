"""The errors that callers of the engine see. Each message is written for the person who will read it."""


class FlowdeckError(Exception):
    """The base of every error that Flowdeck raises on purpose."""


class UsageError(FlowdeckError):
    """The request cannot be carried out as given: a missing input or key, an unknown id, a bad answer."""


class StoreError(FlowdeckError):
    """The store cannot be read or written. What it already holds is unharmed."""


class CannotContinueError(UsageError):
    """No runner can be started here. The run is unharmed, and `resume` goes on with it once this is mended."""
