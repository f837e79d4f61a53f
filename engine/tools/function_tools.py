"""Makes a tool of a Python function: its schema from the type hints, its description from the docstring."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import pydantic

from flowdeck.engine.base.context import StepResult
from flowdeck.engine.base.data import Data, shorten
from flowdeck.engine.base.schemas import validation_problem
from flowdeck.engine.base.user_code import describe_error
from flowdeck.engine.base.user_functions import Function
from flowdeck.engine.flow.base import UntitledSchema
from flowdeck.engine.tools.base import Tool, ToolContext, ToolError, offered_name

_Parameter = inspect.Parameter


def function_tool(name: str, function: Callable[..., Any]) -> Tool:
    """Raises ToolError if a model could not give its arguments. A `ToolContext` parameter is filled by the run."""
    try:
        parameters = list(inspect.signature(function, eval_str=True).parameters.values())
        model = _arguments_model(parameters)
        schema = model.model_json_schema(schema_generator=UntitledSchema)
    except pydantic.PydanticUserError as error:
        raise ToolError(_unusable(name, error.message.partition(". ")[0])) from error
    except Exception as error:  # A type hint in quotes is the user's code, and may raise anything.
        raise ToolError(_unusable(name, describe_error(error))) from error
    del schema["title"]
    call = Function.of(function)

    async def run(arguments: dict[str, Data], context: ToolContext) -> Data:
        positional, keywords = _bind(parameters, _validated(model, arguments), context)
        value = await call(context.stream, *positional, **keywords)
        return value.output if isinstance(value, StepResult) else value

    described = function.func if isinstance(function, partial) else function
    return Tool(offered_name(name), inspect.getdoc(described) or "", schema, run, source=call.source, own_name=name)


def _unusable(name: str, reason: str) -> str:
    return f"the parameters of the tool {name!r} cannot be described to a model: {shorten(reason, 200)}"


def _field(parameter: _Parameter) -> str:
    """Prefixed, as a pydantic model cannot have a field called `_id`, `schema` or `model_config`."""
    return f"given_{parameter.name}"


def _is_given(parameter: _Parameter) -> bool:
    gathers = parameter.kind in (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD)
    return not gathers and parameter.annotation is not ToolContext


def _arguments_model(parameters: list[_Parameter]) -> type[pydantic.BaseModel]:
    fields: dict[str, Any] = {}
    for parameter in filter(_is_given, parameters):
        hint = Any if parameter.annotation is _Parameter.empty else parameter.annotation
        default = ... if parameter.default is _Parameter.empty else parameter.default
        fields[_field(parameter)] = (Annotated[hint, pydantic.Field(alias=parameter.name)], default)
    takes_more = any(parameter.kind is _Parameter.VAR_KEYWORD for parameter in parameters)
    config = pydantic.ConfigDict(extra="allow" if takes_more else "forbid")
    return pydantic.create_model("Arguments", __config__=config, **fields)


def _validated(model: type[pydantic.BaseModel], arguments: dict[str, Data]) -> pydantic.BaseModel:
    try:
        return model.model_validate(arguments)
    except pydantic.ValidationError as error:
        raise ToolError(f"bad arguments: {shorten(validation_problem(error), 300)}") from error


def _bind(
    parameters: list[_Parameter], given: pydantic.BaseModel, context: ToolContext
) -> tuple[list[Any], dict[str, Any]]:
    keywords = dict(given.model_extra or {})
    for parameter in parameters:
        if parameter.annotation is ToolContext:
            keywords[parameter.name] = context
        elif _is_given(parameter):
            keywords[parameter.name] = getattr(given, _field(parameter))
    positional = [keywords.pop(each.name) for each in parameters if each.kind is _Parameter.POSITIONAL_ONLY]
    return positional, keywords
