"""What Agno's functions receive and return."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from pydantic import BaseModel

from flowdeck.engine.api.peers import FinalOutput
from flowdeck.engine.journal.result import RunResult


class RunStatus(StrEnum):
    completed = "COMPLETED"
    paused = "PAUSED"
    cancelled = "CANCELLED"
    error = "ERROR"


@dataclass
class StepOutput(FinalOutput):
    step_name: str | None = None
    content: Any = field(default=None, kw_only=True)
    success: bool = field(default=True, kw_only=True)
    error: str | None = field(default=None, kw_only=True)
    stop: bool = field(default=False, kw_only=True)
    step_type: str | None = field(default=None, kw_only=True)
    # A container's outputs: for a loop, those of every round.
    steps: "list[StepOutput] | None" = field(default=None, kw_only=True)
    # Names the pydantic class of `content`, which the journal holds as plain data.
    content_type: str = field(default="", kw_only=True, repr=False)

    @property
    def has_content(self) -> bool:
        return self.content is not None and bool(str(self.content).strip())

    def innermost(self) -> "StepOutput":
        """The last step inside, at any depth."""
        return self.steps[-1].innermost() if self.steps else self

    def nested(self) -> "Iterator[StepOutput]":
        for inner in self.steps or ():
            yield inner
            yield from inner.nested()


@dataclass
class StepInput:
    """What a function is given. Build one yourself to test a function."""

    input: Any = None
    previous_step_content: Any = None
    previous_step_outputs: dict[Any, StepOutput] | None = None
    additional_data: dict[str, Any] | None = None

    def get_input_as_string(self) -> str | None:
        if isinstance(self.input, BaseModel):
            return self.input.model_dump_json(indent=2, exclude_none=True)
        if isinstance(self.input, dict | list):
            return json.dumps(self.input, indent=2, ensure_ascii=False)
        return None if self.input is None else str(self.input)

    def get_step_output(self, step_name: str) -> StepOutput | None:
        outputs = self.previous_step_outputs or {}
        nested = (inner for output in outputs.values() for inner in output.nested() if inner.step_name == step_name)
        return outputs.get(step_name) or next(nested, None)

    def get_step_content(self, step_name: str) -> Any:
        """For a Parallel, each step's content by its name. For another container, its last step's."""
        output = self.get_step_output(step_name)
        if output is None:
            return None
        if output.step_type != "Parallel":
            return output.innermost().content
        branches = [branch for branch in output.steps or () if branch.step_name]
        steps = [step for branch in branches for step in branch.steps or [branch]]
        contents = {step.step_name: str(step.content) for step in steps if step.step_name and step.has_content}
        return contents or output.content

    def get_all_previous_content(self) -> str:
        outputs = (self.previous_step_outputs or {}).items()
        return "\n\n".join(f"=== {name} ===\n{output.content}" for name, output in outputs if output.has_content)

    def get_last_step_content(self) -> Any:
        outputs = list((self.previous_step_outputs or {}).values())
        return outputs[-1].innermost().content if outputs else None


@dataclass
class RunContext:
    """Given to a function that has a `run_context` parameter."""

    session_state: dict[str, Any]


@dataclass
class RunOutput(FinalOutput):
    """A run that has completed, or that waits for a person. `result` is Flowdeck's own account of it."""

    content: Any
    status: RunStatus
    run_id: str
    step_results: list[StepOutput]
    session_state: dict[str, Any]
    result: RunResult = field(repr=False)

    @property
    def is_paused(self) -> bool:
        return self.status == RunStatus.paused

    def get_content_as_string(self) -> str:
        if isinstance(self.content, BaseModel):
            return self.content.model_dump_json(exclude_none=True)
        return self.content if isinstance(self.content, str) else json.dumps(self.content, ensure_ascii=False)


TeamRunOutput = WorkflowRunOutput = RunOutput
