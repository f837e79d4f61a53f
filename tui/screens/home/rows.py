"""The lines of the lists of flows and reviews."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len

from flowdeck.engine.base.data import shorten
from flowdeck.tui.screens.home.catalog import Entry
from flowdeck.tui.screens.home.recent import Waiting
from flowdeck.tui.shared import pause_wording as wording
from flowdeck.tui.shared.text import GLYPHS
from flowdeck.tui.widgets.keyed_rows import Row
from flowdeck.tui.widgets.lines import Part, fit

if TYPE_CHECKING:
    from flowdeck.engine.api.flows import Report


def format_age(seconds: float) -> str:
    for unit, length in (("d", 86_400), ("h", 3_600), ("m", 60)):
        if seconds >= length:
            return f"{int(seconds // length)}{unit} ago"
    return "just now"


def flow_rows(entries: Sequence[Entry], reports: Mapping[Entry, "Report"], *, filtered: bool) -> list[Row]:
    own = [_flow_row(entry, reports.get(entry)) for entry in entries if not entry.bundled]
    bundled = [_flow_row(entry, reports.get(entry)) for entry in entries if entry.bundled]
    if not own and not filtered:
        own = [Row("", [(" None yet: n makes one.", "muted")])]
    sections = [(title, rows) for title, rows in (("This folder", own), ("Bundled", bundled)) if rows]
    return [row for title, rows in sections for row in (Row("", [(title, "secondary")]), *rows)]


def _flow_row(entry: Entry, report: "Report | None") -> Row:
    counts = Counter(problem.severity for problem in report.problems) if report else Counter[str]()
    marks: list[Part] = [] if entry.kind == "flow" else [(entry.kind, "muted")]
    if counts["error"]:
        marks.append((f" ✗ {counts['error']}", "error"))
    elif counts["warning"]:
        marks.append((f" ▲ {counts['warning']}", "warning"))
    return Row(str(entry.path), [(f" {entry.name}", "")], marks)


def review_rows(reviews: Sequence[Waiting], now: float, *, wide: bool) -> list[Row]:
    places = [wording.place_of(waiting.pause, 24 if wide else 16) for waiting in reviews]
    names = column([waiting.run.name for waiting in reviews], wide)
    rows = []
    for waiting, name, place in zip(reviews, names, column(places, wide), strict=True):
        pause = waiting.pause
        left = [(f"{GLYPHS['waiting']} {wording.words_for(pause).title.lower():<12}", "warning"), (name + place, "")]
        left.append((shorten(wording.question_of(pause), 200), "muted"))
        when, tone = (
            (wording.time_left(pause, now), "warning") if pause.deadline else (format_age(now - pause.at), "muted")
        )
        right = [("rehearsal" if waiting.run.rehearsal else "", "accent"), (f"{when:>10}", tone)]
        rows.append(Row(pause.id, left, [*right, (f"  {waiting.run_id}" if wide else "", "faint")]))
    return rows


def column(texts: Sequence[str], wide: bool) -> list[str]:
    """Each as wide as the longest, within reason, and with a gap behind it."""
    width = min(max(map(cell_len, texts), default=0), 28 if wide else 18)
    return [f"{fit(text, width)}  " for text in texts]
