"""The table of each combination's score, interval, cost and latency."""

from rich.cells import cell_len
from textual.message import Message

from flowdeck.engine.api.eval_types import EvalScore, Evaluation
from flowdeck.tui.screens.evals.wording import labels_of, letter_of
from flowdeck.tui.shared.eval_wording import format_interval, format_share
from flowdeck.tui.shared.text import format_cost, format_duration
from flowdeck.tui.widgets.lines import Bar, Line, Part, fit
from flowdeck.tui.widgets.rows import RowList

_HEADINGS = ("Passed", "Score", "95% CI", "Errors", "Cost", "Latency")
_WIDE, _BAR, _VERDICT = 100, 17, 16


class Scores(RowList[int], can_focus=False):
    """Its cursor is the grid's column."""

    keeps_cursor = True

    class Picked(Message):
        pass

    def __init__(self) -> None:
        super().__init__(id="scores")
        self.heading = Bar(id="score-columns")
        self._evaluation: Evaluation | None = None
        self._lines: list[Line] = []

    def show(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        if len(self.rows) != len(evaluation.results):
            self.set_rows(list(range(len(evaluation.results))))
        self.repaint()

    def repaint(self) -> None:
        if self._evaluation:
            width = self.size.width - 1 - (len(self.rows) > self.size.height)
            heading, *self._lines = _table(self._evaluation, width)
            self.heading.show(heading)
        super().repaint()

    def line_of(self, row: int, width: int) -> Line:
        return self._lines[row]

    def moved_to(self, row: int) -> None:
        self.post_message(self.Picked())


def _table(evaluation: Evaluation, width: int) -> list[Line]:
    results, is_wide = evaluation.results, width >= _WIDE
    figures = [_figures(result) for result in results]
    shown = [name for name in _HEADINGS if is_wide or name != "Passed"]
    if not is_wide and not any(result.errors for result in results):
        shown.remove("Errors")
    sizes = {name: max(len(name), *(len(row[name][0]) for row in figures)) + 2 for name in shown}
    letters = len(letter_of(len(results) - 1)) + 2
    room = width - letters - sum(sizes.values()) - _VERDICT - (_BAR + 2) * is_wide
    title = "Model-labelled" if evaluation.judge else "Combination"
    labels = labels_of(results, room)
    room = min(room, max(map(cell_len, [title, *labels])))

    def line(letter: str, label: Part, cells: dict[str, Part], bar: list[Part], verdict: Part) -> Line:
        parts: list[Part] = [(f" {letter}".ljust(letters), "heading"), (fit(label[0], room), label[1])]
        parts += [(cells[name][0].rjust(size), cells[name][1]) for name, size in sizes.items()]
        return Line([*parts, *([("  ", ""), *bar] if is_wide else []), (f"  {verdict[0]}", verdict[1])])

    scale: list[Part] = [("0".ljust(_BAR - 4) + "100%", "faint")]
    lines = [line("", (title, "muted"), {name: (name, "muted") for name in shown}, scale, ("", ""))]
    for column, (result, label, cells) in enumerate(zip(results, labels, figures, strict=True)):
        verdict = _standing(result) if len(results) > 1 else ("", "")
        lines.append(line(letter_of(column), (label, ""), cells, _interval_bar(result), verdict))
    return lines


def _figures(result: EvalScore) -> dict[str, Part]:
    if result.score is None:
        return dict.fromkeys(_HEADINGS, ("–", "faint"))
    return {
        "Passed": (f"{result.passed}/{result.total}", "muted"),
        "Score": (format_share(result.score), "strong"),
        "95% CI": (format_interval(result), ""),
        "Errors": (f"! {result.errors}", "warning") if result.errors else ("0", "faint"),
        "Cost": ("unknown" if result.cost is None else format_cost(result.cost), ""),
        "Latency": (format_duration(result.seconds), ""),
    }


def _standing(result: EvalScore) -> Part:
    if result.best:
        return "★ best", "success"
    if result.within_noise is None:
        return "", ""
    return ("≈ within noise", "primary") if result.within_noise else ("▼ worse", "muted")


def _interval_bar(result: EvalScore) -> list[Part]:
    if result.score is None or result.low is None or result.high is None:
        return [("·" * _BAR, "faint")]
    low, score, high = (round(share * (_BAR - 1)) for share in (result.low, result.score, result.high))
    inside = "━" * (score - low) + "●" + "━" * (high - score)
    return [("·" * low, "faint"), (inside, _standing(result)[1]), ("·" * (_BAR - 1 - high), "faint")]
