"""The matrix: every way to pick one model for each agent that is given some, and one value for each variable."""

import math
from itertools import product

from flowdeck.engine.base.data import Data, as_text, shorten, to_data
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_EVAL_RUNS
from flowdeck.engine.evals.request import Combination, EvalRequest
from flowdeck.engine.journal.events import EVERY_AGENT

_LABEL_LENGTH = 32


def combinations_of(request: EvalRequest, rows: int) -> list[Combination]:
    """Models vary slowest. A combination that names no model has an empty `model`."""
    models = _model_axes(request.models)
    variables = {name: _distinct(name, values) for name, values in request.variables.items()}
    size = math.prod(map(len, [*models.values(), *variables.values()]))
    if rows * size > MAX_EVAL_RUNS:
        raise UsageError(
            f"{rows:,} rows × {size:,} combinations is more than an eval's limit of {MAX_EVAL_RUNS:,} runs."
        )
    labels = {name: _labels(name, values) for name, values in variables.items() if len(values) > 1}
    combinations = []
    for chosen in product(*models.values()):
        by_agent = dict(zip(models, chosen, strict=True))
        named = {agent: model if agent == EVERY_AGENT else f"{agent}={model}" for agent, model in by_agent.items()}
        for places in product(*(range(len(values)) for values in variables.values())):
            picked = dict(zip(variables, places, strict=True))
            parts = [name for agent, name in named.items() if len(models[agent]) > 1]
            parts += [labels[name][picked[name]] for name in labels]
            values = {name: variables[name][place] for name, place in picked.items()}
            model = ", ".join(named.values())
            combinations.append(Combination(label=" · ".join(parts), model=model, models=by_agent, variables=values))
    return combinations


def _model_axes(written: list[str]) -> dict[str, list[str]]:
    axes: dict[str, list[str]] = {}
    for each in written:
        agent, _, model = (part.strip() for part in each.rpartition("="))
        if not model:
            raise UsageError(f"--model takes MODEL or AGENT=MODEL, not {each!r}.")
        axes.setdefault(agent or EVERY_AGENT, []).append(model)
    return {agent: list(dict.fromkeys(models)) for agent, models in axes.items()}


def _distinct(name: str, values: list[Data]) -> list[Data]:
    if not values:
        raise UsageError(f"The variable {name} is given no value.")
    try:
        return list({repr(value): value for value in to_data(values)}.values())
    except ValueError as error:
        raise UsageError(f"A value of {name} is not JSON data: {error}") from None


def _labels(name: str, values: list[Data]) -> list[str]:
    """Long values that start alike are numbered."""
    short = [shorten(as_text(value), _LABEL_LENGTH) for value in values]
    if len(set(short)) < len(short):
        return [f"{name} #{number}" for number in range(1, len(values) + 1)]
    return [f"{name}={text}" for text in short]
