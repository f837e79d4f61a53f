"""Agno's spellings. A program comes over by importing these names from here; see docs/from-agno.md."""

from flowdeck.engine.agno.agents import Agent, Team, TeamMode
from flowdeck.engine.agno.steps import Condition, Loop, Parallel, Router, Step, Steps
from flowdeck.engine.agno.types import (
    RunContext,
    RunOutput,
    RunStatus,
    StepInput,
    StepOutput,
    TeamRunOutput,
    WorkflowRunOutput,
)
from flowdeck.engine.agno.workflow import Workflow
from flowdeck.engine.api.peers import RunError

__all__ = [
    "Agent",
    "Condition",
    "Loop",
    "Parallel",
    "Router",
    "RunContext",
    "RunError",
    "RunOutput",
    "RunStatus",
    "Step",
    "StepInput",
    "StepOutput",
    "Steps",
    "Team",
    "TeamMode",
    "TeamRunOutput",
    "Workflow",
    "WorkflowRunOutput",
]
