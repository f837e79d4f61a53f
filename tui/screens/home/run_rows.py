"""The lines of the list of runs."""

from collections.abc import Collection, Sequence

from rich.cells import cell_len

from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.wording import count
from flowdeck.engine.journal.summary import RunSummary
from flowdeck.tui.screens.home.rows import column, format_age
from flowdeck.tui.shared.failures import failure_text
from flowdeck.tui.shared.setups import run_labels
from flowdeck.tui.shared.text import GLYPHS, format_cost, format_duration, format_spent_tokens
from flowdeck.tui.widgets.keyed_rows import Row
from flowdeck.tui.widgets.lines import Part, fit, width_of

# The widths from which a row has its time and its id, and from which its tokens never give way to its label.
_WIDE, _VERY_WIDE = 94, 134
# A run's model and variables get this much before its news gets any.
_LEAST_LABEL = 28


def run_rows(runs: Sequence[RunSummary], now: float, width: int, marked: Collection[str] = ()) -> list[Row]:
    if not runs:
        return []
    names = column([run.name for run in runs], width >= _WIDE)
    status_width = max(len(run.status) for run in runs) + 2
    has_reruns = any(run.rerun_of for run in runs)
    lefts: list[list[Part]] = [
        [
            ("● ", "accent") if run.id in marked else (f"{GLYPHS[run.status]} ", run.status),
            (run.status.ljust(status_width), run.status),
            (name[:-1], "accent" if run.id in marked else ""),
            (("↺ " if run.rerun_of else "  ") if has_reruns else " ", "secondary"),
        ]
        for run, name in zip(runs, names, strict=True)
    ]
    providers = width >= _VERY_WIDE
    rights = _figures(runs, now, width, counts_tokens=width >= _WIDE)
    wanted = max(map(cell_len, run_labels(runs, width, providers=providers))) + _LEAST_LABEL // 2
    if width < _VERY_WIDE and width_of(lefts[0]) + wanted + width_of(rights[0]) > width:
        rights = _figures(runs, now, width, counts_tokens=False)
    room = width - width_of(lefts[0]) - width_of(rights[0])
    labels = run_labels(runs, max(min(room, _LEAST_LABEL), room * 3 // 5), providers=providers)
    label_width = max(map(cell_len, labels))
    rows = []
    for run, left, label, right in zip(runs, lefts, labels, rights, strict=True):
        if run.is_eval:
            rows.append(Row(run.id, [*left, ("eval ", "accent"), (run.input, "muted")], right))
            continue
        news, gap = _news_of(run), "  " if label else ""
        # Where there is no room for both, only a label that is short leaves some for the news.
        label = fit(label, label_width) if label and room - label_width >= _LEAST_LABEL // 2 else label
        fits = room - cell_len(label + gap) > len(gap)
        rows.append(Row(run.id, [*left, (label, "secondary"), *([(gap, ""), *news] if fits else [])], right))
    return rows


def _figures(runs: Sequence[RunSummary], now: float, width: int, *, counts_tokens: bool) -> list[list[Part]]:
    """Gives the right end of each row, in columns that are no wider than they must be."""
    rows: list[list[Part]] = []
    for run in runs:
        usage = run.usage
        cost = format_cost(usage.cost) if usage.calls or run.saved.calls else ""
        tokens = f"{format_spent_tokens(usage)} tokens" if counts_tokens and not run.rehearsal else ""
        rows.append(
            [
                (format_duration(_seconds_of(run, now)) if width >= _WIDE else "", ""),
                (tokens, "muted"),
                ("rehearsal", "accent")
                if run.rehearsal
                else (cost if width >= _WIDE else cost.replace("cost unknown", "$?"), ""),
                (format_age(now - (run.started_at or now)), "muted"),
                (run.id if width >= _WIDE else "", "faint"),
            ]
        )
    widths = [max(len(part[0]) for part in parts) for parts in zip(*rows, strict=True)]
    return [
        [(part[0].rjust(size + 2), part[1]) for part, size in zip(row, widths, strict=True) if size] for row in rows
    ]


def _seconds_of(run: RunSummary, now: float) -> float:
    ended_at = now if run.status == "running" else run.updated_at
    return ended_at - run.started_at if ended_at and run.started_at else 0


def _news_of(run: RunSummary) -> list[Part]:
    news: list[Part] = [(f"❯ {count(run.exchanges, 'exchange')}  ", "accent")] if run.exchanges > 1 else []
    if run.status == "completed" and run.warnings:
        news.append((f"{count(run.warning_count, 'warning')}  ", "warning"))
    if run.failure and not run.open_reviews and run.status != "completed":
        return [*news, (shorten(failure_text(run.failure)), "muted")]
    return [*news, (f"at {run.step}" if run.step else run.input, "muted")]
