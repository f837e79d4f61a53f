"""A whole flow, and the `include` step that runs one inside another."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AliasChoices, Field
from pydantic.json_schema import SkipJsonSchema

from flowdeck.engine.flow.agents import LLM, McpServer
from flowdeck.engine.flow.base import UNCHECKED, Approvers, Count, Part
from flowdeck.engine.flow.inputs import Input
from flowdeck.engine.flow.notify import OptionalNotify
from flowdeck.engine.flow.problems import Problem
from flowdeck.engine.flow.runnable import Runnable
from flowdeck.engine.flow.steps import BaseStep, StepList, shapes
from flowdeck.engine.flow.steps.base import Unreadable
from flowdeck.engine.flow.steps.kind import Keys, Names, Reader, StepKind, Written
from flowdeck.engine.flow.yaml_nodes import YamlNode
from flowdeck.engine.journal.labels import Label


@dataclass(frozen=True)
class Origin:
    """Where a flow came from. All empty for one that was built in a notebook or a function."""

    # The absolute path of its YAML or Python file.
    path: str = ""
    # The text of every file that loading read, by absolute path. A run carries these with it.
    files: dict[str, str] = field(default_factory=dict)
    # In a Python file, the global that holds it.
    variable: str = ""
    warnings: tuple[Problem, ...] = ()
    # For another tool's file: whose it is taken to be, and why.
    dialect: str = ""


class Budget(Part):
    usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    tokens: int | None = Field(default=None, ge=0)
    calls: int | None = Field(default=None, ge=0)


class AgentFlow(Part, Runnable):
    steps: StepList = Field(min_length=1)
    name: str = ""
    description: str = ""
    model: LLM | None = Field(default=None, validation_alias=AliasChoices("model", "llm"))
    input: Any = None
    inputs: dict[str, Input] = {}
    variables: dict[str, Any] = {}
    budget: Budget = Field(default_factory=Budget)
    requests_per_minute: Count | None = None
    mcp_servers: dict[str, McpServer] = {}
    strict: bool = False
    notify: OptionalNotify = None
    approvers: Approvers = None
    # "hierarchical" has a manager accept or fail the output of each model step.
    process: Literal["sequential", "hierarchical"] = "sequential"
    manager_llm: LLM | None = None
    origin: SkipJsonSchema[Annotated[Origin, UNCHECKED]] = Field(default_factory=Origin, exclude=True, repr=False)

    @property
    def folder(self) -> Path | None:
        """The folder that the paths written in the flow are relative to."""
        return Path(self.origin.path).parent if self.origin.path else None

    @property
    def title(self) -> str:
        return self.name or Path(self.origin.path).stem or "flow"

    def as_flow(self) -> "AgentFlow":
        return self

    def as_step(self) -> BaseStep:
        return Include(workflow=self)


class Include(BaseStep):
    kind = "include"
    # Whether an early stop ends only the included flow, as in Agno and PraisonAI, and not the run.
    contains_stop: ClassVar[bool] = False

    workflow: AgentFlow
    input: Any = None

    def branches(self) -> dict[str, list[BaseStep]]:
        return {"": self.workflow.steps}


def _read_include(reader: Reader, written: Written) -> Include:
    value, entries = written.value, written.beside
    recipe: YamlNode | None = value
    if isinstance(value.value, dict):
        entries |= reader.inside(written)
        recipe = entries.pop("recipe", None)
        if recipe is None:
            reader.findings.error(value.head, "`recipe` is missing: name the file or folder to include.")
    flow = reader.flow(recipe) if recipe else None
    return reader.build(Include, written.node, entries, workflow=flow or AgentFlow(steps=[Unreadable()]))


def _include_names(step: Include, names: Names) -> None:
    names.read(step, "input")
    names.included(step.workflow, given_input=step.input is not None)


KINDS = (
    StepKind(
        name="include",
        model=Include,
        help="Runs another flow: a file or a recipe folder.",
        keys=Keys(
            value=shapes.TEXT,
            beside=("input",),
            inside=("recipe", "input"),
            shapes={"recipe": shapes.TEXT},
            is_body=True,
        ),
        read=_read_include,
        names=_include_names,
        about=lambda step: "",
        label=Label(in_order=True, ends_with_body=True),
        needs=lambda step: "nothing",
    ),
)
