"""What a run's runners have sent about it: its notices and its trace."""

from flowdeck.engine.journal.events import Sent

# The topic of a warning that a notice or a trace could not be sent. It says nothing of the run's own work.
NOT_SENT = "not_sent"


class SentLog:
    def __init__(self) -> None:
        self.announced: set[str] = set()
        self.traced_to = 0
        self.occasions: set[str] = set()
        self.variables: set[str] = set()

    def add(self, sent: Sent) -> None:
        self.announced.update(sent.announced)
        self.traced_to = max(self.traced_to, sent.traced_to)
        self.occasions.update(sent.occasions)
        self.variables.update(sent.variables)
