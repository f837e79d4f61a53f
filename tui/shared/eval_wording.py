"""How an eval's figures are written, on the command line and in the console alike."""

from flowdeck.engine.api.eval_types import EvalScore, Evaluation
from flowdeck.engine.base.wording import count
from flowdeck.tui.shared.text import format_cost


def format_share(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    percent = round(share * 100)
    return f"{min(max(percent, 1), 99) if 0 < share < 1 else percent}%"


def format_interval(result: EvalScore) -> str:
    return "" if result.low is None or result.high is None else f"{result.low * 100:.0f}–{result.high:.0%}"


def against_the_best(result: EvalScore) -> str:
    if result.p_value is None:
        return "best" if result.best else ""
    p_value = "p < 0.001" if result.p_value < 0.001 else f"p = {result.p_value:.2g}"
    return f"{'within the noise' if result.within_noise else 'differs'} ({p_value})"


def conclusion(evaluation: Evaluation) -> str:
    """Says in a sentence whether the best can be told from the others. Empty if nothing was compared."""
    results = evaluation.results
    best = next((result.label for result in results if result.best), "")
    if close := [result.label for result in results if result.within_noise]:
        others = " and ".join(close) if len(close) < 3 else count(len(close), "other")
        rows = "the rows with no error" if any(result.errors for result in results) else "these rows"
        return f"The gap from {best} to {others} is within the noise: {rows} cannot tell them apart."
    if all(result.best or result.p_value is not None for result in results) and best:
        return f"{best} is best, by more than chance would explain."
    return ""


def what_was_paid(evaluation: Evaluation) -> str:
    paid, judge = evaluation.paid, evaluation.judge_paid
    text = f"Paid for {count(paid.calls, 'call')} ({format_cost(paid.cost)})"
    return text + (f", {judge.calls:,} of them the judge's ({format_cost(judge.cost)})." if judge.calls else ".")
