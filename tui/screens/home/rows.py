"""The lines of the three lists."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len

from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.wording import count
from flowdeck.tui.screens.home.catalog import Entry
from flowdeck.tui.screens.home.recent import RecentRun, Waiting
from flowdeck.tui.shared import pause_wording as wording
from flowdeck.tui.shared.text import GLYPHS, format_cost, format_duration, format_tokens, without_command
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
    names = _column([waiting.start.name for waiting in reviews], wide)
    rows = []
    for waiting, name, place in zip(reviews, names, _column(places, wide), strict=True):
        pause = waiting.pause
        left = [(f"{GLYPHS['waiting']} {wording.words_for(pause).title.lower():<12}", "warning"), (name + place, "")]
        left.append((shorten(wording.question_of(pause), 200), "muted"))
        when, tone = (
            (wording.time_left(pause, now), "warning") if pause.deadline else (format_age(now - pause.at), "muted")
        )
        right = [("rehearsal" * waiting.start.rehearsal, "accent"), (f"{when:>10}", tone)]
        rows.append(Row(pause.id, left, [*right, (f"  {waiting.run_id}" * wide, "faint")]))
    return rows


def _column(texts: Sequence[str], wide: bool) -> list[str]:
    """Each as wide as the longest, within reason, and with a gap behind it."""
    width = min(max(map(cell_len, texts), default=0), 28 if wide else 18)
    return [f"{fit(text, width)}  " for text in texts]


def _seconds_of(run: RecentRun, now: float) -> float:
    result = run.result
    return (now if result.status == "running" else result.updated_at or 0) - (result.started_at or 0)


def run_rows(runs: Sequence[RecentRun], now: float, *, wide: bool) -> list[Row]:
    names = _column([run.result.name for run in runs], wide)
    counts_tokens = wide and not all(run.result.rehearsal for run in runs)
    return [
        _run_row(run, name, now, wide=wide, counts_tokens=counts_tokens) for run, name in zip(runs, names, strict=True)
    ]


def _run_row(run: RecentRun, name: str, now: float, *, wide: bool, counts_tokens: bool) -> Row:
    result, usage = run.result, run.result.usage
    left = [(f"{GLYPHS[result.status]} {result.status:<12}", result.status), (name, "")]
    left += [("↺ ", "secondary")] if result.rerun_of else []
    if result.status == "completed" and result.warnings:
        left.append((f"{count(len(result.warnings), 'warning')}  ", "warning"))
    left.append((_news_of(run), "muted"))
    tokens = f"{format_tokens(usage.input_tokens + usage.output_tokens)} tokens"
    cost = format_cost(usage.cost) if usage.calls or result.saved.calls else ""
    right = [
        (f"{format_duration(_seconds_of(run, now)):>8}", ""),
        (f"{tokens * (not result.rehearsal):>14}" * counts_tokens, "muted"),
        (f"{'rehearsal':>13}", "accent") if result.rehearsal else (f"{cost:>13}", ""),
        (f"{format_age(now - (result.started_at or now)):>10}", "muted"),
        (f"  {run.id}" * wide, "faint"),
    ]
    return Row(run.id, left, right)


def _news_of(run: RecentRun) -> str:
    result = run.result
    if result.reviews:
        return f"at {result.reviews[0].step}"
    if result.error and result.status != "completed":
        return shorten(without_command(result.error))
    return f"at {run.step}" if run.step else run.start.input
