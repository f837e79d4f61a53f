"""The steps that pick a branch: `if` and `route`."""

from typing import Any, Self

from pydantic import Field, model_validator

from flowdeck.engine.flow.agents import Agent
from flowdeck.engine.flow.base import Condition, condition_text, is_code
from flowdeck.engine.flow.gates import OptionalChoose
from flowdeck.engine.flow.steps import shapes
from flowdeck.engine.flow.steps.base import BaseStep
from flowdeck.engine.flow.steps.kind import Keys, Names, Reader, StepKind, Written
from flowdeck.engine.flow.steps.sequence import StepList
from flowdeck.engine.journal.labels import Label

__all__ = ["If", "Route"]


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


def _read_if(reader: Reader, written: Written) -> If:
    value, entries = written.value, written.beside
    if "condition" in entries:
        reader.findings.error(entries["condition"].head, "`condition` does not go beside `if`. Indent it under `if`.")
    inside = {"condition": value} if value.text else reader.inside(written)
    if not inside.keys() & {"then", "else"}:
        reader.findings.error(value.head, "Under `if` go `condition`, `then` and perhaps `else`.")
    branches = {f"{key}_steps": reader.steps(inside.pop(key, None)) for key in ("then", "else")}
    return reader.build(If, written.node, entries | inside, **branches)


def _read_route(reader: Reader, written: Written) -> Route:
    value, entries = written.value, written.beside
    ready: dict[str, Any] = {"routes": {key: reader.steps(to) for key, to in reader.entries(value).items()}}
    for key, branch in value.entries.items():
        if key.lower() in ("default", "else", "otherwise") and "default" not in value.entries:
            reader.findings.warn(
                branch.head, f"`{key}` is a word to look for. The fallback is `default`: write that if it is meant."
            )
    if "decide" in entries:
        ready["decide"] = reader.agent(entries["decide"])
    return reader.build(Route, written.node, entries | {"routes": value}, **ready)


def _route_names(step: Route, names: Names) -> None:
    names.read(step, "by")
    names.gate(step.choose)
    names.member(step.decide)
    if step.decide and step.by is None and not names.has_output:
        names.note_input()
    # A person or a function may pick several branches, which then run in order.
    if (step.choose and step.choose.many) or (step.by is not None and "{{" not in str(step.by)):
        for steps in step.routes.values():
            names.steps(steps)
    else:
        names.apart(step.routes.values())


KINDS = (
    StepKind(
        name="if",
        model=If,
        help="Runs `then` or `else`, by a condition.",
        keys=Keys(
            inside=("condition", "then", "else"),
            required=("condition",),
            shapes={"then": shapes.STEPS, "else": shapes.STEPS},
        ),
        read=_read_if,
        names=lambda step, names: names.apart(step.branches().values()),
        about=lambda step: condition_text(step.condition),
        label=Label(template="if {}", announced="never", ends_with_body=True),
        needs=lambda step: "nothing",
    ),
    StepKind(
        name="route",
        model=Route,
        help="Runs the branch whose key is a word of the previous output, else `default`.",
        keys=Keys(
            value=shapes.map_of(shapes.STEPS), beside=("by", "decide", "choose"), shapes={"decide": shapes.AGENT}
        ),
        read=_read_route,
        names=_route_names,
        about=lambda step: "",
        label=Label(announced="never", ends_with_body=True),
        needs=lambda step: "code" if is_code(step.by) else "nothing",
    ),
)
