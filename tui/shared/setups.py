"""The few words that tell runs of one flow apart: the model, the variables that were given, the flow's version."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from flowdeck.engine.base.data import digest
from flowdeck.engine.journal.summary import RunSummary
from flowdeck.tui.shared.text import printable

# What stands before a value: nothing for the model, and `name=` for a variable.
MODEL, _VERSION = "", "flow#"
_LEAST_VALUE, _ENOUGH_VALUE = 6, 14
_WORD = re.compile(r"(?!true$|false$)[^\W\d]{3}")


class _Fact(NamedTuple):
    label: str
    value: str
    # Its values in all that are listed together.
    among: Collection[str]
    varies: bool


def models_text(models: Sequence[str], agent_models: Mapping[str, str]) -> str:
    """Such as `openai/gpt-5, writer=ollama/llama3.2`."""
    if len(models) == 1:
        return models[0]
    shared = [model for model in models if model not in agent_models.values()]
    return ", ".join([*shared, *(f"{name}={model}" for name, model in agent_models.items())])


def setup_of(run: RunSummary) -> dict[str, str]:
    models = "" if run.rehearsal else models_text(run.models, run.agent_models)
    return ({MODEL: models} if models else {}) | {f"{name}=": value for name, value in run.given_variables.items()}


def run_labels(runs: Sequence[RunSummary], width: int, *, providers: bool = True) -> list[str]:
    """Gives a label for each run but an eval. A flow's version shows only where the list has several."""
    by_flow: dict[tuple[str, str], list[RunSummary]] = defaultdict(list)
    for run in (run for run in runs if not run.is_eval):
        by_flow[run.path, run.name].append(run)
    labels: dict[str, str] = {}
    for group in by_flow.values():
        is_edited = len({run.flow_version for run in group} - {""}) > 1
        setups = [
            setup_of(run) | ({_VERSION: run.flow_version} if is_edited and run.flow_version else {}) for run in group
        ]
        labels.update(zip((run.id for run in group), setup_labels(setups, width, providers=providers), strict=True))
    return [labels.get(run.id, "") for run in runs]


def setup_labels(setups: Sequence[Mapping[str, str]], width: int, *, providers: bool = True) -> list[str]:
    """Writes each in at most `width` cells. What is the same in all gives way first.

    A model keeps its provider where there is room and `providers` is set, and where only that tells it from another.
    """
    setups = [{_one_line(label): _one_line(value) for label, value in setup.items()} for setup in setups]
    values: dict[str, list[str]] = defaultdict(list)
    for setup in setups:
        for label, value in setup.items():
            values[label].append(value)
    among = {label: set(found) for label, found in values.items()}
    varying = {label for label, found in values.items() if len(among[label]) > 1 or len(found) < len(setups)}
    rows = [[_Fact(label, value, among[label], label in varying) for label, value in each.items()] for each in setups]
    # These two are decided for all at once, so that the labels read as a column.
    if not providers or any(_length(facts) > width for facts in rows):
        rows = [[_without_providers(fact) if fact.label == MODEL else fact for fact in facts] for facts in rows]
    telling = [[fact for fact in facts if fact.varies] for facts in rows]
    if any(_length(facts) > width for facts in telling) and all(_length(_bare(facts)) <= width for facts in telling):
        rows = list(map(_bare, telling))
    return [_label(_what_fits(facts, width), width) for facts in rows]


def told_apart(texts: Sequence[str], width: int) -> list[str]:
    """Cuts each to `width` cells, around the place where they differ."""
    lines = [_one_line(text) for text in texts]
    return [_telling_part(line, set(lines), width) for line in lines]


def _bare(facts: list[_Fact]) -> list[_Fact]:
    """Leaves out the name of each variable whose value is a word, and so speaks for itself."""
    return [fact._replace(label="") if fact.label != _VERSION and _WORD.match(fact.value) else fact for fact in facts]


def _what_fits(facts: list[_Fact], width: int) -> list[_Fact]:
    """Leaves out what is the same in all, from the end. The model stays even if a long value must be cut for it."""
    for fact in [fact for fact in reversed(facts) if not fact.varies]:
        others = [each for each in facts if each is not fact]
        if fact.label == MODEL:
            least = [each._replace(value=each.value[:_ENOUGH_VALUE]) for each in facts]
        else:
            least = [*others, fact._replace(value=fact.value[:_LEAST_VALUE])]
        if others and _length(least) > width:
            facts = others
    if _length([fact._replace(value=fact.value[:_LEAST_VALUE]) for fact in facts]) > width:
        return _bare(facts)
    return facts


def _label(facts: list[_Fact], width: int) -> str:
    """Short values take what they need, and the others share the rest. What is the same in all comes last."""
    rooms, left = {}, width + 1 - sum(cell_len(fact.label) + 1 for fact in facts)
    comes_last = [not fact.varies and fact.label != MODEL for fact in facts]
    in_turn = sorted(range(len(facts)), key=lambda at: (comes_last[at], cell_len(facts[at].value)))
    for turn, at in enumerate(in_turn):
        sharing = sum(comes_last[other] == comes_last[at] for other in in_turn[turn:])
        rooms[at] = min(cell_len(facts[at].value), max(left // sharing, 1))
        left -= rooms[at]
    words = (fact.label + _telling_part(fact.value, fact.among, rooms[at]) for at, fact in enumerate(facts))
    return _cut(" ".join(words), width)


def _length(facts: list[_Fact]) -> int:
    return cell_len(" ".join(fact.label + fact.value for fact in facts))


def _without_providers(fact: _Fact) -> _Fact:
    def bare(models: str) -> str:
        entries = (entry.rpartition("=") for entry in models.split(", "))
        return ", ".join(name + equals + model.rpartition("/")[2] for name, equals, model in entries)

    among = {bare(value) for value in fact.among}
    return fact._replace(value=bare(fact.value), among=among) if len(among) == len(fact.among) else fact


def _telling_part(value: str, among: Collection[str], room: int) -> str:
    """Gives the start of the value or, where others start alike, the place at which it parts from them."""
    if cell_len(value) <= room:
        return value
    start = _cut(value, room)
    alike = [other for other in among if other.startswith(start[:-1])]
    if len(alike) < 2:
        return start
    parting = sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*alike, strict=False)))
    word = max(value.rfind(gap, 0, parting) for gap in " -/=") + 1
    begin = word if parting - word < room - 2 else parting
    forms = [_cut("…" + other[begin:], room) for other in alike]
    if forms.count(own := _cut("…" + value[begin:], room)) == 1 and begin < len(value):
        return own
    return start if begin >= len(value) else _cut(value, room - 4) + f"#{digest(value)[:3]}"


def _cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, max(width - 1, 0)) + "…"


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())
