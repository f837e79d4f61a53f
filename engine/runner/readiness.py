"""The last check before the first model call: only a running MCP server can say what it offers."""

from flowdeck.engine.execution.exceptions import StepFailed
from flowdeck.engine.execution.run import Run
from flowdeck.engine.flow.agents import ToolUse
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.plan import agents_of, walk
from flowdeck.engine.flow.tool_names import missing_tool
from flowdeck.engine.journal.failures import Failure, FailureCode
from flowdeck.engine.tools.base import ToolError


async def require_tools(run: Run, flow: AgentFlow) -> None:
    for step, owner in walk(flow):
        for agent, _ in agents_of(step):
            try:
                # An outside agent starts its servers itself.
                await _require(run, [] if agent.acp else agent.tools, owner)
            except ToolError as error:
                raise _failed(run, str(error), "tool") from error


def _failed(run: Run, reason: str, code: FailureCode, remedy: str = "") -> StepFailed:
    reason = run.hide(reason)
    return StepFailed(reason + remedy, Failure(address="", code=code, reason=reason))


async def _require(run: Run, uses: list[ToolUse], flow: AgentFlow) -> None:
    await run.toolbox.equip(uses, flow)
    for use in [use for use in uses if not await run.toolbox.find(use, flow)]:
        reason = await run.toolbox.why_missing(use, flow)
        if not run.options.skip_missing_tools:
            raise _failed(run, reason, "missing_tools", "\nTo run without what is missing, add --skip-missing-tools.")
        # What the check could see, it has warned of already.
        if missing_tool(use, flow) is None:
            run.warn(reason)
