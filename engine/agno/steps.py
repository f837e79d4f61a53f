"""Agno's steps, each of which is one of the engine's under Agno's arguments."""

from collections.abc import Callable
from functools import partial
from typing import Any

from flowdeck.engine.agno import functions
from flowdeck.engine.agno.arguments import refuse_rest
from flowdeck.engine.api.peers import UnsupportedArgumentError, take
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.flow import steps as engine
from flowdeck.engine.flow.agents import Agent, Team
from flowdeck.engine.flow.flow import AgentFlow, Include

# Flowdeck's own keys, which stand in for Agno's `human_review`.
_OWN_KEYS = ("confirm", "review", "on_error", "timeout", "idempotent")
_FUNCTION_RETRIES = 3


class _NestedWorkflow(Include):
    contains_stop = True


class Step(engine.Step):
    # The step that runs in this one's place, for a nested workflow.
    _nested: Include | None = None

    def __init__(
        self,
        name: str | None = None,
        agent: Agent | None = None,
        team: Team | None = None,
        executor: Callable[..., Any] | None = None,
        workflow: AgentFlow | None = None,
        step_id: str | None = None,
        description: str | None = None,
        max_retries: int | None = None,
        skip_on_failure: bool = False,
        **more: Any,
    ) -> None:
        if [agent, team, executor, workflow].count(None) != 3:
            raise ValueError(f"The Step {name!r} needs exactly one of agent=, team=, executor= and workflow=.")
        keys: dict[str, Any] = {"on_error": "skip" if skip_on_failure else "fail", "retry_delay": 0}
        keys |= take(more, _OWN_KEYS)
        refuse_rest("Step", more)
        if max_retries is None:
            # A model call has retries of its own.
            max_retries = _FUNCTION_RETRIES if executor else 0
        keys["max_retries"] = max_retries
        if executor is not None:
            name = name or getattr(executor, "__name__", "")
            work: dict[str, Any] = {"executor": functions.executor(executor)}
        else:
            schema = getattr(agent or team, "_output_schema", None)
            work = {"agent": agent, "team": team, "action": "{{input}}", "output_json": schema}
        super().__init__(name=name or "", **work, **keys)
        if workflow is not None:
            if "review" in keys:
                raise UnsupportedArgumentError("Step(workflow=..., review=...) is not supported. Review its last Step.")
            self._nested = _NestedWorkflow(name=name or workflow.name, workflow=workflow, **keys)

    def as_step(self) -> engine.BaseStep:
        return self._nested or self


class Steps(engine.Steps):
    def __init__(
        self, name: str | None = None, description: str | None = None, steps: list[Any] | None = None, **more: Any
    ) -> None:
        refuse_rest("Steps", more)
        super().__init__(name=name or "", steps=to_steps(steps or []))


class Loop(engine.Repeat):
    # Whether a round starts from the output of the one before.
    _forwards: bool = False

    def __init__(
        self,
        steps: list[Any],
        name: str | None = None,
        description: str | None = None,
        max_iterations: int = 3,
        end_condition: Callable[..., Any] | None = None,
        forward_iteration_output: bool = False,
        **more: Any,
    ) -> None:
        refuse_rest("Loop", more)
        until = None
        if end_condition is not None:
            until = functions.end_condition(_function("Loop", "end_condition", end_condition))
        super().__init__(name=name or "", steps=to_steps(steps), max_iterations=max_iterations, until=until)
        self._forwards = forward_iteration_output


class Parallel(engine.Parallel):
    def __init__(self, *steps: Any, name: str | None = None, description: str | None = None, **more: Any) -> None:
        refuse_rest("Parallel", more)
        if steps and isinstance(steps[0], str):
            name, steps = name or steps[0], steps[1:]
        super().__init__(
            name=name or "", steps=to_steps(list(steps)), max_workers=len(steps) or 1, on_failure="fail_all"
        )


class Condition(engine.If):
    def __init__(
        self,
        steps: list[Any],
        evaluator: Callable[..., Any] | bool = True,
        else_steps: list[Any] | None = None,
        name: str | None = None,
        description: str | None = None,
        **more: Any,
    ) -> None:
        refuse_rest("Condition", more)
        if not isinstance(evaluator, bool):
            evaluator = functions.evaluator(_function("Condition", "evaluator", evaluator))
        super().__init__(
            name=name or "", condition=evaluator, then_steps=to_steps(steps), else_steps=to_steps(else_steps or [])
        )


class Router(engine.Route):
    def __init__(
        self,
        choices: list[Any],
        selector: Callable[..., Any] | None = None,
        name: str | None = None,
        description: str | None = None,
        **more: Any,
    ) -> None:
        refuse_rest("Router", more)
        routes: dict[str, engine.BaseStep] = {}
        for number, choice in enumerate(choices):
            step = Steps(f"steps_group_{number}", steps=choice) if isinstance(choice, list) else _to_step(choice)
            # The engine takes a route named `default` when nothing is picked.
            is_free = step.output_name not in ("", "default", *routes)
            routes[step.output_name if is_free else f"choice {number + 1}"] = step
        pick = functions.selector(
            _function("Router", "selector", selector), list(routes.values()), partial(_picked, routes, choices)
        )
        super().__init__(name=name or "", routes={key: [step] for key, step in routes.items()}, by=pick)


def _picked(routes: dict[str, engine.BaseStep], choices: list[Any], picked: Any) -> list[str]:
    """The routes for what a selector returned: a choice or its name, a list of those, or None."""
    if picked is None:
        return []
    for (key, step), choice in zip(routes.items(), choices, strict=True):
        if picked is step or picked is choice or (isinstance(picked, str) and picked == step.output_name):
            return [key]
    if not isinstance(picked, list):
        shown = picked if isinstance(picked, str) else getattr(picked, "name", picked)
        raise UsageError(f"the selector returned {shown!r}, which is not one of its choices: {', '.join(routes)}")
    keys = [key for each in picked for key in _picked(routes, choices, each)]
    if len(set(keys)) < len(keys):
        raise UsageError("the selector returned one choice twice; to repeat a step, put it in a Loop")
    return keys


def _function(owner: str, argument: str, given: Any) -> Any:
    if not callable(given):
        raise UnsupportedArgumentError(f"{owner}({argument}={given!r}) is not supported. Write a Python function.")
    return given


def to_steps(given: Any) -> list[engine.BaseStep]:
    return [_to_step(item) for item in (given if isinstance(given, list | tuple) else [given])]


def _to_step(given: Any) -> engine.BaseStep:
    if isinstance(given, Step | Steps | Loop | Parallel | Condition | Router):
        return given.as_step()
    if isinstance(given, Agent):
        return Step(agent=given)
    if isinstance(given, Team):
        return Step(team=given)
    if isinstance(given, AgentFlow):
        return Step(workflow=given).as_step()
    if callable(given):
        return Step(executor=given)
    kind = f"{type(given).__module__}.{type(given).__name__}"
    raise ValueError(f"A {kind} is not a step. Use a function, or a class imported from flowdeck.engine.agno.")
