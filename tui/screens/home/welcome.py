"""Tells a newcomer where to start."""

from collections.abc import Sequence

from textual.content import Content
from textual.widgets import Static

from flowdeck.engine.journal.summary import RunSummary

_MOST_REHEARSALS = 3
_STEPS = """\
[b]See one work[/]   [$text-accent b]t[/] rehearses the flow above, with no model
[b]Get a model[/]    [$text-accent b]m[/] finds local ones, or takes a key
[b]Make your own[/]  [$text-accent b]n[/] new, [$text-accent b]c[/] copy or [$text-accent b]d[/] describe one; \
[$text-accent b]enter[/] runs it"""


class Welcome(Static):
    def __init__(self) -> None:
        super().__init__(Content.from_markup(_STEPS), id="welcome", classes="panel")
        self.border_title, self.display = "Start here", False

    def follow(self, runs: Sequence[RunSummary]) -> None:
        """Stays until the first real run, or until rehearsals need the room."""
        self.display = len(runs) <= _MOST_REHEARSALS and all(run.rehearsal for run in runs)
