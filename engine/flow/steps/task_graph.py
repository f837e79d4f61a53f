"""Task graphs: the `tasks` step and its tasks."""

from collections import Counter
from typing import Any, Literal, Self

from pydantic import Field, ModelWrapValidatorHandler, model_validator

from flowdeck.engine.flow.agents import LLM, Agent
from flowdeck.engine.flow.base import Condition, Count, is_code, keys_of
from flowdeck.engine.flow.runnable import Runnable
from flowdeck.engine.flow.steps import shapes
from flowdeck.engine.flow.steps.base import BaseStep
from flowdeck.engine.flow.steps.kind import Keys, Names, Needs, Reader, StepKind, Written
from flowdeck.engine.flow.steps.work import Step, worker_fields
from flowdeck.engine.flow.yaml_nodes import YamlNode
from flowdeck.engine.journal.labels import Label
from flowdeck.engine.language.conditions import DictCondition

__all__ = ["AgentTeam", "Task"]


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
        """Returns the task as a plain step, outside any graph."""
        if self.routing is not None or self.when is not None or self.next_tasks:
            raise ValueError(
                f"the task `{self.output_name}` leads to other tasks, which only works in "
                '`AgentTeam(tasks=[...], process="workflow")`'
            )
        if self.should_run is None:
            return self
        return self.model_copy(update={"condition": self.should_run, "should_run": None})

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
        """Numbers the unnamed tasks of one agent that others link to, since all of them would go by its name."""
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


GRAPH = ("process", "manager_llm", "max_visits")
TASK = ("function", "description", *keys_of(Task))


def _read_tasks(reader: Reader, written: Written) -> AgentTeam:
    value, entries = written.value, written.beside
    if isinstance(value.value, list):
        named = [(f"task_{number}", task) for number, task in enumerate(value.value, 1)]
    else:
        named = list(reader.entries(value).items())
    tasks = [_read_task(reader, name, task) for name, task in named]
    agents = [reader.agent(agent) for agent in entries["agents"].items] if "agents" in entries else []
    return reader.build(AgentTeam, written.node, entries | {"tasks": value}, tasks=tasks, agents=agents)


def _read_task(reader: Reader, name: str, node: YamlNode) -> Task:
    entries = reader.task_entries(node)
    # In a map the key is the name, since that is what other tasks point to.
    if "name" in entries and node.key and entries["name"].text != name:
        message = f"`name` has no effect: this task goes by its key, `{name}`. Take it out, or change the key."
        reader.findings.warn(entries["name"].head, message)
    if node.key or "name" not in entries:
        entries["name"] = node.holding(name)
    if "description" in entries and "action" in entries:
        reader.findings.warn(entries["description"].head, "Beside `action`, `description` is not sent. Join the two.")
    if "description" in entries:
        entries.setdefault("action", entries.pop("description"))
    ready: dict[str, Any] = dict(reader.worker(entries))
    if "condition" in entries and isinstance(entries["condition"].value, dict):
        entries["routing"] = entries.pop("condition")
    if "routing" in entries:
        routes = reader.entries(entries["routing"])
        ready["routing"] = {label: [reader.text(item) for item in to.items] for label, to in routes.items()}
    return reader.build(Task, node, worker_fields(entries), **ready)


def _graph_names(step: AgentTeam, names: Names) -> None:
    may_return = step.process != "sequential"
    for agent in step.agents if may_return else ():
        names.member(agent)
    with names.rounds(really=may_return):
        names.steps(step.tasks)


def _graph_needs(step: AgentTeam) -> Needs:
    return "code" if any(is_code(task.when) or is_code(task.should_run) for task in step.tasks) else "nothing"


KINDS = (
    StepKind(
        name="tasks",
        model=AgentTeam,
        help="A task graph.",
        keys=Keys(value=shapes.TASKS, beside=(*GRAPH, "agents"), shapes={"agents": shapes.some(shapes.AGENT)}),
        read=_read_tasks,
        names=_graph_names,
        about=lambda step: step.process,
        label=Label(template="{} tasks"),
        needs=_graph_needs,
    ),
)
