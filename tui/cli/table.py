"""Runs as a table."""

import time

from flowdeck.engine.base.data import shorten
from flowdeck.engine.journal.result import RunResult
from flowdeck.tui.shared.text import GLYPHS, format_cost, format_tokens

# The flow's name comes last, where its width in any script cannot disturb a column.
_HEADINGS = ("RUN", "STATUS", "STARTED", "CALLS", "TOKENS", "COST", "FLOW")


def draw_runs(results: list[RunResult]) -> str:
    rows = [_HEADINGS, *map(_row, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _row(result: RunResult) -> tuple[str, ...]:
    usage = result.usage
    return (
        result.id or "",
        f"{GLYPHS[result.status]} {result.status}" + (f" ({len(result.reviews)})" if result.reviews else ""),
        time.strftime("%Y-%m-%d %H:%M", time.localtime(result.started_at)),
        str(usage.calls),
        format_tokens(usage.input_tokens + usage.output_tokens),
        "rehearsal" if result.rehearsal else format_cost(usage.cost).removeprefix("cost "),
        shorten(result.name, 60),
    )
