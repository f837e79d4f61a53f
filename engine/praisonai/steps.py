"""PraisonAI's patterns, each of which is one of the engine's steps under PraisonAI's arguments."""

from os import PathLike
from pathlib import Path
from typing import Any

from flowdeck.engine.flow import flow, steps as engine
from flowdeck.engine.loading import builders
from flowdeck.engine.praisonai import handlers
from flowdeck.engine.praisonai.arguments import own_fields
from flowdeck.engine.praisonai.tasks import Task


class Route(engine.Route):
    def __init__(self, routes: dict[str, Any], default: Any = None, **more: Any) -> None:
        routes = {**routes, "default": default} if default else routes
        steps = {key: to_steps(branch) for key, branch in routes.items()}
        super().__init__(routes=steps, **own_fields("Route", engine.Route, more))


class Parallel(engine.Parallel):
    def __init__(
        self,
        steps: list[Any],
        max_workers: int | None = None,
        on_failure: str = "partial_ok",
        timeout: float | None = None,
        **more: Any,
    ) -> None:
        more |= {"max_workers": max_workers, "on_failure": on_failure, "timeout": timeout}
        super().__init__(steps=to_steps(steps), **own_fields("Parallel", engine.Parallel, more))


class Loop(engine.Loop):
    # Whether the author chose the failure policy, and so expects WorkflowStepError.
    _has_policy: bool = False

    def __init__(
        self,
        step: Any = None,
        steps: list[Any] | None = None,
        over: Any = None,
        from_csv: str | None = None,
        from_file: str | None = None,
        var_name: str = "item",
        parallel: bool = False,
        max_workers: int | None = None,
        output_variable: str | None = None,
        **more: Any,
    ) -> None:
        if (step is None) == (steps is None):
            raise ValueError("A Loop takes its body as one of `step` and `steps`.")
        has_policy = "on_failure" in more
        more.setdefault("on_failure", "fail_all" if parallel else "fail_fast")
        more |= {"over": over, "var_name": var_name, "parallel": parallel, "max_workers": max_workers}
        more |= {"from_csv": _from_here(from_csv), "from_file": _from_here(from_file)}
        more |= {"steps": to_steps(steps if step is None else step), "output_variable": output_variable}
        super().__init__(**own_fields("Loop", engine.Loop, more))
        self._has_policy = has_policy


class Repeat(engine.Repeat):
    def __init__(self, step: Any = None, until: Any = None, max_iterations: int = 10, **more: Any) -> None:
        steps = to_steps(more.pop("steps", []) if step is None else step)
        more |= {"steps": steps, "until": handlers.condition(until), "max_iterations": max_iterations}
        super().__init__(**own_fields("Repeat", engine.Repeat, more))


class If(engine.If):
    def __init__(self, condition: Any, then_steps: Any, else_steps: Any = None, **more: Any) -> None:
        more |= {"then_steps": to_steps(then_steps), "else_steps": to_steps(else_steps or [])}
        super().__init__(condition=handlers.condition(condition), **own_fields("If", engine.If, more))


class Include(flow.Include):
    contains_stop = True

    def __init__(
        self, recipe: Any = None, workflow: flow.AgentFlow | None = None, input: Any = None, **more: Any
    ) -> None:
        if recipe is None and workflow is None:
            raise ValueError("An Include needs `recipe` or `workflow`.")
        included = builders.include(_from_here(recipe), workflow).workflow
        super().__init__(workflow=included, input=input, **own_fields("Include", flow.Include, more))


def _from_here(path: Any) -> Any:
    """PraisonAI finds a file from the working folder. One that is not there is left to the engine's rule."""
    if isinstance(path, str | PathLike) and Path(path).exists():
        return str(Path(path).absolute())
    return path


def to_steps(given: Any) -> list[Any]:
    return [_to_step(item) for item in (given if isinstance(given, list | tuple) else [given])]


def _to_step(given: Any) -> Any:
    if isinstance(given, list | tuple):
        return to_steps(given)
    if isinstance(given, str):
        return Task(action=given)
    return Task(handler=given) if callable(given) else given
