"""Runs as a table."""

import time

from flowdeck.engine.base.data import shorten
from flowdeck.engine.journal.summary import RunSummary
from flowdeck.tui.shared.text import GLYPHS, format_cost, format_spent_tokens

# The flow's name comes last, where its width in any script cannot disturb a column.
_HEADINGS = ("RUN", "STATUS", "STARTED", "CALLS", "TOKENS", "COST", "FLOW")


def draw_runs(runs: list[RunSummary]) -> str:
    rows = [_HEADINGS, *map(_row, runs)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _row(run: RunSummary) -> tuple[str, ...]:
    usage = run.usage
    cost = "unknown" if usage.cost is None else format_cost(usage.cost)
    return (
        run.id,
        f"{GLYPHS[run.status]} {run.status}" + (f" ({run.open_reviews})" if run.open_reviews else ""),
        time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started_at)) if run.started_at else "",
        str(usage.calls),
        format_spent_tokens(usage),
        "rehearsal" if run.rehearsal else cost,
        shorten(run.name, 60) + (f" (conversation of {run.exchanges} runs)" if run.follows else ""),
    )
