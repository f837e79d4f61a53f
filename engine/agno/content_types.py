"""Carries pydantic objects from step to step, through a journal that holds only plain data."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from flowdeck.engine.agno.types import StepOutput
from flowdeck.engine.base.errors import UsageError

_classes: dict[str, type[BaseModel]] = {}


def type_name(kind: Any) -> str:
    """A name that finds a pydantic class again in another process; empty for anything else."""
    if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return ""
    _classes[_name_of(kind)] = kind
    return _name_of(kind)


def typed(data: Any, name: str) -> Any:
    if not name or not isinstance(data, dict):
        return data
    if name not in _classes:
        _classes.update((name, kind) for kind in _subclasses(BaseModel) if _name_of(kind) == name)
    if name not in _classes:
        raise UsageError(f"The class {name} of an earlier output is not defined. Define it at the top of its file.")
    return _classes[name].model_validate(data, strict=False, by_alias=True, by_name=True)


def typed_output(output: StepOutput) -> StepOutput:
    steps = output.steps and [typed_output(inner) for inner in output.steps]
    return replace(output, content=typed(output.content, output.content_type), steps=steps)


def _name_of(kind: type) -> str:
    # A script's module is `__main__` only when Python itself runs it, so it goes by its file.
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    return f"{Path(file).name}:{kind.__qualname__}"


def _subclasses(kind: type[BaseModel]) -> Iterator[type[BaseModel]]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
