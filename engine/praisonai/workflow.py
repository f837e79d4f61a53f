"""PraisonAI's AgentFlow, also known as Workflow and Pipeline, and its parser of YAML."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from flowdeck.engine.api.functions import get_run
from flowdeck.engine.flow import flow as engine
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.flow.plan import agents_of, walk
from flowdeck.engine.loading.loader import load_flow, parse_flow
from flowdeck.engine.praisonai.agents import launch_options, read_model
from flowdeck.engine.praisonai.arguments import own_fields
from flowdeck.engine.praisonai.results import FlowResult, flow_result
from flowdeck.engine.praisonai.steps import to_steps

# The variable that keeps `run(llm=...)` for a resume.
_DEFAULT_LLM = "default_llm"


class AgentFlow(engine.AgentFlow):
    # Values that are given to each run, and so are stored with it.
    _given: dict[str, Any] = {}

    def __init__(
        self,
        name: str = "",
        description: str = "",
        steps: list[Any] | None = None,
        variables: dict[str, Any] | None = None,
        **more: Any,
    ) -> None:
        llm = more.pop("llm", None)
        more["model"] = read_model(more.get("model") or llm)
        more |= {"name": name, "description": description, "steps": to_steps(steps or []), "variables": variables}
        super().__init__(**own_fields("AgentFlow", engine.AgentFlow, more))

    def run(  # type: ignore[override]
        self, input: Any = "", llm: str | None = None, verbose: bool = False, stream: bool | None = None, **more: Any
    ) -> FlowResult:
        flow = self._with_default(llm)
        return flow_result(flow, engine.AgentFlow.run(flow, _or_none(input), **self._launch(llm, more)))

    async def arun(  # type: ignore[override]
        self, input: Any = "", llm: str | None = None, verbose: bool = False, **more: Any
    ) -> FlowResult:
        flow = self._with_default(llm)
        return flow_result(flow, await engine.AgentFlow.arun(flow, _or_none(input), **self._launch(llm, more)))

    def resume(self, run_id: str, *, budget: dict[str, float] | None = None) -> FlowResult:  # type: ignore[override]
        flow = self._with_default(get_run(run_id).variables.get(_DEFAULT_LLM))
        return flow_result(flow, engine.AgentFlow.resume(flow, run_id, budget=budget))

    start = run  # type: ignore[assignment]
    astart = arun

    def _with_default(self, llm: str | None) -> "AgentFlow":
        """`llm` is for agents that name no model, where the engine's `model=` overrides every agent's."""
        return self if llm is None else self.model_copy(update={"model": LLM.model_validate(read_model(llm))})

    def _launch(self, llm: str | None, more: dict[str, Any]) -> dict[str, Any]:
        options = launch_options(more)
        variables = self._given | options.get("variables", {}) | ({_DEFAULT_LLM: llm} if llm else {})
        return options | {"variables": variables}


def _or_none(given: Any) -> Any:
    """An empty input leaves the flow's default in force."""
    return None if given == "" else given


class YAMLWorkflowParser:
    def __init__(self, tool_registry: dict[str, Callable[..., Any]] | None = None) -> None:
        self.tool_registry = tool_registry or {}

    def register_tool(self, name: str, tool: Callable[..., Any]) -> None:
        self.tool_registry[name] = tool

    def parse_file(self, file_path: str | PathLike[str], extra_vars: dict[str, Any] | None = None) -> AgentFlow:
        if not Path(file_path).exists():
            raise FileNotFoundError(f"There is no file {file_path}.")
        return self._equipped(load_flow(file_path), extra_vars)

    def parse_string(self, yaml_content: str, extra_vars: dict[str, Any] | None = None) -> AgentFlow:
        return self._equipped(parse_flow(yaml_content), extra_vars)

    def _equipped(self, loaded: engine.AgentFlow, extra_vars: dict[str, Any] | None) -> AgentFlow:
        uses = [use for step, _ in walk(loaded) for agent, _ in agents_of(step) for use in agent.tools]
        for use in uses:
            use.function = self.tool_registry.get(use.name, use.function)
        flow = AgentFlow.model_construct(loaded.model_fields_set, **dict(loaded))
        flow._given = extra_vars or {}
        return flow
