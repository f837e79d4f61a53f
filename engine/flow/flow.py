"""A whole flow, the step that includes one, and task graphs."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, Field, ModelWrapValidatorHandler, model_validator
from pydantic.json_schema import SkipJsonSchema

from flowdeck.engine.flow.agents import LLM, Agent, McpServer
from flowdeck.engine.flow.base import UNCHECKED, Condition, Count, Part
from flowdeck.engine.flow.inputs import Input
from flowdeck.engine.flow.problems import Problem
from flowdeck.engine.flow.runnable import Runnable
from flowdeck.engine.flow.steps import BaseStep, Step, StepList
from flowdeck.engine.language.conditions import DictCondition


@dataclass(frozen=True)
class Origin:
    """Where a flow came from. All empty for one that was built in a notebook or a function."""

    # The absolute path of its YAML or Python file.
    path: str = ""
    # The text of every file that loading read, by absolute path. A run carries these with it.
    files: dict[str, str] = field(default_factory=dict)
    # In a Python file, the global that holds it.
    variable: str = ""
    warnings: tuple[Problem, ...] = ()


class Budget(Part):
    usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    tokens: int | None = Field(default=None, ge=0)
    calls: int | None = Field(default=None, ge=0)


class AgentFlow(Part, Runnable):
    steps: StepList = Field(min_length=1)
    name: str = ""
    description: str = ""
    model: LLM | None = Field(default=None, validation_alias=AliasChoices("model", "llm"))
    input: Any = None
    inputs: dict[str, Input] = {}
    variables: dict[str, Any] = {}
    budget: Budget = Field(default_factory=Budget)
    requests_per_minute: Count | None = None
    mcp_servers: dict[str, McpServer] = {}
    strict: bool = False
    # "hierarchical" has a manager accept or fail the output of each model step.
    process: Literal["sequential", "hierarchical"] = "sequential"
    manager_llm: LLM | None = None
    origin: SkipJsonSchema[Annotated[Origin, UNCHECKED]] = Field(default_factory=Origin, exclude=True, repr=False)

    @property
    def folder(self) -> Path | None:
        """What the paths written in the flow are relative to."""
        return Path(self.origin.path).parent if self.origin.path else None

    @property
    def title(self) -> str:
        return self.name or Path(self.origin.path).stem or "flow"

    def as_flow(self) -> "AgentFlow":
        return self

    def as_step(self) -> BaseStep:
        return Include(workflow=self)


class Include(BaseStep):
    kind = "include"

    workflow: AgentFlow
    input: Any = None

    def branches(self) -> dict[str, list[BaseStep]]:
        return {"": self.workflow.steps}


class Task(Step):
    """A step of a task graph, with the edges that leave it."""

    task_type: Literal["task", "decision"] = "task"
    # A decision's labels and their tasks. Written as `condition`, or `routing`.
    routing: Any = None
    next_tasks: list[str] = []
    when: Condition | None = None
    then_task: str = ""
    else_task: str = ""
    should_run: Condition | None = None
    max_visits: Count | None = None
    is_start: bool = False
    # `context` and `next_tasks` as Python gave them. An unnamed task's name is settled only in its graph.
    _links: dict[str, list["Task | str"]] = {}

    @model_validator(mode="before")
    @classmethod
    def _task_words(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = dict(given)
        if "description" in given:
            given.setdefault("action", given.pop("description"))
        if isinstance(given.get("condition"), dict) or hasattr(given.get("condition"), "get_target"):
            given["routing"] = given.pop("condition")
        if isinstance(routes := given.get("routing"), dict):
            given["routing"] = DictCondition(
                {str(label): [to] if isinstance(to, str) else list(to or []) for label, to in routes.items()}
            )
        if isinstance(given.get("routing"), DictCondition):
            given.setdefault("task_type", "decision")
        return given

    @model_validator(mode="wrap")
    @classmethod
    def _links_to_tasks(cls, given: Any, build: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(given, dict):
            return build(given)
        links = {key: given[key] for key in ("context", "next_tasks") if isinstance(given.get(key), list)}
        task = build(given | _by_name(links, {}))
        task._links = links
        return task

    @model_validator(mode="after")
    def _complete_edges(self) -> Self:
        if self.task_type == "decision" and not (isinstance(self.routing, DictCondition) and self.routing.routes):
            raise ValueError("a decision task needs `condition: {label: [tasks]}`")
        if self.should_run is not None and self.condition is not None:
            raise ValueError("a task takes one of `should_run` and `condition`")
        if (self.when is None) == bool(self.then_task or self.else_task):
            raise ValueError("`when` goes together with `then_task` or `else_task`")
        return self

    def as_step(self) -> BaseStep:
        """Among plain steps."""
        if self.routing is not None or self.when is not None or self.next_tasks:
            raise ValueError(
                f"the task `{self.output_name}` leads to other tasks, which only works in "
                '`AgentTeam(tasks=[...], process="workflow")`'
            )
        return (
            self
            if self.should_run is None
            else self.model_copy(update={"condition": self.should_run, "should_run": None})
        )

    @property
    def targets(self) -> list[str]:
        """Every task that this one may lead to."""
        routes = self.routing.routes.values() if isinstance(self.routing, DictCondition) else []
        routed = [name for names in routes for name in ([names] if isinstance(names, str) else names)]
        return [name for name in (*routed, self.then_task, self.else_task, *self.next_tasks) if name and name != "exit"]


def _by_name(links: dict[str, list[Task | str]], names: dict[int, str]) -> dict[str, list[str]]:
    return {
        key: [names.get(id(task), task.output_name) if isinstance(task, Task) else task for task in tasks]
        for key, tasks in links.items()
    }


class AgentTeam(BaseStep, Runnable):
    """A task graph: a step, or a flow of its own."""

    kind = "tasks"

    tasks: list[Task] = Field(min_length=1)
    # Further agents that a manager may hand tasks to.
    agents: list[Agent] = []
    process: Literal["sequential", "workflow", "hierarchical"] = "sequential"
    manager_llm: LLM | None = None
    max_visits: Count = 10

    @model_validator(mode="before")
    @classmethod
    def _a_task_for_each_agent(cls, given: Any) -> Any:
        if isinstance(given, dict) and "tasks" not in given and isinstance(given.get("agents"), list):
            return {**given, "tasks": [Task(agent=agent) for agent in given["agents"]]}
        return given

    @model_validator(mode="after")
    def _name_linked_tasks(self) -> Self:
        """Unnamed tasks of one agent all go by its name, which a link to one of them could not tell apart."""
        uses = Counter(task.output_name for task in self.tasks)
        linked = {id(target) for task in self.tasks for targets in task._links.values() for target in targets}
        names = {
            id(task): f"{task.output_name}_{number}"
            for number, task in enumerate(self.tasks, 1)
            if id(task) in linked and not task.name and uses[task.output_name] > 1
        }
        if names:
            self.tasks = [
                task.model_copy(update={"name": names.get(id(task), task.name), **_by_name(task._links, names)})
                for task in self.tasks
            ]
        return self

    def branches(self) -> dict[str, list[BaseStep]]:
        return {"": list(self.tasks)}
