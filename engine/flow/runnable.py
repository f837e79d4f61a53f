"""The methods that run a flow, a task graph, an agent or a team from Python."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from flowdeck.engine.flow.flow import AgentFlow
    from flowdeck.engine.journal.result import RunResult

Folder: TypeAlias = str | PathLike[str]
Paths: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]]


class Runnable:
    if TYPE_CHECKING:
        # Hidden from pydantic, as each model declares its own.
        name: str

    def as_flow(self) -> "AgentFlow":
        from flowdeck.engine.flow.flow import AgentFlow

        return AgentFlow(name=self.name, steps=[self])

    def run(
        self,
        input: Any = None,
        *,
        variables: dict[str, Any] | None = None,
        model: str | None = None,
        rehearse: bool = False,
        skip_missing_tools: bool = False,
        strict: bool = False,
        attach: Paths = (),
    ) -> "RunResult":
        """Runs to the end, or until nothing can move without a person."""
        from flowdeck.engine.api import functions as api
        from flowdeck.engine.base.blocking import blocking

        return blocking(api.start(self, input, variables, model, rehearse, skip_missing_tools, strict, attach))

    start = run

    async def arun(
        self,
        input: Any = None,
        *,
        variables: dict[str, Any] | None = None,
        model: str | None = None,
        rehearse: bool = False,
        skip_missing_tools: bool = False,
        strict: bool = False,
        attach: Paths = (),
    ) -> "RunResult":
        from flowdeck.engine.api import functions as api

        return await api.start(self, input, variables, model, rehearse, skip_missing_tools, strict, attach)

    def resume(
        self, run_id: str, *, budget: dict[str, float] | None = None, folder: Folder | None = None
    ) -> "RunResult":
        """Goes on with a run of this flow. It is the only way for a flow that has no file."""
        from flowdeck.engine.api import functions as api
        from flowdeck.engine.base.blocking import blocking

        return blocking(api.resume_flow(run_id, budget, self.as_flow(), folder))

    async def aresume(
        self, run_id: str, *, budget: dict[str, float] | None = None, folder: Folder | None = None
    ) -> "RunResult":
        from flowdeck.engine.api import functions as api

        return await api.resume_flow(run_id, budget, self.as_flow(), folder)
