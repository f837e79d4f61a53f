"""The marks and words of an eval's screen."""

from string import ascii_uppercase

from flowdeck.engine.api.eval_types import EvalCell, EvalRow, EvalScore, Evaluation
from flowdeck.engine.base.data import as_text
from flowdeck.engine.base.wording import count
from flowdeck.tui.shared.eval_wording import against_the_best, conclusion, what_was_paid
from flowdeck.tui.shared.exact import exact
from flowdeck.tui.shared.setups import MODEL, setup_labels
from flowdeck.tui.shared.text import GLYPHS, format_cost, format_duration, glimpse
from flowdeck.tui.widgets.document import Block
from flowdeck.tui.widgets.lines import Line, Part, joined, progress_bar, width_of

# An error has a mark, a word and a shape of its own, since it says nothing about the answer's quality.
VERDICTS = {
    "pending": ("○", "faint"),
    "running": ("◐", "running"),
    "passed": ("✓", "success"),
    "wrong": ("✗", "error"),
    "error": ("!", "warning"),
}
_LONGEST_VALUE = 20_000
_AS_IF_ALONE = "A combination's cost is what its rows would cost alone, with nothing reused."


def letter_of(column: int) -> str:
    """A to Z, and then AA."""
    before, last = divmod(column, len(ascii_uppercase))
    return (letter_of(before - 1) if before else "") + ascii_uppercase[last]


def labels_of(results: list[EvalScore], width: int) -> list[str]:
    setups = [
        {MODEL: result.model or "own model"} | {f"{name}=": as_text(value) for name, value in result.variables.items()}
        for result in results
    ]
    return setup_labels(setups, width)


def row_text(row: EvalRow) -> str:
    values = [row.values["input"]] if "input" in row.values else row.values.values()
    return " · ".join(map(glimpse, values))


def header_line(evaluation: Evaluation, width: int) -> Line:
    status, done, runs = evaluation.status, evaluation.done, evaluation.runs
    progress: list[Part] = [(f"{GLYPHS[status]} {status}", status)]
    if done < runs:
        bar = progress_bar(12, (done / runs, status)) if width >= 100 else []
        progress += [(f" {done:,}/{runs:,}{' ' if bar else ''}", ""), *bar]
    paid = evaluation.paid
    spent = f"paid {format_cost(paid.cost)}" if paid.cost else count(paid.calls, "call")
    right = [(" ", ""), *joined([progress, [(spent, "muted")]])]
    groups: list[list[Part]] = [[("Eval", "heading")], [(evaluation.name, "strong")]]
    for text in (evaluation.data.rpartition("/")[2], _scoring(evaluation)):
        if width_of(joined([*groups, [(text, "")]])) + width_of(right) < width:
            groups.append([(text, "muted")])
    return Line(joined(groups), right)


def _scoring(evaluation: Evaluation) -> str:
    at_step = f" at {evaluation.step}" if evaluation.step else ""
    if evaluation.judge:
        return f"judged by {evaluation.judge_model}{at_step}"
    return f"{evaluation.field or 'output'}{at_step} against column {evaluation.expect}"


def about_blocks(evaluation: Evaluation) -> list[Block]:
    """Gives in full what the rest of the screen cuts short."""
    results = evaluation.results
    lines = [
        " · ".join(filter(None, (f"{letter_of(column)}  {label}", against_the_best(result))))
        for column, (result, label) in enumerate(zip(results, labels_of(results, _LONGEST_VALUE), strict=True))
    ]
    scoring = f"{evaluation.data}: {_scoring(evaluation)}. {evaluation.judge}"
    blocks = [
        Block(evaluation.error or "", tone="error"),
        Block(conclusion(evaluation), tone="strong"),
        Block("\n".join(lines)),
        Block("\n".join([scoring, *evaluation.notes, f"{what_was_paid(evaluation)} {_AS_IF_ALONE}"]), tone="muted"),
        Block("\n".join(f"▲ {warning}" for warning in evaluation.warnings), tone="warning"),
    ]
    return [block for block in blocks if block.text]


def cell_blocks(evaluation: Evaluation, row: EvalRow, cell: EvalCell) -> list[Block]:
    """Shows each value as written, since an unseen character may be why two of them differ."""
    mark, tone = VERDICTS[cell.verdict]
    verdict = "error, so there is no answer" if cell.verdict == "error" else cell.verdict
    facts = [f"{mark} {verdict}"]
    if cell.verdict in ("passed", "wrong"):
        facts += ["model-labelled"] if evaluation.judge else []
        facts += [format_duration(cell.seconds), format_cost(cell.cost)]
    blocks = [Block(" · ".join(facts), tone=tone, tight=True)]
    blocks += [Block(cell.reason, tone=tone if cell.verdict == "error" else "", tight=True)] if cell.reason else []
    values = [("answer", cell.output)] if cell.verdict in ("passed", "wrong") or cell.output is not None else []
    values += [("judge", evaluation.judge) if evaluation.judge else ("expected", row.expected)]
    lines = [f"{name + ':':<9} {exact(as_text(value)[:_LONGEST_VALUE]) or '(empty)'}" for name, value in values]
    given = (f"{name + ':':<9} {as_text(value)[:_LONGEST_VALUE]}" for name, value in row.values.items())
    return [*blocks, Block("\n".join(lines), tight=True), Block("\n".join(given), tone="muted")]
