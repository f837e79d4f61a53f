"""PraisonAI's arguments that Flowdeck does not translate."""

from typing import Any

from pydantic import BaseModel

from flowdeck.engine.api.peers import refuse, take

# These only concern what PraisonAI prints.
_DISPLAY = ("verbose", "stream", "markdown")
_DISPLAY_PRESETS = ("silent", "status", "trace", "verbose", "debug", "stream", "minimal", "normal", "actions")

_INSTEAD = {
    "memory": "A run does not see earlier runs. On an Agent, history=True keeps its conversation within one run.",
    "knowledge web toolsets": "Give the agent a function in `tools` that does it.",
    "handoffs allow_delegation": "Make the agents the members of a Team.",
    "planning": "Write the plan as a step of its own.",
    "guardrail guardrails": "Give a Task words, or verify=check. Or use repeat(step, until=check).",
    "reflection self_reflect": "Use repeat(step, until=check), or review=True.",
    "hooks callback on_task_complete": "Write it as a step that follows, or read flowdeck.engine.events().",
    "async_execution": "Put the steps in parallel([...]).",
    "loop_over input_file": "Put the step in loop(step, over=...) or loop(step, from_csv=...).",
    "human_input": "Write review=True.",
    "approval": "Write ToolUse(function=..., confirm=True) in `tools`.",
    "cache caching": "Leave it out: `flowdeck rerun` reuses all that is unchanged.",
    "context": "Leave it out: a step gets the previous output whole.",
    "execution": "Write max_iter= on an Agent, and max_retries= or on_error= on a Task.",
    "output output_config": "Write output_file=, output_json= or output_variable= on the Task.",
    "agent_config default_agent_config": "Write agent=Agent(...) on the Task.",
    "run_on tools_run_on sandbox": "Tools run on the machine that runs the flow.",
    "return_dict": "Read each task's output from the reply: reply.variables['NAME_output'].",
    "variables": "Give them to the AgentFlow.",
}


def own_fields(owner: str, model: type[BaseModel], given: dict[str, Any]) -> dict[str, Any]:
    """The arguments that are Flowdeck's own for this model. Refuses any other that asks for something."""
    if given.get("output") in _DISPLAY_PRESETS:
        del given["output"]
    if "context" not in model.model_fields and given.get("context") in ("full", True):
        del given["context"]
    own = take(given, model.model_fields)
    refuse_rest(owner, given)
    return own


def refuse_rest(owner: str, given: dict[str, Any]) -> None:
    harmless = (*_DISPLAY, "output") if given.get("output") in _DISPLAY_PRESETS else _DISPLAY
    refuse(owner, given, _INSTEAD, harmless)
