"""Evaluates conditions, and the public shapes that a condition can take."""

import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from typing import Any, Protocol, runtime_checkable

from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.language import near_misses
from flowdeck.engine.language.condition_parser import Comparison, Junction, Not, Operand, Tree, parse_condition
from flowdeck.engine.language.placeholders import Placeholder, PlaceholderError, UnsetError

_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
_ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


@runtime_checkable
class ConditionProtocol(Protocol):
    """Anything with this method works where a condition does. `context` is the variables, `input` and
    `previous_output`."""

    def evaluate(self, context: dict[str, Any]) -> bool: ...


@runtime_checkable
class RoutingConditionProtocol(ConditionProtocol, Protocol):
    """A condition that also names where to go: a route's keys, or a graph's tasks."""

    def get_target(self, context: dict[str, Any]) -> list[str]: ...


@dataclass(frozen=True)
class ExpressionCondition:
    """A condition written as text, such as `{{score}} > 80`."""

    expression: str

    def __post_init__(self) -> None:
        parse_condition(self.expression)

    def evaluate(self, context: dict[str, Any]) -> bool:
        return judge(self.expression, context).holds


@dataclass(frozen=True)
class DictCondition:
    """Maps the label in `context[key]`, in any case, to its targets. `default` takes any other label."""

    routes: Mapping[str, str | Sequence[str]]
    key: str = "decision"

    def evaluate(self, context: dict[str, Any]) -> bool:
        return self._label(context) is not None

    def get_target(self, context: dict[str, Any]) -> list[str]:
        label = self._label(context)
        targets = self.routes.get("default" if label is None else label) or []
        return [targets] if isinstance(targets, str) else list(targets)

    def _label(self, context: dict[str, Any]) -> str | None:
        given = as_text(context.get(self.key)).strip().casefold()
        return next((label for label in self.routes if as_text(label).strip().casefold() == given), None)


def evaluate_condition(condition: str, variables: Mapping[str, Any], previous_output: Any = None) -> bool:
    """A comparison that cannot be made is false. Raises ConditionError if the text cannot be parsed."""
    if previous_output is not None:
        variables = {**variables, "previous_output": previous_output}
    return judge(condition, variables).holds


@dataclass
class Verdict:
    holds: bool = False
    operands: dict[str, Data] = field(default_factory=dict)
    # Why a comparison could not be made.
    doubts: list[str] = field(default_factory=list)
    # Why one that was made may not have come out as meant.
    near_misses: list[str] = field(default_factory=list)
    # The texts that the condition itself spells out.
    literals: tuple[str, ...] = ()


def judge(condition: str, variables: Mapping[str, Data]) -> Verdict:
    verdict = Verdict(literals=_literals_in(condition))
    with near_misses.noticing() as verdict.near_misses:
        verdict.holds = _holds(parse_condition(condition), variables, verdict)
    return verdict


@lru_cache(maxsize=4096)
def _literals_in(condition: str) -> tuple[str, ...]:
    operands = (operand for test in _tests_in(parse_condition(condition)) for operand in _operands_of(test))
    return tuple(operand.template.fill({}) for operand in operands if not operand.template.placeholders)


def placeholders_in(tree: Tree) -> Iterator[Placeholder]:
    for test in _tests_in(tree):
        for operand in _operands_of(test):
            yield from operand.template.placeholders


def slips_in(tree: Tree) -> Iterator[str]:
    """What can be parsed, and is unlikely to be what its author meant."""
    for test in _tests_in(tree):
        operands = _operands_of(test)
        fixed = [operand.template.fill({}) for operand in operands if not operand.template.placeholders]
        if not fixed:
            continue
        text = shorten(fixed[0], 40)
        if isinstance(test, Operand):
            if text.lower() not in ("true", "false"):
                yield f"`{text}` is compared with nothing. Write a whole comparison on each side of `and` or `or`."
        elif len(fixed) == len(operands):
            yield f"`{text}` is plain text, so its comparison always comes out the same. Put names in braces."
        elif test.operator in _ORDERINGS and _number(fixed[0]) is None:
            yield f"`{text}` is not a number, so {test.operator} is always false."
        elif test.operator in ("in", "not in") and test.left.template.placeholders and text.startswith("["):
            yield f"`{text}` is text here, not a list. Put the list under `variables`."


def _tests_in(tree: Tree) -> Iterator[Operand | Comparison]:
    if isinstance(tree, Not | Junction):
        for part in [tree.inner] if isinstance(tree, Not) else tree.parts:
            yield from _tests_in(part)
    else:
        yield tree


