"""What a function step receives and may return."""

import copy
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any

_READ_ONLY = "the context is read-only; return a StepResult to set variables"

# Among the variables that a function read: the list of their names.
ALL_NAMES = "*"


@dataclass
class StepResult:
    """Return this to set variables, or to end the run as completed. With no `output`, the previous one passes on."""

    output: Any = None
    variables: dict[str, Any] = field(default_factory=dict)
    stop: bool = False


class _Variables(Mapping[str, Any]):
    """Hands out copies, and notes what was read: a function runs again only if one of those has changed."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return copy.deepcopy(self._values[name])

    def __setitem__(self, name: str, value: object) -> None:
        raise TypeError(_READ_ONLY)

    def __iter__(self) -> Iterator[str]:
        self.read.add(ALL_NAMES)
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(dict(self))


class WorkflowContext:
    """A read-only view of the run at one step. Build one yourself to test a function."""

    def __init__(
        self,
        input: Any = None,
        previous_result: Any = None,
        variables: Mapping[str, Any] | None = None,
        current_step: str = "",
        notes: tuple[str, ...] = (),
        folder: Path = Path(),
        env: Mapping[str, str] = os.environ,
    ) -> None:
        vars(self).update(
            _input=input,
            _previous=previous_result,
            variables=_Variables({} if variables is None else variables),
            current_step=current_step,
            notes=notes,
            folder=folder,
            env=MappingProxyType(env),
        )

    variables: _Variables
    current_step: str
    # What reviewers said when they sent this step back, oldest first.
    notes: tuple[str, ...]
    # Where the run was started, which a resumed run's working folder need not be.
    folder: Path
    # The run's environment variables, those of its `.env` included.
    env: Mapping[str, str]
    _input: Any
    _previous: Any

    @cached_property
    def input(self) -> Any:
        return copy.deepcopy(self._input)

    @cached_property
    def previous_result(self) -> Any:
        """The previous step's output, with its type; None at the first step."""
        return copy.deepcopy(self._previous)

    def output_of(self, step: str) -> Any:
        """The output of an earlier step, by its name."""
        if f"{step}_output" not in self.variables:
            raise KeyError(f"no step named {step!r} has run before this one")
        return self.variables[f"{step}_output"]

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(_READ_ONLY)
