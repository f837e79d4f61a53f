"""What a case of NAME.test.yaml may say."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from flowdeck.engine.base.data import Data
from flowdeck.engine.execution.scripted import reply_problem

_ANSWER_FORMS = (
    "approve, always, reject, drop, timeout, wait, "
    "{reject: NOTE}, {edit: OUTPUT}, {set: {NAME: VALUE}} or {choice: NAME}, and a map may add `by: PERSON`"
)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _checked_reply(entry: Data) -> Data:
    if problem := reply_problem(entry):
        raise ValueError(problem)
    return entry


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, coerce_numbers_to_str=True)


class Answer(_Strict):
    action: Literal["approve", "reject", "drop", "timeout", "wait"] = "approve"
    note: str = ""
    edit: Data = None
    values: dict[str, Data] = {}
    always: bool = False
    by: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_written(cls, written: Any) -> Any:
        match written:
            case "approve" | "reject" | "drop" | "timeout" | "wait":
                return {"action": written}
            case "always":
                return {"always": True}
            case {"by": str(by), **rest}:
                return {**cls.model_validate(rest or "approve").model_dump(exclude_unset=True), "by": by}
            case {"always": True} if len(written) == 1:
                return written
            case {"always": True, **rest} if rest.keys() in ({"edit"}, {"set"}):
                return {**cls.model_validate(rest).model_dump(exclude_unset=True), "always": True}
            case {"reject": str() | None as note} if len(written) == 1:
                return {"action": "reject", "note": note or ""}
            case {"edit": _} if len(written) == 1:
                return written
            case {"set": dict(values)} if len(written) == 1:
                return {"values": values}
            case {"choice": _} if len(written) == 1:
                return {"values": written}
        raise ValueError(f"an answer is one of {_ANSWER_FORMS}")


class Said(_Strict):
    """A person's message. Plain text stands for `{text: ...}`."""

    text: str = Field(min_length=1)
    # The number of the agent's model call that it comes before.
    turn: int = Field(default=1, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, written: Any) -> Any:
        return written if isinstance(written, dict) else {"text": written}


class Expect(_Strict):
    status: Literal["completed", "failed", "waiting", "limit", "cancelled"] = "completed"
    output: Data = None
    variables: dict[str, Data] = {}
    path: list[str] | None = None
    prompts: dict[str, Annotated[list[str], BeforeValidator(_listed)]] = {}
    error: str | None = None
    calls: int | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _an_error_means_a_failure(self) -> Self:
        if self.error is not None and "status" not in self.model_fields_set:
            self.status = "failed"
        return self


class Case(_Strict):
    name: str = ""
    input: Data = None
    variables: dict[str, Data] = {}
    attach: Annotated[list[str], BeforeValidator(_listed)] = []
    budget: dict[Literal["usd", "tokens", "calls"], Annotated[float, Field(ge=0, allow_inf_nan=False)]] = {}
    replies: dict[str, Annotated[list[Annotated[Data, AfterValidator(_checked_reply)]], BeforeValidator(_listed)]] = {}
    tools: dict[str, Annotated[list[Data], BeforeValidator(_listed)]] = {}
    answers: dict[str, Annotated[list[Answer], BeforeValidator(_listed)]] = {}
    messages: dict[str, Annotated[list[Said], BeforeValidator(_listed)]] = {}
    expect: Expect = Field(default_factory=Expect)
    pace: float = Field(default=40, ge=0, allow_inf_nan=False)

    def script(self, *, paced: bool = False) -> dict[str, Data]:
        """The part that a run carries with it."""
        wanted = {"pace": paced, "messages": bool(self.messages)}
        return self.model_dump(include={"input", "variables", "replies", "tools", *filter(wanted.get, wanted)})
