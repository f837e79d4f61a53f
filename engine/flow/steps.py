"""The kinds of step. YAML and Python build these same objects."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    field_validator,
    model_validator,
)
from pydantic.json_schema import WithJsonSchema

from flowdeck.engine.flow.agents import Agent, Team
from flowdeck.engine.flow.base import (
    UNCHECKED,
    Code,
    Condition,
    Count,
    Part,
    PathText,
    Seconds,
    checked_condition,
    code_name,
)
from flowdeck.engine.flow.gates import Gate, OptionalChoose, OptionalGate
from flowdeck.engine.flow.inputs import Input
from flowdeck.engine.language.placeholders import parse_template

FailurePolicy = Literal["partial_ok", "fail_fast", "fail_all"]


def _checked_schema(given: Any) -> Any:
    if not isinstance(given, dict) and not (isinstance(given, type) and issubclass(given, BaseModel)):
        raise ValueError("`output_json` is a JSON Schema, or in Python a pydantic class")
    return given


OutputSchema = Annotated[Any, AfterValidator(_checked_schema), WithJsonSchema({"type": "object"})]


class BaseStep(Part):
    """The keys that every step takes."""

    kind: ClassVar[str]

    name: str = ""
    condition: Condition | None = None
    output_variable: str = ""
    output_file: PathText = ""
    timeout: Seconds | None = None
    max_retries: int = Field(default=0, ge=0)
    retry_delay: float = Field(default=1, ge=0, allow_inf_nan=False)
    on_error: Literal["fail", "skip", "pause"] = "fail"
    confirm: OptionalGate = None
    review: OptionalGate = None
    cache: bool = True

    @property
    def output_name(self) -> str:
        """The name in `<name>_output`; empty for a step that has none."""
        return self.name

    @property
    def output_variables(self) -> list[str]:
        names = [f"{name}_output"] if (name := self.output_name) else []
        return [*names, self.output_variable] if self.output_variable else names

    def branches(self) -> dict[str, list["BaseStep"]]:
        """The steps inside: under "" for a plain body, else under each branch's name."""
        return {}

    def as_step(self) -> "BaseStep":
        return self


def to_step(given: Any) -> Any:
    """An agent, a team, a function, a flow or a list stands for the step that runs it."""
    if isinstance(given, Agent):
        return Step(agent=given)
    if isinstance(given, Team):
        return Step(team=given)
    if isinstance(given, list | tuple):
        return Steps(steps=list(given))
    if hasattr(given, "as_step"):
        return given.as_step()
    if callable(given):
        return Step(executor=given)
    raise ValueError(f"{given!r} is not a step, an agent, a team, a flow or a function")


def _to_steps(given: Any) -> Any:
    return [to_step(item) for item in (given if isinstance(given, list | tuple) else [given])]


if TYPE_CHECKING:
    # Lets callers pass agents and functions, which validation turns into steps.
    StepList = list[Any]
else:
    StepList = Annotated[list[Annotated[BaseStep, UNCHECKED]], BeforeValidator(_to_steps)]


class Step(BaseStep):
    """Runs an agent, a team or a function. With only an `action`, a plain assistant."""

    kind = "step"

    agent: Agent | None = None
    team: Team | None = None
    executor: Code | None = Field(default=None, validation_alias=AliasChoices("executor", "function"))
    action: str = ""
    expected_output: str = ""
    context: list[str] | None = None
    output_json: OutputSchema | None = None
    idempotent: bool = True

    @model_validator(mode="after")
    def _one_worker(self) -> Self:
        workers = [worker for worker in (self.agent, self.team, self.executor) if worker is not None]
        if len(workers) > 1:
            raise ValueError("a step runs one of an agent, a team or a function")
        if not workers and not self.action:
            raise ValueError("a step needs an agent, a team, a function or an action")
        return self

    @property
    def worker_kind(self) -> str:
        return "function" if self.executor is not None else "team" if self.team else "agent"

    @property
    def output_name(self) -> str:
        if self.name:
            return self.name
        if self.executor is not None:
            return code_name(self.executor)
        worker = self.agent or self.team
        return worker.name or self.worker_kind if worker else "step"


class Shell(BaseStep):
    kind = "shell"

    command: Annotated[list[str], Field(min_length=1)] | Annotated[str, Field(min_length=1)]
    stdin: str | None = None
    output_json: OutputSchema | None = None
    idempotent: bool = False


class Set(BaseStep):
    kind = "set"

    values: dict[str, Any]


class Stop(BaseStep):
    kind = "stop"

    status: Literal["completed", "failed", "cancelled"] = "completed"
    message: str = ""


class _Container(BaseStep):
    steps: StepList = Field(min_length=1)

    def branches(self) -> dict[str, list[BaseStep]]:
        return {"": self.steps}


class Steps(_Container):
    kind = "steps"


class Parallel(_Container):
    kind = "parallel"

    max_workers: Count = 3
    on_failure: FailurePolicy = "partial_ok"


class Loop(_Container):
    kind = "loop"

    over: str | list[Any] | None = None
    from_csv: PathText = ""
    from_file: PathText = ""
    var_name: str = Field(default="item", min_length=1)
    parallel: bool = False
    max_workers: Count = 3
    on_failure: FailurePolicy = "partial_ok"

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.over is not None) + bool(self.from_csv) + bool(self.from_file) != 1:
            raise ValueError("a loop takes its items from exactly one of `over`, `from_csv` and `from_file`")
        return self


class Repeat(_Container):
    kind = "repeat"

    # A condition if it holds a placeholder or names a function; other text is looked for in the output.
    until: Any = None
    max_iterations: Count = 10
    review_each: OptionalGate = None

    @field_validator("until")
    @classmethod
    def _readable(cls, until: Any) -> Any:
        is_plain_text = isinstance(until, str) and not parse_template(until).placeholders
        return until if until is None or is_plain_text else checked_condition(until)


class If(BaseStep):
    """`condition` picks the branch here, so it never skips the step."""

    kind = "if"

    condition: Condition
    then_steps: StepList = Field(default_factory=list)
    else_steps: StepList = Field(default_factory=list)

    def branches(self) -> dict[str, list[BaseStep]]:
        return {name: steps for name, steps in (("then", self.then_steps), ("else", self.else_steps)) if steps}


class Route(BaseStep):
    kind = "route"

    routes: dict[str, StepList] = Field(min_length=1)
    # Text with placeholders to match, "file.py:name", a function, or a RoutingConditionProtocol object.
    by: Any = None
    decide: Agent | None = None
    choose: OptionalChoose = None

    @model_validator(mode="after")
    def _one_selector(self) -> Self:
        if self.choose and self.decide:
            raise ValueError("a route takes one of `decide` and `choose`")
        return self

    def branches(self) -> dict[str, list[BaseStep]]:
        return self.routes


class _PauseStep(BaseStep):
    """A pause as a step of its own. The options of its gate can be given directly."""

    gate: Gate = Field(default_factory=Gate)

    @model_validator(mode="before")
    @classmethod
    def _gather_gate(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "gate" in given:
            return given
        options = {key: value for key, value in given.items() if key in Gate.model_fields and key != "place"}
        return {key: value for key, value in given.items() if key not in options} | {"gate": options}


class Review(_PauseStep):
    kind = "review"


class Approve(_PauseStep):
    kind = "approve"


class Ask(_PauseStep):
    kind = "ask"

    fields: dict[str, Input] = Field(min_length=1)
