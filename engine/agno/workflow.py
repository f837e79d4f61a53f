"""Agno's Workflow."""

from typing import Any

from flowdeck.engine.agno import functions
from flowdeck.engine.agno.arguments import refuse_rest
from flowdeck.engine.agno.running import AgnoRunnable
from flowdeck.engine.agno.steps import to_steps
from flowdeck.engine.api.peers import UnsupportedArgumentError, take
from flowdeck.engine.execution.frame import Dialect, Frame
from flowdeck.engine.flow.flow import AgentFlow


class Workflow(AgnoRunnable, AgentFlow, Dialect):
    _state: dict[str, Any] = {}

    def __init__(
        self,
        *,
        steps: Any,
        id: str | None = None,
        name: str | None = None,
        description: str | None = None,
        session_state: dict[str, Any] | None = None,
        **more: Any,
    ) -> None:
        own = take(more, ("model", "budget", "requests_per_minute"))
        refuse_rest("Workflow", more)
        if callable(steps):
            raise UnsupportedArgumentError("Workflow(steps=function) is not supported. Write steps=[function].")
        super().__init__(
            name=name or id or "",
            description=description or "",
            steps=to_steps(steps),
            variables={functions.STATE: session_state} if session_state else {},
            **own,
        )
        self._state = session_state or {}

    def adapt(self, frame: Frame) -> Frame:
        return functions.adapt(frame)
