"""PraisonAI's Agent and AgentTeam."""

from typing import Any

from flowdeck.engine.api.peers import key_variable, take
from flowdeck.engine.flow import agents, flow, steps
from flowdeck.engine.flow.runnable import Runnable
from flowdeck.engine.praisonai.arguments import own_fields, refuse_rest
from flowdeck.engine.praisonai.results import Reply
from flowdeck.engine.praisonai.tasks import Task


class _Replying(Runnable):
    """Each method returns text, and raises RunError unless the run completes."""

    def run(self, prompt: Any = None, **options: Any) -> Reply:  # type: ignore[override]
        prompt = options.pop("content", prompt)
        return Reply.of(super().run(prompt, **launch_options(options)))

    async def arun(self, prompt: Any = None, **options: Any) -> Reply:  # type: ignore[override]
        prompt = options.pop("content", prompt)
        return Reply.of(await super().arun(prompt, **launch_options(options)))

    def resume(self, run_id: str, *, budget: dict[str, float] | None = None) -> Reply:  # type: ignore[override]
        return Reply.of(super().resume(run_id, budget=budget))

    start = chat = run  # type: ignore[assignment]
    astart = achat = arun


def launch_options(options: dict[str, Any]) -> dict[str, Any]:
    own = take(options, ("variables", "model", "rehearse", "skip_missing_tools"))
    refuse_rest("start", options)
    return own


def read_model(llm: Any, **settings: Any) -> Any:
    """A name, or a dict such as {"model": ..., "temperature": ...}, with the settings that were given beside it."""
    settings = {name: value for name, value in settings.items() if value is not None}
    if not settings and not isinstance(llm, dict):
        return llm
    if isinstance(llm, agents.LLM):
        llm = llm.model_dump(exclude_unset=True)
    given = (llm if isinstance(llm, dict) else {"model": llm}) | settings
    if key := given.pop("api_key", None):
        given["api_key_env"] = key_variable("Agent", key)
    if "api_base" in given:
        given["base_url"] = given.pop("api_base")
    fields = take(given, agents.LLM.model_fields)
    return fields | {"options": fields.get("options", {}) | given}


class Agent(_Replying, agents.Agent):
    def __init__(
        self,
        name: str | None = None,
        role: str | None = None,
        goal: str | None = None,
        backstory: str | None = None,
        instructions: str | None = None,
        llm: Any = None,
        model: Any = None,
        **more: Any,
    ) -> None:
        settings = take(more, ("base_url", "api_key", "reasoning_effort"))
        more |= {"name": name, "role": role, "goal": goal, "backstory": backstory, "instructions": instructions}
        super().__init__(llm=read_model(model or llm, **settings), **own_fields("Agent", agents.Agent, more))


class AgentTeam(_Replying, steps.AgentTeam):
    # What belongs to the flow around the tasks.
    _flow_fields: dict[str, Any] = {}

    def __init__(
        self,
        agents: list[Any] | None = None,
        tasks: list[Any] | None = None,
        process: str = "sequential",
        manager_llm: Any = None,
        name: str | None = None,
        variables: dict[str, Any] | None = None,
        llm: Any = None,
        model: Any = None,
        **more: Any,
    ) -> None:
        if tasks is not None:
            own = [task for task in tasks if isinstance(task, Task)]
            names = {id(task): task.name or f"task_{number}" for number, task in enumerate(own, 1)}
            tasks = [task.translated(names) if isinstance(task, Task) else task for task in tasks]
        more |= {"agents": agents, "tasks": tasks, "process": process, "name": name}
        super().__init__(manager_llm=read_model(manager_llm), **own_fields("AgentTeam", steps.AgentTeam, more))
        self._flow_fields = {"variables": variables or {}, "model": read_model(model or llm)}

    def as_flow(self) -> flow.AgentFlow:
        return flow.AgentFlow(name=self.name, steps=[self], **self._flow_fields)
