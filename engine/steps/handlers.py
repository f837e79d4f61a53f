"""The table of handlers. A handler runs one kind of step, and `@handles(Model)` enters it here."""

import pkgutil
from collections.abc import Awaitable, Callable, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

from flowdeck.engine.base.context import StepResult
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.flow.steps.kind import S

Handler: TypeAlias = Callable[[S, Frame], Awaitable[StepResult]]

_HANDLERS: dict[str, Handler[Any]] = {}


def handles(model: type[S]) -> Callable[[Handler[S]], Handler[S]]:
    def enter(handler: Handler[S]) -> Handler[S]:
        _HANDLERS[model.kind] = handler
        return handler

    return enter


@cache
def handlers() -> Mapping[str, Handler[Any]]:
    """Imports this package's modules on first use, since those of containers import the interpreter in turn."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")
    return _HANDLERS
