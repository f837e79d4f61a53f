"""A value that a person gives: an input of a flow, or a field of a form."""

from typing import Any, Literal, Self, get_args

from pydantic import Field, model_validator

from flowdeck.engine.base.data import to_data
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.fields import FormField, read_value, type_name
from flowdeck.engine.flow.base import Part

_TYPE_ALIASES = {
    "str": "string",
    "text": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "array": "list",
    "dict": "object",
}
_InputType = Literal["string", "integer", "number", "boolean", "list", "object"]
TYPE_NAMES = {*get_args(_InputType), *_TYPE_ALIASES}


class Input(Part):
    """A value that a person gives: one of a flow's `inputs`, or a field of an `ask` form."""

    type: _InputType = "string"
    description: str = ""
    choices: list[Any] | None = Field(default=None, min_length=1)
    default: Any = None
    required: bool = True

    @model_validator(mode="before")
    @classmethod
    def _infer_type(cls, given: Any) -> Any:
        if given is None or isinstance(given, str):
            given = {"type": given} if given else {}
        if not isinstance(given, dict):
            return given
        choices = given.get("choices")
        sample = given.get("default", choices[0] if isinstance(choices, list) and choices else None)
        named = given.get("type") or ("string" if sample is None else type_name(to_data(sample)))
        return {**given, "type": _TYPE_ALIASES.get(str(named), named)}

    @model_validator(mode="after")
    def _check_default(self) -> Self:
        if self.default is not None:
            try:
                self.default = read_value("the default", self.form_field(), self.default)
            except UsageError as error:
                raise ValueError(str(error)) from error
        return self

    def form_field(self) -> FormField:
        return FormField(
            type=self.type,
            description=self.description,
            choices=to_data(self.choices),
            default=self.default,
            required=self.required and self.default is None,
        )
