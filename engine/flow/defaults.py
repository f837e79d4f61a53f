"""The input and variables that a flow starts with."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from flowdeck.engine.base.data import Data, to_data
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_STEP_DEPTH
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.language.placeholders import PlaceholderError, parse_template

CLOCK_NAMES = ("today", "now", "date", "timestamp", "uuid", "year", "month")


def starting_values(flow: AgentFlow, given_input: Data, given: Mapping[str, Data]) -> tuple[Data, dict[str, Data]]:
    """The input, and the flow's own defaults for the names that `given` lacks.

    Defaults were written by the flow's author, so their placeholders are filled. What was given never is.
    """
    written = flow.variables | {name: field.default for name, field in flow.inputs.items() if field.default is not None}
    written = {name: None for name, field in flow.inputs.items() if not field.required} | written
    written = {name: value for name, value in written.items() if name not in given or name in CLOCK_NAMES}
    written_input = flow.input if flow.input is not None else written.get("input")
    values = _Defaults(written | {"input": written_input}, given)
    if given_input is not None:
        values.filled["input"] = given_input
    try:
        return values["input"], {name: values[name] for name in written if name != "input"}
    except (PlaceholderError, ValueError) as error:
        raise UsageError(f"A default of the flow {flow.title!r} cannot be filled in: {error}") from error


def circle_in(flow: AgentFlow) -> list[str]:
    """Names whose defaults each need the next one's, if there are such."""
    written = flow.variables | ({} if flow.input is None else {"input": flow.input})
    # `today: "{{today}}"` means the clock's.
    needs = {name: _names_in(value) - {name}.intersection(CLOCK_NAMES) for name, value in written.items()}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def _names_in(written: object) -> frozenset[str]:
    if isinstance(written, list | dict):
        return frozenset().union(*map(_names_in, written.values() if isinstance(written, dict) else written))
    return parse_template(written).names() if isinstance(written, str) and "{{" in written else frozenset()


class _Defaults(Mapping[str, Data]):
    def __init__(self, written: dict[str, Data], given: Mapping[str, Data]) -> None:
        self._written, self._given = written, given
        self._filling: list[str] = []
        self.filled: dict[str, Data] = {}

    def __getitem__(self, name: str) -> Data:
        if name in self.filled:
            return self.filled[name]
        # `today: "{{today}}"` means the clock's, and is no circle.
        if name not in self._written or (name in self._filling and name in self._given):
            return self._given[name]
        if name in self._filling:
            raise ValueError(f"{' -> '.join([*self._filling, name])} goes round in a circle")
        if len(self._filling) > MAX_STEP_DEPTH:
            raise ValueError(f"defaults can build on one another {MAX_STEP_DEPTH} levels deep at most")
        self._filling.append(name)
        self.filled[name] = self._fill(to_data(self._written[name]))
        self._filling.pop()
        return self.filled[name]

    def __iter__(self) -> Iterator[str]:
        return iter({**self._given, **self._written})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _fill(self, written: Data) -> Data:
        if isinstance(written, dict):
            return {key: self._fill(item) for key, item in written.items()}
        if isinstance(written, list):
            return [self._fill(item) for item in written]
        return parse_template(written).value(self) if isinstance(written, str) and "{{" in written else written
