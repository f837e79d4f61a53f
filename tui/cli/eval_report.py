"""An eval's result as text."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from flowdeck.engine.api.eval_types import EvalScore, Evaluation
from flowdeck.engine.base.data import as_text, shorten
from flowdeck.engine.base.wording import count
from flowdeck.engine.journal.summary import RunSummary
from flowdeck.tui.shared.eval_wording import against_the_best, conclusion, format_interval, format_share, what_was_paid
from flowdeck.tui.shared.text import GLYPHS, format_cost, format_duration, format_tokens

# The combination comes last, where its width in any script cannot disturb a column.
_HEADINGS = ("SCORE", "95% RANGE", "PASSED", "ERRORS", "COST", "TOKENS", "LATENCY", "AGAINST THE BEST", "COMBINATION")
_ERRORS_NAMED = 3


def draw_evaluation(evaluation: Evaluation) -> str:
    rows = [_HEADINGS, *map(_row, evaluation.results)]
    if len(evaluation.results) == 1:
        rows = [row[:-2] + row[-1:] for row in rows]
    lines = [*_aligned(rows), ""]
    if evaluation.model_labelled:
        lines.append(f"The scores are model-labelled, by {evaluation.judge_model}.")
    if said := conclusion(evaluation):
        lines.append(said)
    lines.append(f"Cost is for all rows and latency for one, as if nothing were reused. {what_was_paid(evaluation)}")
    return "\n".join([*lines, *_errors(evaluation)])


def draw_misses(evaluation: Evaluation) -> str:
    """Lists each run that did not pass."""
    rows = [("ROW", "RUN", "VERDICT", "WHY")]
    for row, cells in zip(evaluation.rows, evaluation.cells, strict=True):
        for result, cell in zip(evaluation.results, cells, strict=True):
            if cell.verdict in ("wrong", "error"):
                given, expected = (shorten(as_text(value), 60) for value in (cell.output, row.expected))
                why = shorten(cell.reason, 200) or f"{given!r}, and not {expected!r}"
                rows.append(
                    (str(row.number), cell.run, cell.verdict, why if len(cells) == 1 else f"{result.label}: {why}")
                )
    return "\n".join(_aligned(rows)) if len(rows) > 1 else ""


def draw_evals(summaries: list[RunSummary]) -> str:
    rows = [("EVAL", "STATUS", "STARTED", "PAID", "FLOW AND DATA")]
    for each in summaries:
        started = time.strftime("%Y-%m-%d %H:%M", time.localtime(each.started_at)) if each.started_at else ""
        about = f"{shorten(each.name, 60)} on {each.input}"
        rows.append((each.id, f"{GLYPHS[each.status]} {each.status}", started, format_cost(each.usage.cost), about))
    return "\n".join(_aligned(rows))


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _row(result: EvalScore) -> tuple[str, ...]:
    return (
        "–" if result.score is None else format_share(result.score),
        format_interval(result),
        f"{result.passed}/{result.total}",
        str(result.errors),
        "unknown" if result.cost is None else format_cost(result.cost),
        format_tokens(result.tokens),
        format_duration(result.seconds),
        against_the_best(result),
        shorten(result.label, 200),
    )


def _errors(evaluation: Evaluation) -> Iterator[str]:
    failed = [cell for cells in evaluation.cells for cell in cells if cell.verdict == "error"]
    if failed:
        yield f"{count(len(failed), 'run')} ended in an error, and did not pass. The same eval again tries them again."
    for reason, times in Counter(cell.reason for cell in failed).most_common(_ERRORS_NAMED):
        example = next(cell.run for cell in failed if cell.reason == reason)
        yield f"  {times:,} × {shorten(reason, 300)} (run {example})"
