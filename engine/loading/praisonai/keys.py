"""PraisonAI's keys. Each `IDLE` table holds those that do nothing here, with what to write in their place."""

_CHECK = "To check an output, give its step `verify`, with a `judge` or a function."
_TEAM = "To delegate, make the agent the `leader` of a team under `teams`."


def _without_advice(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "")


SANDBOX = ("tools_run_on", "run_on", "sandbox")
# Where one of these is on, the file counts on a person being asked or on something being held back.
GUARDS = ("approval", "human_input", "permissions", "allow")
# Keys under `workflow` that belong at the top.
LIFTED = ("name", "description", "steps", "variables", "input", "process", "manager_llm", "agents")
# Keys of an agent without tasks that belong to the task made for it.
TASK_IN_AGENT = ("expected_output", "output_file", "output_json", "context")
# Keys that show a list of steps to be a task graph.
EDGES = {"is_start", "next_tasks", "task_type"}

IDLE_IN_FLOW = _without_advice(
    "dependencies deploy env tools toolsets team output project_name context callbacks history memory knowledge "
    "planning reasoning verbose version author tags type gateway channels"
) | {
    "schedule": "Start `flowdeck run` from cron or another scheduler.",
    "approve": "A tool that asks first can be listed as {name: x, confirm: false}.",
    "permissions": "",
}
# In a file with nothing else of PraisonAI's, these are more likely slips.
IDLE_IN_MARKED_FLOW = _without_advice("models") | {"mcp": "Declare servers under `mcp_servers`."}
IDLE_IN_LLM = _without_advice("server_side_conversation")
IDLE_IN_AGENT = _without_advice(
    "verbose cache function_calling_llm system_template prompt_template response_template tool_choice cli_backend "
    "message_steering planning reasoning reflect_llm min_reflect max_reflect self_reflect memory knowledge "
    "markdown stream skills autonomy agent tool_search llm_routing llm_models"
) | {
    "toolsets": "List each tool under `tools`.",
    "allow_delegation": _TEAM,
    "handoff": _TEAM,
    "handoffs": _TEAM,
    "max_rpm": "Set `requests_per_minute` on the flow.",
    "max_execution_time": "Set `timeout` on the step.",
    "approval": "",
    "human_input": "",
    "guardrails": _CHECK,
}
IDLE_IN_STEP = _without_advice("callback config quality_check") | {
    "create_directory": "Take it out: missing folders are always made.",
    "output_pydantic": "Give the schema as `output_json`.",
    "async_execution": "To run steps at once, put them under `parallel`.",
    "human_input": "",
    "guardrail": _CHECK,
    "tools": "List tools on the agent.",
}
IDLE_IN_MEDIA_STEP = _without_advice("output wait voice input text source language") | {
    "prompt": "Write what the agent is asked as `action`."
}
IDLE_IN_APPROVE = {"risk_level": "", "auto_approve": "A person is always asked; to ask only at times, write `when`."}

# Any of these at the top shows that a file was written for PraisonAI.
MARKS = {"framework", "roles", "metadata", "topic", "task", "workflow", "config", "includes", *IDLE_IN_FLOW} - {
    "version",
    "author",
    "tags",
    "type",
}
