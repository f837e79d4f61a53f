"""Calls a user's function, whether it is plain, async or a generator."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from flowdeck.engine.base.ambient import current_owner
from flowdeck.engine.base.context import StepResult
from flowdeck.engine.base.data import as_text, to_data
from flowdeck.engine.base.opened_files import start_listening
from flowdeck.engine.base.threads import Call, in_thread
from flowdeck.engine.base.user_code import source_digest

# Asking `inspect` whether one of these is awaitable or a generator costs more than a quick function does.
_PLAIN = frozenset((str, dict, list, int, float, bool, type(None), StepResult))


class CancelledWithinError(Exception):
    """A function was cancelled, and not by the runner."""


@dataclass(frozen=True, slots=True)
class _End:
    returned: Any = None


@dataclass(frozen=True, slots=True)
class Function:
    call: Callable[..., Any]
    source: str
    # Whether calling it only makes a coroutine or an async generator, and so cannot block.
    is_async: bool
    # Digests of what else a rerun compares.
    depends: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, call: Callable[..., Any]) -> "Function":
        start_listening()
        return cls(call, source_digest(call), inspect.iscoroutinefunction(call) or inspect.isasyncgenfunction(call))

    async def __call__(self, on_piece: Callable[[str], None], /, *arguments: Any, **keywords: Any) -> Any:
        try:
            return await self._result(on_piece, partial(self.call, *arguments, **keywords))
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            # Left as it is, this would pass for the runner's own cancelling of the step, which is no failure.
            raise CancelledWithinError("something that it awaited was cancelled") from None

    async def _result(self, on_piece: Callable[[str], None], call: Callable[[], Any]) -> Any:
        """Makes the call. A generator's pieces go to `on_piece`, and are joined unless it gives an output too."""
        value = call() if self.is_async else await _in_users_thread(call)
        if type(value) in _PLAIN:
            return value
        if inspect.isawaitable(value):
            return await value
        if not inspect.isgenerator(value) and not inspect.isasyncgen(value):
            return value
        pieces, result = [], StepResult()
        while not isinstance(piece := await _next_piece(value), _End):
            if isinstance(piece, StepResult):
                result = piece
            else:
                pieces.append(as_text(to_data(piece)))
                on_piece(pieces[-1])
        if isinstance(piece.returned, StepResult):
            result = piece.returned
        elif piece.returned is not None:
            result = replace(result, output=piece.returned)
        return replace(result, output="".join(pieces)) if result.output is None and pieces else result


async def _in_users_thread(call: Callable[[], Any]) -> Any:
    """Makes the call, unless an earlier try that was cut off has finished it after all."""
    owner = current_owner.get()
    if owner and owner.late_result:
        return owner.late_result[0]
    return await in_thread(call, partial(_leave_running, is_whole=True))


def _leave_running(call: Call, *, is_whole: bool = False) -> None:
    if owner := current_owner.get():
        owner.left_running, owner.left_whole_call = call, is_whole


async def _next_piece(generator: Any) -> Any:
    if inspect.isasyncgen(generator):
        return await anext(generator, _End())
    return await in_thread(partial(_advance, generator), _leave_running)


def _advance(generator: Any) -> Any:
    try:
        return next(generator)
    except StopIteration as end:
        return _End(end.value)
