"""What every part of a flow shares."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, GetPydanticSchema
from pydantic.json_schema import GenerateJsonSchema, SkipJsonSchema, WithJsonSchema
from pydantic_core import core_schema

from flowdeck.engine.flow.problems import Position
from flowdeck.engine.language.condition_parser import ConditionError, parse_condition
from flowdeck.engine.language.conditions import ConditionProtocol, ExpressionCondition

CODE_REFERENCE = re.compile(r"(?P<file>[^{}\n]+\.py):(?P<name>[^\W\d]\w*)")

# For a value that Flowdeck makes itself. Building a schema for it would only slow every start.
UNCHECKED = GetPydanticSchema(lambda _type, _handler: core_schema.any_schema())


@dataclass(frozen=True)
class Place:
    """Where a part was written: its own position under "", and each of its fields' under the field's name."""

    positions: dict[str, Position] = field(default_factory=dict)

    def of(self, key: str = "") -> Position:
        return self.positions.get(key) or self.positions.get("") or Position()


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, arbitrary_types_allowed=True, populate_by_name=True)

    place: SkipJsonSchema[Annotated[Place, UNCHECKED]] = Field(default_factory=Place, exclude=True, repr=False)

    def __eq__(self, other: object) -> bool:
        """Parts that say the same are equal, wherever they were written."""
        fields = type(self).model_fields
        return type(self) is type(other) and all(
            getattr(self, name) == getattr(other, name) for name, about in fields.items() if not about.exclude
        )


# Fields that a file gives in another way, or that only Python can give.
_NOT_WRITTEN = {"place", "prompt_files", "origin", "id", "function", "executor"}


@cache
def keys_of(model: type[Part]) -> tuple[str, ...]:
    """Returns the fields of a model that a file writes as keys."""
    return tuple(name for name in model.model_fields if name not in _NOT_WRITTEN)


class UntitledSchema(GenerateJsonSchema):
    """Leaves titles out, since one only repeats its field's name."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def checked_condition(value: Any) -> Any:
    if isinstance(value, ExpressionCondition):
        return value.expression
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        try:
            if not CODE_REFERENCE.fullmatch(value):
                parse_condition(value)
        except ConditionError as error:
            raise ValueError(f"this condition cannot be read: {error}") from error
    elif not callable(value) and not isinstance(value, ConditionProtocol):
        raise ValueError("a condition is text, a function, or an object with an `evaluate` method")
    return value


def _checked_code(value: Any) -> Any:
    if not callable(value) and not (isinstance(value, str) and CODE_REFERENCE.fullmatch(value)):
        raise ValueError("a function is named as file.py:name")
    return value


def _checked_approvers(value: Any) -> Any:
    names = [value] if isinstance(value, str) else value
    if isinstance(names, list | tuple | set) and not (names and all(str(name).strip(", \t\n") for name in names)):
        raise ValueError("`approvers` needs a name in each entry, and at least one. To let anyone answer, take it out")
    return sorted(names) if isinstance(names, set) else names


# Text such as "{{score}} > 80", "file.py:name", a function of the context, or a ConditionProtocol object.
Condition = Annotated[Any, AfterValidator(checked_condition), WithJsonSchema({"type": ["string", "boolean"]})]
# A function, or "file.py:name".
Code = Annotated[Any, AfterValidator(_checked_code), WithJsonSchema({"type": "string", "pattern": r"\.py:\w+$"})]
PathText = Annotated[str, BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path)]
# Who may answer a pause. Each entry may hold placeholders, and several names with commas between.
Approvers = Annotated[
    list[str] | None,
    BeforeValidator(_checked_approvers, json_schema_input_type=Annotated[list[str], Field(min_length=1)] | str),
]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]


def is_code(condition: Any) -> bool:
    """Tells whether a condition or a selector runs a user's Python code."""
    if isinstance(condition, str):
        return CODE_REFERENCE.fullmatch(condition) is not None
    return condition is not None and not isinstance(condition, ExpressionCondition)


def condition_text(condition: Any) -> str:
    if condition is None:
        return ""
    return condition if isinstance(condition, str) else code_name(condition)


def code_name(code: str | Callable[..., Any]) -> str:
    if isinstance(code, str):
        return code.rpartition(":")[2]
    return str(getattr(code, "__name__", type(code).__name__)).strip("<>")
