"""The steps that do the work: `agent`, `team`, `action`, `function` and `shell`."""

import os
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, Field, model_validator
from pydantic.json_schema import WithJsonSchema

from flowdeck.engine.flow.agents import Agent, Team
from flowdeck.engine.flow.base import Code, PathText, code_name, is_code
from flowdeck.engine.flow.checks import Checks
from flowdeck.engine.flow.prompt_files import Prompted
from flowdeck.engine.flow.steps import shapes
from flowdeck.engine.flow.steps.base import BaseStep
from flowdeck.engine.flow.steps.kind import Keys, Names, Needs, Reader, StepKind, Written
from flowdeck.engine.flow.yaml_nodes import Entries
from flowdeck.engine.journal.labels import Label

__all__ = ["Shell", "Step"]


def _checked_schema(given: Any) -> Any:
    if not isinstance(given, dict) and not (isinstance(given, type) and issubclass(given, BaseModel)):
        raise ValueError("`output_json` is a JSON Schema, or in Python a pydantic class")
    return given


OutputSchema = Annotated[Any, AfterValidator(_checked_schema), WithJsonSchema({"type": "object"})]


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, str | os.PathLike) else given


class Step(BaseStep, Prompted):
    """Runs an agent, a team or a function. With only an `action`, a plain assistant."""

    kind = "step"
    prompt_fields = ("action", "expected_output")

    agent: Agent | None = None
    team: Team | None = None
    executor: Code | None = Field(default=None, validation_alias=AliasChoices("executor", "function"))
    action: str = ""
    expected_output: str = ""
    context: list[str] | None = None
    # Files to send along. An empty list also keeps out those that the run was started with.
    attach: Annotated[list[PathText] | None, BeforeValidator(_listed)] = None
    output_json: OutputSchema | None = None
    idempotent: bool = True
    verify: Checks = []
    max_fixes: int = Field(default=3, ge=0)

    @model_validator(mode="after")
    def _one_worker(self) -> Self:
        workers = [worker for worker in (self.agent, self.team, self.executor) if worker is not None]
        if len(workers) > 1:
            raise ValueError("a step runs one of an agent, a team or a function")
        if not workers and not self.action:
            raise ValueError("a step needs an agent, a team, a function or an action")
        if self.attach and self.executor is not None:
            raise ValueError("`attach` sends files to an agent or a team. Give a function the path")
        if self.verify and self.executor is not None:
            raise ValueError("`verify` has an agent or a team fix its work, so it does not go with a function")
        if "max_fixes" in self.model_fields_set and "verify" not in self.model_fields_set:
            raise ValueError("`max_fixes` goes with `verify`")
        return self

    @property
    def changes_variable(self) -> str:
        """Names the variable in which a step with `verify` leaves the diff of what its file tools changed."""
        return f"{self.output_name}_changes"

    @property
    def worker_kind(self) -> str:
        if self.executor is not None:
            return "function"
        return "team" if self.team else "agent"

    @property
    def node_kind(self) -> str:
        return self.worker_kind

    @property
    def output_name(self) -> str:
        if self.name:
            return self.name
        if self.executor is not None:
            return code_name(self.executor)
        worker = self.agent or self.team
        return (worker.name or self.worker_kind) if worker else "step"


# The output of a `shell` step with `capture`.
CAPTURED = {
    "type": "object",
    "properties": {"exit_code": {"type": "integer"}, "stdout": {"type": "string"}, "stderr": {"type": "string"}},
    "additionalProperties": False,
}


class Shell(BaseStep):
    kind = "shell"

    command: Annotated[list[str], Field(min_length=1)] | Annotated[str, Field(min_length=1)]
    stdin: str | None = None
    output_json: OutputSchema | None = None
    idempotent: bool = False
    capture: bool = False

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if self.capture and self.output_json:
            raise ValueError("with `capture` the output is exit_code, stdout and stderr, so it takes no `output_json`")
        return self


def worker_fields(entries: Entries) -> Entries:
    """Renames `function`, as files write it, to the model's `executor`."""
    return {"executor" if key == "function" else key: node for key, node in entries.items()}


