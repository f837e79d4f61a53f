"""Functions that build steps in Python. Each takes every key of its step."""

from os import PathLike
from pathlib import Path
from typing import Any

from flowdeck.engine.flow.flow import AgentFlow, Include
from flowdeck.engine.flow.steps import If, Loop, Parallel, Repeat, Route
from flowdeck.engine.loading.python_file import calling_folder


def route(routes: dict[str, Any], default: Any = None, **options: Any) -> Route:
    return Route(routes=routes if default is None else {**routes, "default": default}, **options)


def parallel(steps: list[Any], **options: Any) -> Parallel:
    return Parallel(steps=steps, **options)


def loop(step: Any = None, over: str | list[Any] | None = None, *, steps: Any = None, **options: Any) -> Loop:
    return Loop(steps=_body(step, steps), over=over, **options)


def repeat(step: Any = None, until: Any = None, max_iterations: int = 10, *, steps: Any = None, **more: Any) -> Repeat:
    return Repeat(steps=_body(step, steps), until=until, max_iterations=max_iterations, **more)


def when(condition: Any, then_steps: Any, else_steps: Any = None, **options: Any) -> If:
    return If(condition=condition, then_steps=then_steps, else_steps=else_steps or [], **options)


if_ = when


def include(
    recipe: str | PathLike[str] | AgentFlow | None = None, workflow: AgentFlow | None = None, **options: Any
) -> Include:
    """Includes a flow object, or a flow file or recipe folder, which is found from the calling file."""
    if (recipe is None) == (workflow is None):
        raise TypeError("include() takes one of `recipe` and `workflow`")
    if isinstance(recipe, str | PathLike):
        from flowdeck.engine.loading.loader import load_flow

        recipe = load_flow(calling_folder() / Path(recipe).expanduser())
    return Include.model_validate({"workflow": workflow or recipe, **options})


def _body(step: Any, steps: Any) -> Any:
    if (step is None) == (steps is None):
        raise TypeError("give the body as one of `step` and `steps`")
    return steps if step is None else step
