"""Agno's methods that run a workflow, an agent or a team."""

import re
from typing import TYPE_CHECKING, Any

from flowdeck.engine.agno.arguments import refuse_rest
from flowdeck.engine.agno.content_types import type_name, typed_output
from flowdeck.engine.agno.functions import ADDITIONAL_DATA, INPUT_TYPE, STATE
from flowdeck.engine.agno.outputs import Outputs
from flowdeck.engine.agno.types import RunOutput, RunStatus
from flowdeck.engine.api.peers import RunError, take, view_of
from flowdeck.engine.base.data import block_text, to_data
from flowdeck.engine.flow.runnable import Runnable
from flowdeck.engine.journal.result import RunResult

# What a terminal would obey.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class AgnoRunnable(Runnable):
    """Each method raises RunError if the run fails or is cancelled."""

    if TYPE_CHECKING:
        _state: dict[str, Any]

    def run(self, input: Any = None, additional_data: Any = None, **options: Any) -> RunOutput:  # type: ignore[override]
        return self._output(super().run(input, **self._launch(input, additional_data, options)))

    async def arun(self, input: Any = None, additional_data: Any = None, **options: Any) -> RunOutput:  # type: ignore[override]
        return self._output(await super().arun(input, **self._launch(input, additional_data, options)))

    def resume(self, run_id: str, *, budget: dict[str, float] | None = None) -> RunOutput:  # type: ignore[override]
        return self._output(super().resume(run_id, budget=budget))

    def print_response(self, input: Any = None, additional_data: Any = None, **options: Any) -> None:
        """Prints the content as plain text, once the run has ended."""
        take(options, ("stream", "stream_events"))
        _print(self.run(input, additional_data, **options))

    async def aprint_response(self, input: Any = None, additional_data: Any = None, **options: Any) -> None:
        take(options, ("stream", "stream_events"))
        _print(await self.arun(input, additional_data, **options))

    def _launch(self, input: Any, additional_data: Any, options: dict[str, Any]) -> dict[str, Any]:
        variables = {ADDITIONAL_DATA: additional_data, INPUT_TYPE: type_name(type(input)) or None}
        variables[STATE] = self._state | (options.pop(STATE, None) or {}) or None
        own = take(options, ("model", "rehearse", "skip_missing_tools"))
        refuse_rest("run", options)
        return own | {"variables": {name: value for name, value in variables.items() if value is not None}}

    def _output(self, result: RunResult) -> RunOutput:
        if result.status not in ("completed", "waiting"):
            raise RunError(result)
        view = view_of(result)
        outputs = [typed_output(output) for output in Outputs(self.as_flow(), view).of_all(view.root.children)]
        is_complete = result.status == "completed"
        return RunOutput(
            content=outputs[-1].innermost().content if outputs and is_complete else None,
            status=RunStatus.completed if is_complete else RunStatus.paused,
            run_id=view.id,
            step_results=outputs,
            session_state=result.variables.get(STATE, {}),
            result=result,
        )


def _print(output: RunOutput) -> None:
    lines = [f"Warning: {warning}" for warning in output.result.warnings]
    lines += [f"{review.step} waits for a person: flowdeck approve {review.id}" for review in output.result.reviews]
    if output.content is not None:
        lines.append(block_text(to_data(output.content)))
    print(_CONTROL.sub("", "\n".join(lines)))  # noqa: T201
