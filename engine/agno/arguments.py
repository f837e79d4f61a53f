"""Agno's arguments that Flowdeck does not translate."""

from collections.abc import Mapping
from typing import Any

from flowdeck.engine.api.peers import refuse

# These only concern what Agno prints, logs or reports.
_DISPLAY = frozenset({
    "console", "debug_level", "debug_mode", "events_to_skip", "markdown", "show_full_reasoning",
    "show_members_responses", "show_message", "show_member_responses", "show_reasoning", "show_step_details",
    "show_time", "store_events", "store_executor_outputs", "store_member_responses", "stream_executor_events",
    "stream_member_events", "tags_to_include_in_markdown", "telemetry",
})  # fmt: skip

_INSTEAD = {
    "db session_id user_id run_id": "Leave it out: every run is stored, under an id of its own.",
    "human_review": 'On a Step, write confirm=True, review=True or on_error="pause".',
    "stream stream_events": "Use print_response(), or follow the run with flowdeck.engine.events().",
    "background": "Start the program with `flowdeck run program.py`, whose runs outlive the console.",
    "knowledge knowledge_retriever knowledge_filters": "Give the agent a function in `tools` that does the search.",
    "dependencies metadata": "Pass the values as run(additional_data={...}).",
    "session_state": "Give it to the Workflow.",
    "images audio videos files": "Use `attach` on a Step of flowdeck.engine.",
    "input_schema": "Pass an instance of the class as the input.",
    "pre_hooks post_hooks tool_hooks": "Write the hook as a Step before or after, or inside the tool's function.",
    "tool_call_limit": "Write max_iter=N, which bounds the agent's turns.",
    "max_iterations": "Write max_delegations=N.",
    "output_schema": "Give it to the Agent or the Team.",
    "add_history_to_context num_history_runs add_workflow_history add_workflow_history_to_steps": (
        "A run does not see earlier runs. On an Agent, history=True keeps its conversation within one run."
    ),
}


def refuse_rest(owner: str, given: Mapping[str, Any]) -> None:
    refuse(owner, given, _INSTEAD, _DISPLAY)
