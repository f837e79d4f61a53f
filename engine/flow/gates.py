"""The options of a pause."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from flowdeck.engine.flow.base import Approvers, Condition, Part, Seconds


class Gate(Part):
    """How a review, a confirmation or a form behaves."""

    message: str = ""
    when: Condition | None = None
    on_reject: Literal["retry", "skip", "cancel"] | None = None
    max_retries: int = Field(default=3, ge=0)
    timeout: Seconds | None = None
    on_timeout: Literal["cancel", "skip", "approve"] = "cancel"
    approvers: Approvers = None


class Choose(Gate):
    """A person picks a route's branch, or several."""

    many: bool = False


def _gate(value: Any) -> Any:
    if isinstance(value, bool):
        return {} if value else None
    return {"message": value} if isinstance(value, str) else value


def _choose(value: Any) -> Any:
    return {"many": True} if value == "many" else _gate(value)


# `true`, a message, or a map of options.
OptionalGate = Annotated[Gate | None, BeforeValidator(_gate, json_schema_input_type=Gate | bool | str)]
OptionalChoose = Annotated[Choose | None, BeforeValidator(_choose, json_schema_input_type=Choose | bool | str)]
