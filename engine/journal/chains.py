"""Chains of follow-ups, as lists show them."""

from flowdeck.engine.journal.summary import RunSummary


def as_conversations(summaries: list[RunSummary]) -> list[RunSummary]:
    """Leaves out each run that another in the list follows, so that a chain is one row: its latest run."""
    followed = {summary.follows for summary in summaries}
    return [summary for summary in summaries if summary.id not in followed]
