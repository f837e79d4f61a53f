"""PraisonAI's spellings. A program comes over by importing these names from here; see docs/from-praisonai.md."""

from flowdeck import engine as _engine
from flowdeck.engine.api.peers import RunError
from flowdeck.engine.praisonai.agents import Agent, AgentTeam
from flowdeck.engine.praisonai.handlers import StepResult, WorkflowContext
from flowdeck.engine.praisonai.results import WorkflowStepError
from flowdeck.engine.praisonai.steps import If, Include, Loop, Parallel, Repeat, Route
from flowdeck.engine.praisonai.tasks import Task
from flowdeck.engine.praisonai.workflow import AgentFlow, YAMLWorkflowParser

Workflow = Pipeline = AgentFlow
Agents = PraisonAIAgents = AgentTeam
route, parallel, loop, repeat, include = Route, Parallel, Loop, Repeat, Include
when = if_ = If

__all__ = [
    "Agent",
    "AgentFlow",
    "AgentTeam",
    "Agents",
    "If",
    "Include",
    "Loop",
    "Parallel",
    "Pipeline",
    "PraisonAIAgents",
    "Repeat",
    "Route",
    "RunError",
    "StepResult",
    "Task",
    "Workflow",
    "WorkflowContext",
    "WorkflowStepError",
    "YAMLWorkflowParser",
    "if_",
    "include",
    "loop",
    "parallel",
    "repeat",
    "route",
    "when",
]
__all__ += [name for name in dir(_engine) if name not in __all__]


def __getattr__(name: str) -> object:
    """Every other name is Flowdeck's own."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_engine, name)
