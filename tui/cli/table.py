"""Runs as a table."""

import shutil
import time

from rich.cells import cell_len, set_cell_size

from flowdeck.engine.base.data import shorten
from flowdeck.engine.journal.summary import RunSummary
from flowdeck.tui.shared.setups import run_labels
from flowdeck.tui.shared.text import GLYPHS, format_cost, format_spent_tokens

_HEADINGS = ("RUN", "STATUS", "STARTED", "CALLS", "TOKENS", "COST", "FLOW")
_LAST_HEADING = "MODEL AND VARIABLES"
# How wide the last column may be in a pipe, and how wide it must be on a terminal before others give way.
_AMPLE, _ENOUGH = 240, 36
_GAP = "  "


def draw_runs(runs: list[RunSummary]) -> str:
    """Fits a terminal's width by leaving out tokens and calls, and then shortening dates and names."""
    width = shutil.get_terminal_size((0, 0)).columns
    columns = dict(zip(_HEADINGS, map(list, zip(*map(_row, runs), strict=True)), strict=True))
    needed = min(max(map(cell_len, [_LAST_HEADING, *run_labels(runs, _AMPLE)])), _ENOUGH)

    def room() -> int:
        return width - len(_aligned(columns)[0]) - len(_GAP) if width else _AMPLE

    for heading in ("TOKENS", "CALLS"):
        if room() < needed:
            del columns[heading]
    if room() < needed:
        columns["STARTED"] = [_short_date(run.started_at) for run in runs]
        columns = {"WHEN" if heading == "STARTED" else heading: cells for heading, cells in columns.items()}
    if room() < needed:
        columns["FLOW"] = [shorten(name, 13) for name in columns["FLOW"]]
    labels = [_LAST_HEADING, *run_labels(runs, max(room(), len(_LAST_HEADING)))]
    return "\n".join((line + _GAP + label).rstrip() for line, label in zip(_aligned(columns), labels, strict=True))


def _aligned(columns: dict[str, list[str]]) -> list[str]:
    padded = []
    for heading, cells in columns.items():
        width = max(map(cell_len, [heading, *cells]))
        padded.append([set_cell_size(cell, width) for cell in (heading, *cells)])
    return [_GAP.join(row) for row in zip(*padded, strict=True)]


def _short_date(moment: float | None) -> str:
    if not moment:
        return ""
    then = time.localtime(moment)
    return time.strftime("%H:%M" if then[:3] == time.localtime(time.time())[:3] else "%b %d", then)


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
