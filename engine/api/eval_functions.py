"""`evaluate` and its async twin."""

import os
from collections.abc import Coroutine, Mapping, Sequence
from functools import partial
from typing import Any, TypedDict, Unpack

from flowdeck.engine.api.functions import open_client_async
from flowdeck.engine.base.blocking import blocking
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.evals.request import EvalRequest
from flowdeck.engine.evals.results import Evaluation
from flowdeck.engine.flow.runnable import Runnable
from flowdeck.engine.loading.python_file import stop_if_loading, with_origin


class EvalOptions(TypedDict, total=False):
    """Each is the flag of `flowdeck eval` that has its name."""

    models: Sequence[str]
    # A list holds the values to try. Any other value is the only one.
    variables: Mapping[str, Any]
    step: str
    expect: str
    field: str
    judge: str
    judge_model: str
    budget: dict[str, float]
    yes: bool
    workers: int
    fresh: bool
    sheet: str
    encoding: str
    skip_missing_tools: bool


def evaluate(flow: Runnable, data: str | os.PathLike[str], **options: Unpack[EvalOptions]) -> Evaluation:
    """Scores the flow on each row of a data file, under each combination of `models` and `variables`."""
    return blocking(_evaluate(flow, data, options))


async def aevaluate(flow: Runnable, data: str | os.PathLike[str], **options: Unpack[EvalOptions]) -> Evaluation:
    return await _evaluate(flow, data, options)


def _evaluate(
    runnable: Runnable, data: str | os.PathLike[str], options: EvalOptions
) -> Coroutine[Any, Any, Evaluation]:
    stop_if_loading()
    if not isinstance(data, str | os.PathLike):
        raise UsageError("`data` is the path of a CSV, Excel or JSON file.")
    flow, models = with_origin(runnable), options.get("models", ())
    given: dict[str, Any] = {**options, "models": [models] if isinstance(models, str) else list(models)}
    given["variables"] = {
        name: list(values) if isinstance(values, list | tuple) else [values]
        for name, values in options.get("variables", {}).items()
    }
    request = EvalRequest(data=os.fspath(data), **given)

    async def work() -> Evaluation:
        async with open_client_async() as client:
            eval_id = await in_thread(partial(client.evals.launch, flow, request))
            await client.runs.host(eval_id, flow=flow)
            return await in_thread(partial(client.evals.get, eval_id))

    return work()
