"""Flowdeck from Python. The names here are the public ones; all else in the package may change."""

from importlib import import_module
from typing import TYPE_CHECKING

# Imported on first use, so that the command line starts quickly.
_MODULES = {
    "api.functions": "approve cancel get_run list_reviews list_runs reject rerun resume",
    "base.context": "StepResult WorkflowContext",
    "base.errors": "FlowdeckError StoreError UsageError",
    "flow.agents": "LLM Agent McpServer Team ToolUse",
    "loading.builders": "if_ include loop parallel repeat route when",
    "flow.flow": "AgentFlow AgentTeam Budget Include Task",
    "flow.gates": "Gate",
    "flow.inputs": "Input",
    "loading.loader": "load_flow parse_flow",
    "flow.problems": "FlowError",
    "flow.steps": "Approve Ask If Loop Parallel Repeat Review Route Set Shell Step Steps Stop",
    "language.condition_parser": "ConditionError",
    "language.conditions": (
        "ConditionProtocol DictCondition ExpressionCondition RoutingConditionProtocol evaluate_condition"
    ),
    "journal.result": "RunResult",
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names.split()}

if TYPE_CHECKING:
    from flowdeck.engine.api.functions import (
        approve as approve,
        cancel as cancel,
        get_run as get_run,
        list_reviews as list_reviews,
        list_runs as list_runs,
        reject as reject,
        rerun as rerun,
        resume as resume,
    )
    from flowdeck.engine.base.context import StepResult as StepResult, WorkflowContext as WorkflowContext
    from flowdeck.engine.base.errors import (
        FlowdeckError as FlowdeckError,
        StoreError as StoreError,
        UsageError as UsageError,
    )
    from flowdeck.engine.flow.agents import (
        LLM as LLM,
        Agent as Agent,
        McpServer as McpServer,
        Team as Team,
        ToolUse as ToolUse,
    )
    from flowdeck.engine.flow.flow import (
        AgentFlow as AgentFlow,
        AgentTeam as AgentTeam,
        Budget as Budget,
        Include as Include,
        Task as Task,
    )
    from flowdeck.engine.flow.gates import Gate as Gate
    from flowdeck.engine.flow.inputs import Input as Input
    from flowdeck.engine.flow.problems import FlowError as FlowError
    from flowdeck.engine.flow.steps import (
        Approve as Approve,
        Ask as Ask,
        If as If,
        Loop as Loop,
        Parallel as Parallel,
        Repeat as Repeat,
        Review as Review,
        Route as Route,
        Set as Set,
        Shell as Shell,
        Step as Step,
        Steps as Steps,
        Stop as Stop,
    )
    from flowdeck.engine.journal.result import RunResult as RunResult
    from flowdeck.engine.language.condition_parser import ConditionError as ConditionError
    from flowdeck.engine.language.conditions import (
        ConditionProtocol as ConditionProtocol,
        DictCondition as DictCondition,
        ExpressionCondition as ExpressionCondition,
        RoutingConditionProtocol as RoutingConditionProtocol,
        evaluate_condition as evaluate_condition,
    )
    from flowdeck.engine.loading.builders import (
        if_ as if_,
        include as include,
        loop as loop,
        parallel as parallel,
        repeat as repeat,
        route as route,
        when as when,
    )
    from flowdeck.engine.loading.loader import load_flow as load_flow, parse_flow as parse_flow
else:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
