"""A rerun's plan in words, for the command line and the console. The items of a loop share one line."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal, TypeAlias, get_args

from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.wording import count
from flowdeck.engine.journal.events import PauseKind
from flowdeck.engine.journal.rerun_plan import PlanEntry, RerunPlan
from flowdeck.tui.shared.text import format_cost

Tone: TypeAlias = Literal["plain", "strong", "muted", "again", "maybe", "reused", "added", "removed"]
# The parts of one line.
PlanLine: TypeAlias = list[tuple[str, Tone]]

_NUMBER = re.compile(r"(?<=/)\d+(?![\w.])")
_MOST_NUMBERS, _MOST_DIFF_LINES, _MOST_NAMED = 4, 8, 12
_KINDS = {
    "model": "model call",
    "shell": "command",
    "write": "writes",
    "read": "reads",
    "confirm": "confirmation",
    "ask": "form",
    "choose": "choice",
    "in_flight": "question",
    "delegation": "delegations",
}


def _price_range(low: float, high: float) -> str:
    least, most = format_cost(low), format_cost(high)
    if most.startswith("<"):
        return f"less than {most[1:]}"
    if low == 0 or least.startswith("<"):
        return f"up to about {most}"
    return f"about {most}" if least == most else f"about {least} to {most}"


def cost_line(plan: RerunPlan) -> str:
    calls, cost = plan.calls, plan.cost
    if calls.high == 0:
        return "No model is called, so it costs nothing."
    made = _between(calls.low, calls.high, "model call")
    if cost.high == 0:
        return f"It makes {made}, at no cost."
    if cost.high is not None:
        return f"It makes {made}, for {_price_range(cost.low or 0, cost.high)}."
    unknown = f"the price of {', '.join(plan.unpriced)} is unknown" if plan.unpriced else "a loop's size is unknown"
    return (
        f"It makes {made}, for {format_cost(cost.low)} or more: {unknown}."
        if cost.low
        else f"It makes {made}; {unknown}."
    )


def acts_line(plan: RerunPlan) -> str:
    """Says how many commands would run and how often a person would be asked. It is empty if neither."""
    sure, most = _acts(plan.again), _acts(plan.again + plan.maybe)
    parts = [
        f"{verb} {_between(low, high, noun)}"
        for (verb, noun), low, high in zip((("runs", "command"), ("opens", "review")), sure, most, strict=True)
        if high
    ]
    return f"It {' and '.join(parts)}." if parts else ""


def plan_lines(plan: RerunPlan) -> Iterator[PlanLine]:
    """Yields the lists, each under its heading."""
    sections: list[tuple[str, Tone, list[PlanEntry]]] = [
        ("Runs again", "again", plan.again),
        ("May run again", "maybe", plan.maybe),
    ]
    for title, tone, entries in sections:
        if entries:
            yield [(title, tone)]
            for group in _groups(entries):
                yield from _group_lines(group)
            yield []
    if not (plan.again or plan.maybe or plan.error):
        yield [("Nothing runs again.", "strong")]
        yield []
    if plan.reused:
        yield [("Reused", "reused")]
        yield [(f"  {_names(plan.reused)}", "muted")]


def _acts(entries: list[PlanEntry]) -> tuple[int, int]:
    commands = sum(entry.kind == "shell" or entry.about.startswith("run_command ") for entry in entries)
    return commands, sum(entry.kind in get_args(PauseKind) for entry in entries)


def _between(low: int, high: int | None, noun: str) -> str:
    if high is None:
        return f"{low:,} or more {noun}s" if low else f"an unknown number of {noun}s"
    if low == high:
        return count(low, noun)
    return f"{low:,} to {count(high, noun)}" if low else f"up to {count(high, noun)}"


def _groups(entries: list[PlanEntry]) -> list[list[PlanEntry]]:
    groups: dict[tuple[str, str, str], list[PlanEntry]] = {}
    for entry in entries:
        # Each item may have a file of its own.
        reason = _NUMBER.sub("*", _gist(entry.why))
        groups.setdefault((_NUMBER.sub("*", entry.address), entry.kind, re.sub(r"\S*[./]\S+", "", reason)), []).append(
            entry
        )
    return list(groups.values())


def _gist(why: str) -> str:
    return why.partition(": ")[0]


def _group_lines(group: list[PlanEntry]) -> Iterator[PlanLine]:
    why, first = _why(group)
    about = shorten(first.about, 100) + (" …" if any(entry.about != first.about for entry in group) else "")
    what = f"$ {about}" if first.kind == "shell" else f"{_KINDS.get(first.kind, first.kind)} {about}".rstrip()
    yield [("  ", "plain"), (_place(group), "strong"), (f"  {what}", "plain")]
    yield [(f"    {why}", "muted")]
    changed = [line for line in first.diff.splitlines()[3:] if line[:1] in ("+", "-")]
    for line in changed[:_MOST_DIFF_LINES]:
        yield [(f"    {line[0]} {shorten(line[1:], 200)}", "added" if line[0] == "+" else "removed")]
    if (left_out := len(changed) - _MOST_DIFF_LINES) > 0:
        yield [(f"    and {count(left_out, 'more line')}", "muted")]


def _why(group: list[PlanEntry]) -> tuple[str, PlanEntry]:
    """Gives the commonest reason, with an entry that has it."""
    if all(entry.why == group[0].why for entry in group):
        return group[0].why, group[0]
    patterns = [_NUMBER.sub("*", entry.why) for entry in group]
    [(why, times)] = Counter(patterns).most_common(1)
    example = group[patterns.index(why)]
    if times == 1:
        return f"at {example.address}, for one, {example.why}", example
    return why + (f" (for {times:,} of them)" if times < len(group) else ""), example


def _place(group: list[PlanEntry]) -> str:
    """Gives the one address, or a pattern such as `triage/{2,7}/draft` or `triage/*/draft ×1,000`."""
    addresses = list(dict.fromkeys(entry.address for entry in group))
    if len(addresses) == 1:
        return addresses[0] or "at the end"
    numbers = [_NUMBER.findall(address) for address in addresses]
    if len(addresses) <= _MOST_NUMBERS and len(numbers[0]) == 1:
        return _NUMBER.sub("{" + ",".join(sorted((each[0] for each in numbers), key=int)) + "}", addresses[0])
    return f"{_NUMBER.sub('*', addresses[0])} ×{len(addresses):,}"


def _names(entries: list[PlanEntry]) -> str:
    groups: dict[str, list[PlanEntry]] = {}
    for entry in entries:
        groups.setdefault(_NUMBER.sub("*", entry.address), []).append(entry)
    names = [_place(group) + _marked(group) for group in groups.values()]
    left_out = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f", and {left_out:,} more" if left_out > 0 else "")


def _marked(group: list[PlanEntry]) -> str:
    """A reused command does not act again, and a reused file may belong to a step that does."""
    kinds = {entry.kind for entry in group}
    return " (command)" if "shell" in kinds else " (file)" if kinds == {"write"} else ""
