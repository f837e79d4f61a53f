"""The lines of the three lists."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len

from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.wording import count
from flowdeck.engine.journal.summary import RunSummary
from flowdeck.tui.screens.home.catalog import Entry
from flowdeck.tui.screens.home.recent import Waiting
from flowdeck.tui.shared import pause_wording as wording
from flowdeck.tui.shared.failures import failure_text
from flowdeck.tui.shared.text import GLYPHS, format_cost, format_duration, format_spent_tokens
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
    names = _column([waiting.run.name for waiting in reviews], wide)
    rows = []
    for waiting, name, place in zip(reviews, names, _column(places, wide), strict=True):
        pause = waiting.pause
        left = [(f"{GLYPHS['waiting']} {wording.words_for(pause).title.lower():<12}", "warning"), (name + place, "")]
        left.append((shorten(wording.question_of(pause), 200), "muted"))
        when, tone = (
            (wording.time_left(pause, now), "warning") if pause.deadline else (format_age(now - pause.at), "muted")
        )
        right = [("rehearsal" if waiting.run.rehearsal else "", "accent"), (f"{when:>10}", tone)]
        rows.append(Row(pause.id, left, [*right, (f"  {waiting.run_id}" if wide else "", "faint")]))
    return rows


def _column(texts: Sequence[str], wide: bool) -> list[str]:
    """Each as wide as the longest, within reason, and with a gap behind it."""
    width = min(max(map(cell_len, texts), default=0), 28 if wide else 18)
    return [f"{fit(text, width)}  " for text in texts]


def _seconds_of(run: RunSummary, now: float) -> float:
    ended_at = now if run.status == "running" else run.updated_at
    return ended_at - run.started_at if ended_at and run.started_at else 0


def run_rows(runs: Sequence[RunSummary], now: float, *, wide: bool) -> list[Row]:
    names = _column([run.name for run in runs], wide)
    counts_tokens = wide and not all(run.rehearsal for run in runs)
    return [
        _run_row(run, name, now, wide=wide, counts_tokens=counts_tokens) for run, name in zip(runs, names, strict=True)
    ]


def _run_row(run: RunSummary, name: str, now: float, *, wide: bool, counts_tokens: bool) -> Row:
    usage = run.usage
    left = [(f"{GLYPHS[run.status]} {run.status:<12}", run.status), (name, "")]
    left += [("↺ ", "secondary")] if run.rerun_of else []
    if run.exchanges > 1:
        left.append((f"❯ {count(run.exchanges, 'exchange')}  ", "accent"))
    if run.status == "completed" and run.warnings:
        left.append((f"{count(run.warning_count, 'warning')}  ", "warning"))
    left.append((_news_of(run), "muted"))
    tokens = "" if run.rehearsal else f"{format_spent_tokens(usage)} tokens"
    cost = format_cost(usage.cost) if usage.calls or run.saved.calls else ""
    right = [
        (f"{format_duration(_seconds_of(run, now)):>8}", ""),
        (f"{tokens:>14}" if counts_tokens else "", "muted"),
        (f"{'rehearsal':>13}", "accent") if run.rehearsal else (f"{cost:>13}", ""),
        (f"{format_age(now - (run.started_at or now)):>10}", "muted"),
        (f"  {run.id}" if wide else "", "faint"),
    ]
    return Row(run.id, left, right)


def _news_of(run: RunSummary) -> str:
    if run.failure and not run.open_reviews and run.status != "completed":
        return shorten(failure_text(run.failure))
    return f"at {run.step}" if run.step else run.input