def _operands_of(test: Operand | Comparison) -> tuple[Operand, ...]:
    return (test,) if isinstance(test, Operand) else (test.left, test.right)


class _IncomparableError(Exception):
    pass


def _holds(tree: Tree, variables: Mapping[str, Data], verdict: Verdict) -> bool:
    if isinstance(tree, Not):
        return not _holds(tree.inner, variables, verdict)
    if isinstance(tree, Junction):
        results = (_holds(part, variables, verdict) for part in tree.parts)
        return all(results) if tree.operator == "and" else any(results)
    try:
        if isinstance(tree, Operand):
            value = _read(tree, variables, verdict)
            if (holds := _truthy(value)) and isinstance(value, str):
                near_misses.check_true(value)
            return holds
        left, right = _read(tree.left, variables, verdict), _read(tree.right, variables, verdict)
        holds = _compare(left, tree, right)
        _look_for_near_miss(left, tree, right, holds, verdict.literals)
        return holds
    except (PlaceholderError, _IncomparableError) as error:
        if not (isinstance(tree, Operand) and isinstance(error, UnsetError)):
            verdict.doubts.append(str(error))
        return False


def _look_for_near_miss(left: Data, test: Comparison, right: Data, holds: bool, literals: tuple[str, ...]) -> None:
    """Only where a value is tested for a text of the condition's own, and no other text there covers the case."""
    if not isinstance(left, str) or not isinstance(right, str):
        return
    if bool(test.left.template.placeholders) == bool(test.right.template.placeholders):
        return
    value, wanted = (left, right) if test.left.template.placeholders else (right, left)
    matched = holds != (test.operator in ("!=", "not in"))
    if test.operator in ("==", "!="):
        if not matched and value.strip() not in literals:
            near_misses.check_unequal(value, wanted)
    elif matched and not value.strip():
        if wanted.strip():
            near_misses.notice(f"the value is empty, and so is found in {shorten(wanted, 40)!r}")
    elif matched and not any(wanted != other and wanted.casefold() in other.casefold() for other in literals):
        near_misses.check_contained(value, wanted)


def _read(operand: Operand, variables: Mapping[str, Data], verdict: Verdict) -> Data:
    for placeholder in operand.template.placeholders:
        verdict.operands[placeholder.text] = placeholder.value(variables)
    return operand.template.value(verdict.operands)


def _number(value: Data) -> Decimal | None:
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        number = Decimal(repr(float(value)) if isinstance(value, float) else value)
        return None if number.is_nan() else number
    return Decimal(value.strip()) if isinstance(value, str) and _NUMBER.fullmatch(value.strip()) else None


def _truthy(value: Data) -> bool:
    if isinstance(value, str):
        return value.strip().lower() not in ("", "false", "null", "[]", "{}") and _number(value) != 0
    return bool(value)


def _equal(left: Data, right: Data, *, quoted: bool = False) -> bool:
    """Quotes keep text as text, so that "1.10" is not "1.1"."""
    if quoted and isinstance(left, str) and isinstance(right, str):
        return left.strip() == right.strip()
    if (first := _number(left)) is not None and (second := _number(right)) is not None:
        return first == second
    if not isinstance(left, str) and not isinstance(right, str):
        return type(left) is type(right) and bool(left == right)
    text, other = (left.strip(), right) if isinstance(left, str) else (right.strip(), left)
    if other is None:
        return text.lower() in ("", "null", "none")
    other = as_text(other).strip()
    return text.lower() == other.lower() if text.lower() in ("true", "false") else bool(text == other)


def _contains(whole: Data, part: Data) -> bool:
    if whole is None or part is None:
        raise _IncomparableError("one side of `in` or `contains` is null")
    wanted = as_text(part).casefold()
    if isinstance(whole, list | tuple | dict):
        return any(_equal(item, part) or as_text(item).casefold() == wanted for item in whole)
    return wanted in as_text(whole).casefold()


def _compare(left: Data, comparison: Comparison, right: Data) -> bool:
    symbol = comparison.operator
    if symbol in ("==", "!="):
        return _equal(left, right, quoted=comparison.left.quoted or comparison.right.quoted) == (symbol == "==")
    if symbol == "contains":
        return _contains(left, right)
    if symbol in ("in", "not in"):
        return _contains(right, left) == (symbol == "in")
    first, second = _number(left), _number(right)
    if first is None or second is None:
        culprit = left if first is None else right
        raise _IncomparableError(f"{symbol} needs numbers, and {shorten(as_text(culprit), 40)!r} is not one")
    return bool(_ORDERINGS[symbol](first, second))
