"""Two runs side by side, as plain text and as JSON."""

from collections import Counter
from dataclasses import asdict
from textwrap import indent

from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.journal.result import RunResult, UsageTotal
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.shared.differences import (
    differences_of,
    savings_text,
    seconds_of,
    spending_text,
    totals_text,
    what_is_the_same,
)
from flowdeck.tui.shared.pairs import MARKS, Pair, Side, both_figures, pairs_of

_OF_A_RUN = ("id", "name", "status", "rehearsal", "models", "agent_models", "given_variables", "usage", "saved")
_WIDTH, _INDENT = 130, "    "


def draw_comparison(earlier: RunView, later: RunView) -> str:
    """Gives the totals, what differs in how the runs were started, and then each step that differs."""
    lines = [
        f"{label}  {view.id}  {totals_text(view)}  {savings_text(view)}".rstrip()
        for label, view in (("- before", earlier), ("+ after ", later))
    ]
    lines += [f"  {spending_text(earlier, later)}", ""]
    differences = differences_of(earlier, later)
    for each in differences:
        lines.append(f"≠ {each.title}: {each.in_brief(_WIDTH)}")
        lines += [indent(each.diff, _INDENT)] if each.is_long else []
    lines += [] if differences else [f"= {what_is_the_same(earlier, later)}"]
    whole, *steps = pairs_of(earlier, later)
    differing = [pair for pair in steps if pair.differs]
    alike = Counter(pair.change for pair in steps if not pair.differs)
    others = "".join(f", {number:,} {change}" for change, number in alike.items())
    lines += ["", f"Steps: {len(differing):,} of {len(steps):,} differ{others}"]
    shown: set[str] = set()
    for pair in [*differing, whole] if whole.differs else differing:
        lines += ["", f"{MARKS[pair.change]} {pair.address or 'the whole run'}: {pair.change}"]
        lines.append(indent("\n".join(_details(pair, shown)), _INDENT))
    return "\n".join(lines)


def comparison_json(earlier: RunView, later: RunView) -> dict[str, Data]:
    return {
        "runs": [_run_json(earlier), _run_json(later)],
        "differences": [asdict(each) for each in differences_of(earlier, later)],
        "steps": [
            {
                "address": pair.address,
                "change": pair.change,
                "before": _side_json(pair.earlier),
                "after": _side_json(pair.later),
            }
            for pair in pairs_of(earlier, later)
        ],
    }


def _details(pair: Pair, shown: set[str]) -> list[str]:
    """A step's output is often its parent's and the run's too, so a long diff is printed once."""
    lines = both_figures(pair)
    for title, diff in pair.diffs().items():
        lines += [f"{title}: as above"] if diff in shown and diff.count("\n") > 1 else [title, diff]
        shown.add(diff)
    if pair.change != "changed" and (side := pair.earlier or pair.later):
        lines += filter(None, [shorten(side.error or as_text(side.output), _WIDTH)])
    return lines


def _run_json(view: RunView) -> dict[str, Data]:
    result = RunResult.of(view)
    return {name: result[name] for name in _OF_A_RUN} | {"seconds": round(seconds_of(view), 3)}


def _side_json(side: Side | None) -> dict[str, Data] | None:
    if side is None:
        return None
    return {
        "state": side.state,
        "output": side.output,
        "error": side.error,
        "prompt": side.prompt,
        "models": side.models,
        "seconds": side.seconds and round(side.seconds, 3),
        "usage": UsageTotal.of(side.node.usage).to_dict(),
    }
