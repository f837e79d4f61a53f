"""Parses a condition to a tree before any value is known, so that a value can never act as an operator."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.engine.base.limits import MAX_CONDITION_DEPTH, MAX_EXPRESSION_CHARS
from flowdeck.engine.language.placeholders import PLACEHOLDER, Template, parse_template

_HOLE = r"\{\{(?:(?!\{\{|\}\}).)*\}\}"
_TOKEN = re.compile(
    rf"""(?P<symbol>>=|<=|==|!=|=[<>]|[<>()])
      | (?P<quoted>"(?:{_HOLE}|[^"])*+"|'(?:{_HOLE}|[^'])*+')
      | (?P<word>(?!["'])(?:{_HOLE}|!(?!=)|[^\s<>=!()"])+)
      | (?P<stray>\S)""",
    re.VERBOSE | re.DOTALL,
)
_KEYWORDS = {"and", "or", "not", "in", "contains"}
_COMPARISONS = {">", ">=", "<", "<=", "==", "!=", "in", "contains"}
_FOREIGN = {"&&": "and", "||": "or"}
_REVERSED = ("=>", "=<")


class ConditionError(FlowdeckError):
    """A condition cannot be parsed."""


@dataclass(frozen=True, slots=True)
class Operand:
    template: Template
    quoted: bool = False


@dataclass(frozen=True, slots=True)
class Comparison:
    left: Operand
    operator: str
    right: Operand


@dataclass(frozen=True, slots=True)
class Not:
    inner: "Tree"


@dataclass(frozen=True, slots=True)
class Junction:
    operator: str
    parts: tuple["Tree", ...]


Tree: TypeAlias = Operand | Comparison | Not | Junction


@dataclass(frozen=True, slots=True)
class _Token:
    kind: str
    text: str


@lru_cache(maxsize=4096)
def parse_condition(text: str) -> Tree:
    if len(text) > MAX_EXPRESSION_CHARS:
        raise ConditionError(f"a condition can be {MAX_EXPRESSION_CHARS:,} characters long at most")
    parser = _Parser([_token(match) for match in _TOKEN.finditer(text)])
    tree = parser.junction("or", depth=0)
    if parser.next.kind != "end":
        advice = "compare with == != > >= < <= `in` or `contains`, and join comparisons with `and` or `or`"
        raise ConditionError(f"did not expect {parser.next.text!r} there; {advice}")
    return tree


def _token(match: re.Match[str]) -> _Token:
    text = match[0]
    if match.lastgroup == "stray":
        raise ConditionError("write == to compare" if text == "=" else f"the quote {text} is never closed")
    if text in _REVERSED:
        raise ConditionError(f"write {text[::-1]} in place of {text}")
    if match.lastgroup == "quoted":
        return _Token("quoted", text[1:-1])
    if match.lastgroup == "symbol" or text.lower() in _KEYWORDS:
        return _Token(text.lower(), text)
    plain = PLACEHOLDER.sub(lambda hole: "" if parse_template(hole[0]).placeholders else hole[0], text)
    if "{{" in plain or "}}" in plain:
        raise ConditionError(f"{text} is not a whole placeholder")
    if text.startswith("!"):
        raise ConditionError("write `not` in place of !")
    for symbol, keyword in _FOREIGN.items():
        if symbol in plain:
            raise ConditionError(f"write `{keyword}` in place of {symbol}")
    if text.startswith(tuple("\u201c\u201e\u2018")):
        raise ConditionError("write plain quotes in place of curly ones")
    return _Token("word" if plain == text else "value", text)


class _Parser:
    def __init__(self, tokens: list[_Token]) -> None:
        self._ahead = [_Token("end", "the end"), *reversed(tokens)]

    @property
    def next(self) -> _Token:
        return self._ahead[-1]

    def _take(self, kind: str) -> bool:
        if found := self.next.kind == kind:
            self._ahead.pop()
        return found

    def junction(self, operator: str, depth: int) -> Tree:
        parts: list[Tree] = []
        while not parts or self._take(operator):
            parts.append(self.junction("and", depth) if operator == "or" else self._factor(depth))
        return parts[0] if len(parts) == 1 else Junction(operator, tuple(parts))

    def _factor(self, depth: int) -> Tree:
        if depth > MAX_CONDITION_DEPTH:
            raise ConditionError(f"a condition can nest {MAX_CONDITION_DEPTH} levels at most")
        if self._take("not"):
            return Not(self._factor(depth + 1))
        if self._take("("):
            inner = self.junction("or", depth + 1)
            if not self._take(")"):
                raise ConditionError("a bracket is never closed")
            return inner
        left = self._operand()
        if self._take("not"):
            if not self._take("in"):
                raise ConditionError(
                    "after a value, `not` must be followed by `in`; put it first, or put quotes around text"
                )
            return Comparison(left, "not in", self._operand())
        if self.next.kind in _COMPARISONS:
            return Comparison(left, self._ahead.pop().kind, self._operand())
        return left

    def _operand(self) -> Operand:
        if self.next.kind not in ("quoted", "word", "value"):
            raise ConditionError(f"expected a value but found {self.next.text}; put quotes around text")
        first = self._ahead.pop()
        words = [first.text]
        while first.kind == self.next.kind == "word":
            words.append(self._ahead.pop().text)
        return Operand(parse_template(" ".join(words)), quoted=first.kind == "quoted")
