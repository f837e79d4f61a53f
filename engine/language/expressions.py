"""Jinja expressions inside placeholders: reading them, finding their faults, and working them out."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.environment import TemplateExpression
from jinja2.lexer import Token, TokenStream
from jinja2.parser import Parser
from jinja2.visitor import NodeTransformer

from flowdeck.engine.base.data import Data, as_text, shorten, to_data
from flowdeck.engine.base.limits import MAX_EXPRESSION_CHARS
from flowdeck.engine.base.wording import nearest
from flowdeck.engine.language.cost import allowance_for, spend, weigh
from flowdeck.engine.language.sandbox import METHODS, sandbox

_TOO_DEEP = "it nests too deeply"


class ExpressionError(Exception):
    """Why an expression has no value."""


class UnsetExpressionError(ExpressionError):
    """It needs a variable or a field that is not there."""


@dataclass(frozen=True)
class Expression:
    tree: nodes.Node | None = None
    names: frozenset[str] = frozenset()
    # The names for which it says what to do if they are unset, as in `x | default("none")`.
    optional: frozenset[str] = frozenset()
    # Why it can never be worked out.
    problem: str | None = None

    def evaluate(self, variables: Mapping[str, Data]) -> Data:
        if self.problem:
            raise ExpressionError(self.problem)
        read = {name: variables[name] for name in self.names if name in variables}
        try:
            with allowance_for(read.values()):
                return _as_data(self._compiled(read))
        except jinja2.UndefinedError as error:
            raise UnsetExpressionError(str(error)) from error
        except (RecursionError, SyntaxError) as error:
            raise ExpressionError(_TOO_DEEP) from error
        except Exception as error:  # Filters raise whatever Python does.
            raise ExpressionError(shorten(str(error), 200) or type(error).__name__) from error

    @cached_property
    def _compiled(self) -> TemplateExpression:
        body = [nodes.Assign(nodes.Name("result", "store"), self.tree, lineno=1)]
        template = sandbox.from_string(nodes.Template(body, lineno=1).set_environment(sandbox))  # type: ignore[arg-type]
        return TemplateExpression(template, undefined_to_none=False)


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> Expression | None:
    """None if the text is not one."""
    try:
        parser = _Parser(text)
        written = parser.parse_expression()
        if not parser.stream.eos:
            return None
        tree = _Rewriter().visit(written)
        return Expression(tree, _names_in([tree]), _optional_in(tree))
    except (jinja2.TemplateSyntaxError, SyntaxError):
        return None
    except RecursionError:
        return Expression(problem=_TOO_DEEP)
    except (ExpressionError, ValueError) as error:
        return Expression(problem=str(error))


def _as_data(value: Any) -> Data:
    if isinstance(value, jinja2.Undefined):
        value._fail_with_undefined_error()
    if not isinstance(value, str):
        spend(weigh(value) // 2)
        as_text(value)  # Fails for anything unset inside it.
    return to_data(value)


def _names_in(trees: Iterable[nodes.Node]) -> frozenset[str]:
    return frozenset(node.name for node in nodes.Output(list(trees)).find_all(nodes.Name))


def _optional_in(tree: nodes.Node) -> frozenset[str]:
    uses: Iterable[Any] = nodes.Output([tree]).find_all((nodes.Filter, nodes.Test))
    return _names_in(use.node for use in uses if use.name in ("default", "d", "defined", "undefined"))


def _require_known(kind: str, name: str, known: Iterable[str]) -> None:
    if name not in known:
        near = nearest(name, (each for each in known if " " not in each))
        raise ExpressionError(f"there is no {kind} {name!r}" + (f". Did you mean {near!r}?" if near else ""))


def _up_to_the_limit(tokens: Iterable[Token]) -> Iterator[Token]:
    """A long text is read only until it is clear that it is an expression, and not a sample of JSON."""
    for count, token in enumerate(tokens):
        if count > MAX_EXPRESSION_CHARS:
            raise ExpressionError("it is too long")
        yield token


def _filter(name: str, value: nodes.Node, *arguments: nodes.Node) -> nodes.Filter:
    return nodes.Filter(value, name, list(arguments), [], None, None)


class _Parser(Parser):
    def __init__(self, text: str) -> None:
        super().__init__(sandbox, text, state="variable")
        self.stream = TokenStream(_up_to_the_limit(self.stream), None, None)

    def parse_pow(self) -> nodes.Expr:
        """From the right, as in mathematics. Jinja would quietly read `2**3**2` as 64."""
        base = self.parse_unary()
        return nodes.Pow(base, self.parse_pow()) if self.stream.skip_if("pow") else base


class _Rewriter(NodeTransformer):
    """Sends what Jinja would do by itself through the sandbox, so that nothing else can be called or left unpaid."""

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        self.generic_visit(node)
        match node:
            case nodes.Filter(name=name):
                _require_known("filter", name, sandbox.filters)
            case nodes.Test(name=name):
                _require_known("test", name, sandbox.tests)
            case nodes.Name(name="self"):
                raise ExpressionError("Jinja keeps the name `self` for itself")
            case nodes.Call():
                return self._call(node)
            case nodes.Concat(nodes=parts):
                return _filter("join", nodes.List(parts))
            case nodes.Getitem(arg=nodes.Slice()):
                return _filter("pay for", node)
            case nodes.CondExpr(expr2=None):
                node.expr2 = nodes.Const("")
        return node

    def _call(self, call: nodes.Call) -> nodes.Node:
        match call.node:
            case nodes.Name(name="range") if not (call.kwargs or call.dyn_args or call.dyn_kwargs):
                return _filter("make range", nodes.List(call.args))
            case nodes.Getattr(node=value, attr=name):
                _require_known("method", name, METHODS)
                arguments = [nodes.Const(name), *call.args]
                return nodes.Filter(value, "call method", arguments, call.kwargs, call.dyn_args, call.dyn_kwargs)
        raise ExpressionError("only range() and the methods of text, lists and maps can be called. Try a filter")
