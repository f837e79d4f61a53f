"""How the console words a failure. It has keys where the error's own text names a command."""

from flowdeck.engine.journal.failures import Failure


def failure_text(failure: Failure | None, seen_from: str = "") -> str:
    if failure is None:
        return ""
    if failure.code == "missing_tools":
        return f"{failure.reason}\nTo run without what is missing, start the flow again with --skip-missing-tools."
    return failure.seen_from(seen_from)
