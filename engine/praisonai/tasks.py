"""PraisonAI's Task."""

from collections.abc import Callable, Mapping
from typing import Any

from flowdeck.engine.api.peers import UnsupportedArgumentError
from flowdeck.engine.flow import steps as engine
from flowdeck.engine.flow.agents import Agent, ToolUse
from flowdeck.engine.flow.checks import as_list
from flowdeck.engine.flow.steps import BaseStep
from flowdeck.engine.language.conditions import evaluate_condition
from flowdeck.engine.praisonai import handlers
from flowdeck.engine.praisonai.arguments import own_fields

_ON_ERROR = {"stop": "fail", "retry": "fail", "continue": "skip"}
_HANDLER_RETRIES = 3


class Task:
    """Becomes the engine's Task when its flow is built. It is no subclass, as `condition` means another thing there."""

    def __init__(
        self,
        description: str | None = None,
        expected_output: str | None = None,
        agent: Agent | None = None,
        name: str | None = None,
        tools: list[Any] | None = None,
        context: list[Any] | None = None,
        *,
        action: str | None = None,
        handler: Callable[..., Any] | None = None,
        should_run: Any = None,
        condition: Any = None,
        routing: Any = None,
        next_tasks: list[Any] | None = None,
        when: Any = None,
        then_task: str | None = None,
        else_task: str | None = None,
        max_retries: int | None = None,
        on_error: str = "stop",
        skip_on_failure: bool = False,
        **more: Any,
    ) -> None:
        self.action = description if action is None else action
        self.description = description or action
        self.expected_output, self.agent, self.name, self.tools = expected_output, agent, name, tools or []
        self.context = context or more.pop("depends_on", None) or []
        self.handler, self.should_run = handler, should_run
        self.condition = self.routing = routing or condition or {}
        self.next_tasks = next_tasks or []
        self.when, self.then_task, self.else_task = when, then_task, else_task
        self.max_retries = max_retries
        self.on_error = "continue" if skip_on_failure else on_error
        if schema := more.pop("output_pydantic", None):
            more["output_json"] = schema
        # The engine always makes the folder of an `output_file`.
        more.pop("create_directory", None)
        rules = [more.pop(key) for key in ("guardrail", "guardrails") if more.get(key) and isinstance(more[key], str)]
        if rules:
            more["verify"] = [*as_list(more.get("verify", [])), *({"judge": rule} for rule in rules)]
        self._own = own_fields("Task", engine.Task, more)

    def evaluate_when(self, context: Mapping[str, Any]) -> bool:
        """Whether `when` holds for these variables. It does if there is none."""
        return self.when is None or evaluate_condition(self.when, dict(context), context.get("previous_output"))

    def get_next_task(self, context: Mapping[str, Any]) -> str | None:
        return self.then_task if self.evaluate_when(context) else self.else_task

    def as_step(self) -> BaseStep:
        return self.translated({}).as_step()

    def translated(self, names: Mapping[int, str]) -> engine.Task:
        """`names` holds the names that its graph gives to tasks, by their ids."""
        fields = {
            "name": names.get(id(self), self.name),
            "expected_output": self.expected_output,
            "context": [_link(task, names) for task in self.context] or None,
            "next_tasks": [_link(task, names) for task in self.next_tasks],
            "should_run": handlers.condition(self.should_run),
            "condition": self.condition or None,
            "when": handlers.condition(self.when),
            "then_task": self.then_task,
            "else_task": self.else_task,
            "on_error": _ON_ERROR.get(self.on_error, self.on_error),
            "max_retries": self.max_retries,
        }
        given = {name: value for name, value in fields.items() if value is not None}
        return engine.Task(**self._work() | given | self._own)

    def _work(self) -> dict[str, Any]:
        if self.handler is not None:
            return {"executor": handlers.handler(self.handler), "max_retries": _HANDLER_RETRIES}
        agent = self.agent
        if self.tools:
            tools = [ToolUse.model_validate(tool) for tool in self.tools]
            agent = (agent or Agent()).model_copy(update={"tools": tools})
        return {"agent": agent, "action": self.action or ""}


def _link(task: Any, names: Mapping[int, str]) -> Any:
    if not isinstance(task, Task):
        return task
    if name := names.get(id(task), task.name):
        return name
    raise UnsupportedArgumentError("A Task in `context` or `next_tasks` needs a name=.")
