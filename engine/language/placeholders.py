"""`{{name}}` placeholders. A template is parsed once and filled in one pass, so a value is never read as one."""

import re
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.engine.base.limits import MAX_EXPRESSION_CHARS, MAX_OUTPUT_BYTES

if TYPE_CHECKING:
    from flowdeck.engine.language.expressions import Expression

# One quoted text, which is how to write `{{` itself. Else the innermost pair, so that `{{{name}}}` is a value
# between two plain braces.
PLACEHOLDER = re.compile(r"""\{\{(?!\{)( *+'[^'\n]*+' *+| *+"[^"\n]*+" *+|(?:(?!\{\{|\}\}).)*+)\}\}""", re.DOTALL)
_PATH = re.compile(r"[^\W\d][\w-]*+(\.[\w-]++)*+")
# Steps and CSV columns are named freely: `{{Q&A writer_output}}`, `{{item.First name}}`.
_FREE_NAME = re.compile(r"\w[\w -]*+(\.\w[\w -]*+)*+|\w[^|\n]*_output(\.[\w-]++)*+")
_CONSTANTS = {"true", "false", "none", "True", "False", "None"}


class PlaceholderError(FlowdeckError):
    """A placeholder cannot be filled."""


class UnsetError(PlaceholderError):
    """A placeholder names a variable or a field that is not there."""


@dataclass(frozen=True, slots=True)
class Placeholder:
    text: str
    is_path: bool

    def names(self, known: Container[str] = ()) -> frozenset[str]:
        """The variables that it reads. A known name wins over reading the same text as an expression."""
        if self.text in known:
            return frozenset([self.text])
        expression = self._expression(known)
        return expression.names if expression else frozenset([self.text.partition(".")[0]])

    def optional_names(self) -> frozenset[str]:
        """Those of its names that may stay unset, as in `{{ tone | default("plain") }}`."""
        return expression.optional if (expression := self._expression(())) else frozenset()

    def problem(self, known: Container[str] = ()) -> str | None:
        """Why it can never be filled, whatever the values."""
        if len(self.text) > MAX_EXPRESSION_CHARS:
            return self._fault(f"a placeholder can be {MAX_EXPRESSION_CHARS:,} characters long at most")
        expression = None if self.text in known else self._expression(known)
        return self._fault(expression.problem) if expression and expression.problem else None

    def value(self, variables: Mapping[str, Data]) -> Data:
        if self.text in variables:
            return variables[self.text]
        if problem := self.problem(variables):
            raise PlaceholderError(problem)
        if (expression := self._expression(variables)) is None:
            return self._follow(variables)
        if _FREE_NAME.fullmatch(self.text):
            with suppress(UnsetError):
                return self._follow(variables)
        from flowdeck.engine.language.expressions import ExpressionError, UnsetExpressionError

        try:
            return expression.evaluate(variables)
        except UnsetExpressionError as error:
            raise UnsetError(f"{shorten(str(self))} is not set: {error}") from error
        except ExpressionError as error:
            raise PlaceholderError(self._fault(str(error))) from error

    def _expression(self, known: Container[str]) -> "Expression | None":
        if not self.is_path:
            return _parse_expression(self.text)
        # `count-1` is a name, unless `count` is one.
        if "-" in self.text and re.split(r"[.-]", self.text)[0] in known:
            expression = _parse_expression(self.text)
            return expression if expression and all(name in known for name in expression.names) else None
        return None

    def _follow(self, variables: Mapping[str, Data]) -> Data:
        reached, *keys = self.text.split(".")
        if reached not in variables:
            raise UnsetError(f"{self} is not set")
        value = variables[reached]
        for key in keys:
            if isinstance(value, Mapping) and key in value:
                value = value[key]
            elif isinstance(value, list | tuple) and key.isdecimal() and int(key) < len(value):
                value = value[int(key)]
            else:
                raise UnsetError(f"{self} is not set: {reached} has no field {key!r} ({_describe(value)})")
            reached += f".{key}"
        return value

    def _fault(self, reason: str) -> str:
        return f"{shorten(str(self))} cannot be worked out: {reason}"

    def __str__(self) -> str:
        gap = " " if self.text.startswith("{") or self.text.endswith("}") else ""
        return "{{" + gap + self.text + gap + "}}"


@dataclass(frozen=True, slots=True)
class Template:
    parts: tuple[str | Placeholder, ...]

    @property
    def placeholders(self) -> list[Placeholder]:
        return [part for part in self.parts if isinstance(part, Placeholder)]

    def names(self, known: Container[str] = ()) -> frozenset[str]:
        return frozenset().union(*(placeholder.names(known) for placeholder in self.placeholders))

    def fill(self, variables: Mapping[str, Data]) -> str:
        pieces, size = [], 0
        for part in self.parts:
            pieces.append(part if isinstance(part, str) else as_text(part.value(variables)))
            if (size := size + len(pieces[-1])) > MAX_OUTPUT_BYTES:
                raise PlaceholderError(f"a text would be over {MAX_OUTPUT_BYTES >> 20} MB once filled in, the limit")
        return "".join(pieces)

    def value(self, variables: Mapping[str, Data]) -> Data:
        """Like `fill`, but a template that is one placeholder keeps its value's type."""
        if len(self.parts) == 1 and isinstance(self.parts[0], Placeholder):
            return self.parts[0].value(variables)
        return self.fill(variables)


@lru_cache(maxsize=4096)
def parse_template(text: str) -> Template:
    parts: list[str | Placeholder] = []
    end = 0
    for match in PLACEHOLDER.finditer(text):
        if placeholder := parse_placeholder(match[1].strip()):
            parts += [text[end : match.start()], placeholder]
            end = match.end()
    return Template(tuple(part for part in [*parts, text[end:]] if part))


def parse_placeholder(text: str) -> Placeholder | None:
    """None for what is neither a name nor an expression, such as a JSON sample: that stays plain text."""
    if _PATH.fullmatch(text) and text not in _CONSTANTS:
        return Placeholder(text, is_path=True)
    if _parse_expression(text):
        return Placeholder(text, is_path=False)
    is_name = len(text) <= MAX_EXPRESSION_CHARS and _FREE_NAME.fullmatch(text)
    return Placeholder(text, is_path=True) if is_name else None


def _parse_expression(text: str) -> "Expression | None":
    # Most flows have only names, and need not wait for Jinja's import.
    from flowdeck.engine.language.expressions import parse_expression

    return parse_expression(text)


def _describe(value: Data) -> str:
    if isinstance(value, Mapping):
        return f"its fields are {shorten(', '.join(map(str, value)), 200) or 'none'}"
    if isinstance(value, list | tuple):
        return f"it is a list of {len(value)}"
    return "it is text; `output_json` on its step would give it fields" if isinstance(value, str) else "it is not a map"