def _read_step(reader: Reader, written: Written) -> Step:
    entries = written.beside | {written.key: written.value}
    worker = reader.worker(entries)
    return reader.build(Step, written.node, worker_fields(entries), **worker)


def _model_step_names(step: Step, names: Names) -> None:
    names.read(step, "action")
    names.read(step, "expected_output")
    names.read(step, "attach")
    names.member(step.team or step.agent)
    for name in step.context or ():
        names.refer(step, name)
    # With no action, its task is the previous output, or else the run's input.
    starts_a_list = names.is_first and "loop_item" not in names.known
    if not step.action and (starts_a_list or not names.has_output):
        names.note_input()
    names.has_output = True
    if step.verify:
        _check_names(step, names)


def _check_names(step: Step, names: Names) -> None:
    with names.local("output", "changes", *step.output_variables):
        for check in step.verify:
            names.read(check, "shell")
            names.read(check, "judge")
            names.test(check, "condition")
    names.set(step.changes_variable)


def _model_step_needs(step: Step) -> Needs:
    if any(check.function or is_code(check.condition) for check in step.verify):
        return "code"
    return "folder" if any(check.shell for check in step.verify) else "nothing"


def _function_names(step: Step, names: Names) -> None:
    names.after_function = names.has_output = True


def _worker_id(step: Step) -> str:
    worker = step.agent or step.team
    return worker.id if worker else ""


def _read_shell(reader: Reader, written: Written) -> Shell:
    return reader.build(Shell, written.node, written.beside | {"command": written.value})


def _shell_names(step: Shell, names: Names) -> None:
    names.read(step, "command")
    names.read(step, "stdin")
    names.has_output = True


WORKER_SHAPES = {
    "agent": shapes.AGENT,
    "team": shapes.either(shapes.TEXT, shapes.ref("Team")),
    "function": {"type": "string", "pattern": r"\.py:\w+$"},
    "context": shapes.some(shapes.TEXT),
    "attach": shapes.some(shapes.TEXT),
    "verify": shapes.some(shapes.ref("Check")),
    "action": shapes.PROMPT,
    "expected_output": shapes.PROMPT,
}
# The keys of `agent`, `team` and `action` steps.
_MODEL_KEYS = Keys(
    beside=("action", "expected_output", "context", "attach", "output_json", "verify", "max_fixes"),
    shapes=WORKER_SHAPES,
    is_body=True,
)

_AGENT = StepKind(
    name="agent",
    model=Step,
    help="Runs an agent: its id, or the agent written in place.",
    keys=replace(_MODEL_KEYS, value=WORKER_SHAPES["agent"]),
    read=_read_step,
    names=_model_step_names,
    about=_worker_id,
    label=Label(shows_kind=False),
    needs=_model_step_needs,
)

KINDS = (
    _AGENT,
    replace(
        _AGENT,
        name="team",
        help="Runs a team: its id, or the team written in place.",
        keys=replace(_MODEL_KEYS, value=WORKER_SHAPES["team"]),
        label=Label(template="team {}"),
    ),
    replace(
        _AGENT,
        name="action",
        help="The prompt. The previous output is appended unless it is used here.",
        keys=replace(_MODEL_KEYS, value=shapes.PROMPT, is_also_option=True),
    ),
    StepKind(
        name="function",
        model=Step,
        help="Calls a Python function, named as file.py:name.",
        keys=Keys(value=WORKER_SHAPES["function"], beside=("output_json", "idempotent"), is_body=True),
        read=_read_step,
        names=_function_names,
        about=lambda step: "",
        label=Label(),
        needs=lambda step: "code",
    ),
    StepKind(
        name="shell",
        model=Shell,
        help="Runs a command. A placeholder's value is always one argument.",
        keys=Keys(
            value=shapes.some(shapes.SCALAR), beside=("stdin", "capture", "output_json", "idempotent"), is_body=True
        ),
        read=_read_shell,
        names=_shell_names,
        about=lambda step: step.command if isinstance(step.command, str) else " ".join(step.command),
        label=Label(template="$ {}", verbatim=True),
        needs=lambda step: "folder",
    ),
)
