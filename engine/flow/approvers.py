"""The `approvers` that a pause takes from the steps and flows around it."""

from collections.abc import Iterator

from flowdeck.engine.flow.agents import Agent, ToolUse
from flowdeck.engine.flow.flow import AgentFlow, Include
from flowdeck.engine.flow.gates import Gate
from flowdeck.engine.flow.owners import walk_planned
from flowdeck.engine.flow.plan import agents_of
from flowdeck.engine.flow.steps import BaseStep
from flowdeck.engine.flow.tool_names import BUILT_IN_NAMES

_TOOLS_THAT_ASK = ("write_file", "edit_file", "run_command", "fetch_url", "ask_user")


class InheritedApprovers:
    """The lists as they are written, by the key of a step in the plan. The nearest one counts."""

    def __init__(self, flow: AgentFlow) -> None:
        self._flow = flow
        self._steps = {plan.key: step for step, _, plan in walk_planned(flow)}

    def at(self, key: str, *, to_repeat: bool = False) -> list[str]:
        """With `to_repeat`, the pause could run a step again, so whoever has to confirm that step comes first."""
        for step in self._around(key):
            confirming = step.confirm.approvers if to_repeat and step.confirm else None
            included = (
                step.workflow.approvers if isinstance(step, Include) and step is not self._steps.get(key) else None
            )
            if found := included or confirming or step.approvers:
                return found
        return self._flow.approvers or []

    def _around(self, key: str) -> Iterator[BaseStep]:
        while key:
            if key in self._steps:
                yield self._steps[key]
            key = key.rpartition("/")[0]


def may_pause(step: BaseStep) -> bool:
    """Says whether anything that is written in the step, at any depth, asks a person."""
    has_gate = any(isinstance(value, Gate) for value in vars(step).values())
    if has_gate or step.on_error == "pause" or any(_may_ask(agent) for agent, _ in agents_of(step)):
        return True
    return any(may_pause(inner) for steps in step.branches().values() for inner in steps)


def _may_ask(agent: Agent) -> bool:
    return bool(agent.acp) or any(map(_asks_first, agent.tools))


def _asks_first(use: ToolUse) -> bool:
    by_default = BUILT_IN_NAMES.get(use.name) in _TOOLS_THAT_ASK and not use.waives_confirmation
    return bool(use.confirm or use.allow or by_default)
