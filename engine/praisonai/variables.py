"""A handler's `ctx.variables`."""

from collections.abc import Callable
from typing import Any

from flowdeck.engine.base.context import WorkflowContext


def _on_all(method: Callable[..., Any]) -> Any:
    def call(variables: "Variables", *arguments: Any) -> Any:
        variables.fetch_all()
        return method(variables, *arguments)

    return call


class Variables(dict[str, Any]):
    """A real dict, as in PraisonAI, that fetches a variable when it is first read.

    The journal notes each variable that a function reads. To copy all for every handler would make it grow with the
    square of the steps, and a rerun could reuse no handler after any change.
    """

    def __init__(self, context: WorkflowContext) -> None:
        super().__init__(input="" if context.input is None else context.input)
        self._source = context.variables
        self._fetched: dict[str, Any] = {}

    def __missing__(self, name: str) -> Any:
        if name in self._fetched or not isinstance(name, str):
            raise KeyError(name)
        if name in self._source:
            self[name] = self._fetched[name] = self._source[name]
            return self[name]
        # A loop's item has each of its fields as a variable too, such as `item.name`.
        owner, dot, field = name.partition(".")
        if dot and isinstance(item := self.get(owner), dict) and field in item:
            return item[field]
        raise KeyError(name)

    def __contains__(self, name: Any) -> bool:
        try:
            self[name]
        except KeyError:
            return False
        return True

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def fetch_all(self) -> None:
        for name in self._source:
            if name != "previous_output":
                self.get(name)

    def changed_in_place(self) -> dict[str, Any]:
        """PraisonAI shares its lists and dicts with a handler, so a change inside one lasts."""
        return {name: value for name, value in self._fetched.items() if value != self._source[name]}

    __iter__, __len__, __repr__ = _on_all(dict.__iter__), _on_all(dict.__len__), _on_all(dict.__repr__)
    __eq__, __ne__, __delitem__ = _on_all(dict.__eq__), _on_all(dict.__ne__), _on_all(dict.__delitem__)
    keys, values, items = _on_all(dict.keys), _on_all(dict.values), _on_all(dict.items)
    pop, setdefault = _on_all(dict.pop), _on_all(dict.setdefault)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a plain dict."""
        return dict, (dict(self),)
