"""Calls a user's function as an effect."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from flowdeck.engine.base.ambient import current_owner
from flowdeck.engine.base.code_dependencies import code_dependencies
from flowdeck.engine.base.context import ALL_NAMES, StepResult, WorkflowContext
from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.base.user_code import describe_error, load_function
from flowdeck.engine.base.user_functions import Function
from flowdeck.engine.execution.effects import Effect, Outcome, also_in_rehearsal, from_script, perform
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.reuse_decision import variable_digest
from flowdeck.engine.execution.scope import PREVIOUS
from flowdeck.engine.flow.base import code_name
from flowdeck.engine.journal.payloads import FunctionResult


async def call_function(
    frame: Frame,
    name: str,
    code: Any,
    *,
    stub: Data = None,
    repeatable: bool = True,
    convert: Callable[[Any], Data] | None = None,
) -> FunctionResult:
    """Calls the function, or replays its call. `stub` is its output in a rehearsal."""
    frame = frame.adapted()
    run, scope = frame.run, frame.scope
    label = code_name(code)
    notes = tuple(note for _, note in frame.feedback)
    script_keys = (frame.address, frame.plan.name, label) if name == "function" else (label,)
    # Under `flowdeck test`, a function that the case does not script runs for real.
    is_scripted = run.script is not None and (run.rehearsing or run.script.has(script_keys))
    function = None if is_scripted else await _load(frame, code)

    async def action() -> Outcome:
        assert function
        context = WorkflowContext(
            scope.input, scope.previous, scope, frame.plan.name, notes, run.folder, run.environment
        )
        pieces: list[str] = []

        def stream(piece: str) -> None:
            pieces.append(piece)
            run.journal.stream(frame.address, piece)

        try:
            outcome = Outcome(_as_result(await function(stream, context), convert))
            # The store drops the pieces, and `text` events are then made from the output.
            if pieces and isinstance(output := outcome.result.get("output"), str) and output == "".join(pieces):
                outcome.result["streamed"] = True
        except (Exception, SystemExit) as error:
            outcome = Outcome(error=describe_error(error))
        # What a try that finished late had read is not known, so it may have been anything.
        is_late = (owner := current_owner.get()) and owner.late_result
        read = [ALL_NAMES, *scope] if is_late else context.variables.read
        outcome.reads = {name: variable_digest(frame, name) for name in sorted(read)}
        return outcome

    fingerprint = digest([label, run.digest_of(scope["input"]), run.digest_of(scope[PREVIOUS]), notes])
    rehearse = also_in_rehearsal(action) if function else from_script(script_keys, stub, as_function=True)
    source, depends = (function.source, function.depends) if function else ("", {})
    effect = Effect(name, "function", fingerprint, rehearse, repeatable=repeatable, source=source, depends=depends)
    result: FunctionResult = await perform(frame, effect, action)
    return result


def _as_result(value: Any, convert: Callable[[Any], Data] | None) -> FunctionResult:
    if not isinstance(value, StepResult):
        return {"output": convert(value) if convert else value}
    result: FunctionResult = {} if value.output is None else {"output": value.output}
    result["variables"], result["stop"] = dict(value.variables), bool(value.stop)
    return result


async def _load(frame: Frame, code: Any) -> Function:
    key = (frame.flow.origin.path, code) if isinstance(code, str) else id(code)
    if key not in frame.run.functions:
        try:
            call = await in_thread(partial(load_function, code, frame.flow_folder)) if isinstance(code, str) else code
        except UsageError as error:
            raise frame.fail(str(error), "function") from error
        named = frame.flow_folder / code.rpartition(":")[0] if isinstance(code, str) else None
        depends = code_dependencies(call, frame.flow_folder, named)
        frame.run.functions[key] = replace(Function.of(call), depends=depends)
    return frame.run.functions[key]
