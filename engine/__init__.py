"""Flowdeck from Python. The names here are the public ones; all else in the package may change."""

from importlib import import_module
from typing import TYPE_CHECKING

# Imported on first use, so that the command line starts quickly.
_MODULES = {
    "api.async_functions": "aapprove acancel achanges aevents aget_run alist_reviews alist_runs "
    "aplan_rerun areject arerun aresume aundo asay",
    "api.event_types": (
        "DelegationEndedEvent DelegationEvent ReviewAnsweredEvent ReviewOpenedEvent ReviewWithdrawnEvent RunEndedEvent "
        "RunEvent StepEndedEvent StepStartedEvent TextDiscardedEvent TextEvent ToolCallEvent ToolResultEvent "
        "WarningEvent MessageSentEvent MessageDeliveredEvent MessageUndeliveredEvent CompactedEvent"
    ),
    "api.eval_functions": "aevaluate evaluate",
    "evals.results": "Evaluation",
    "journal.failures": "Failure",
    "api.functions": "approve cancel changes undo events get_run list_reviews list_runs "
    "plan_rerun reject rerun resume say",
    "base.context": "StepResult WorkflowContext",
    "tools.base": "ToolContext",
    "base.errors": "FlowdeckError StoreError UndoError UsageError",
    "flow.agents": "LLM Agent McpServer Team ToolUse",
    "loading.builders": "if_ include loop parallel repeat route when",
    "flow.flow": "AgentFlow Budget",
    "flow.checks": "Check",
    "flow.gates": "Gate",
    "flow.inputs": "Input",
    "flow.notify": "Notify",
    "flow.prompt_files": "PromptFile",
    "loading.loader": "load_flow parse_flow",
    "flow.problems": "FlowError",
    "flow.steps": "Task",
    "language.condition_parser": "ConditionError",
    "language.conditions": (
        "ConditionProtocol DictCondition ExpressionCondition RoutingConditionProtocol evaluate_condition"
    ),
    "journal.rerun_plan": "PlanEntry RerunPlan",
    "journal.result": "RunResult",
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names.split()}

if TYPE_CHECKING:
    from flowdeck.engine.api.async_functions import (
        aapprove as aapprove,
        acancel as acancel,
        achanges as achanges,
        aevents as aevents,
        aget_run as aget_run,
        alist_reviews as alist_reviews,
        alist_runs as alist_runs,
        aplan_rerun as aplan_rerun,
        areject as areject,
        arerun as arerun,
        aresume as aresume,
        asay as asay,
        aundo as aundo,
    )
    from flowdeck.engine.api.eval_functions import aevaluate as aevaluate, evaluate as evaluate
    from flowdeck.engine.api.event_types import (
        CompactedEvent as CompactedEvent,
        DelegationEndedEvent as DelegationEndedEvent,
        DelegationEvent as DelegationEvent,
        MessageDeliveredEvent as MessageDeliveredEvent,
        MessageSentEvent as MessageSentEvent,
        MessageUndeliveredEvent as MessageUndeliveredEvent,
        ReviewAnsweredEvent as ReviewAnsweredEvent,
        ReviewOpenedEvent as ReviewOpenedEvent,
        ReviewWithdrawnEvent as ReviewWithdrawnEvent,
        RunEndedEvent as RunEndedEvent,
        RunEvent as RunEvent,
        StepEndedEvent as StepEndedEvent,
        StepStartedEvent as StepStartedEvent,
        TextDiscardedEvent as TextDiscardedEvent,
        TextEvent as TextEvent,
        ToolCallEvent as ToolCallEvent,
        ToolResultEvent as ToolResultEvent,
        WarningEvent as WarningEvent,
    )
    from flowdeck.engine.api.functions import (
        approve as approve,
        cancel as cancel,
        changes as changes,
        events as events,
        get_run as get_run,
        list_reviews as list_reviews,
        list_runs as list_runs,
        plan_rerun as plan_rerun,
        reject as reject,
        rerun as rerun,
        resume as resume,
        say as say,
        undo as undo,
    )
    from flowdeck.engine.base.context import StepResult as StepResult, WorkflowContext as WorkflowContext
    from flowdeck.engine.base.errors import (
        FlowdeckError as FlowdeckError,
        StoreError as StoreError,
        UndoError as UndoError,
        UsageError as UsageError,
    )
    from flowdeck.engine.evals.results import Evaluation as Evaluation
    from flowdeck.engine.flow.agents import (
        LLM as LLM,
        Agent as Agent,
        McpServer as McpServer,
        Team as Team,
        ToolUse as ToolUse,
    )
    from flowdeck.engine.flow.checks import Check as Check
    from flowdeck.engine.flow.flow import (
        AgentFlow as AgentFlow,
        Budget as Budget,
        Include as Include,
    )
    from flowdeck.engine.flow.gates import Gate as Gate
    from flowdeck.engine.flow.inputs import Input as Input
    from flowdeck.engine.flow.notify import Notify as Notify
    from flowdeck.engine.flow.problems import FlowError as FlowError
    from flowdeck.engine.flow.prompt_files import PromptFile as PromptFile
    from flowdeck.engine.flow.steps import *  # noqa: F403
    from flowdeck.engine.journal.failures import Failure as Failure
    from flowdeck.engine.journal.rerun_plan import PlanEntry as PlanEntry, RerunPlan as RerunPlan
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
    from flowdeck.engine.tools.base import ToolContext as ToolContext
else:

    def _step_models() -> dict[str, type]:
        from flowdeck.engine.flow.kinds import KINDS

        return {kind.model.__name__: kind.model for kind in KINDS.values()}

    def __getattr__(name: str) -> object:
        if name in _MODULE_OF:
            return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
        if name == "__all__":
            return __dir__()
        # A name in lower case may be a submodule that is being imported.
        if name[:1].isupper() and name in _step_models():
            return _step_models()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*_MODULE_OF, *_step_models()})
