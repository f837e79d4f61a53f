"""Which keys a file may have, and where. The reader and the JSON Schema both go by these tables."""

from flowdeck.engine.flow.agents import Agent
from flowdeck.engine.flow.base import keys_of
from flowdeck.engine.flow.checks import Check
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.inputs import Input
from flowdeck.engine.flow.kinds import KINDS
from flowdeck.engine.flow.steps.base import COMMON
from flowdeck.engine.flow.steps.task_graph import GRAPH, TASK

STEP = tuple(dict.fromkeys((*KINDS, *COMMON, *(key for kind in KINDS.values() for key in kind.keys.beside))))
CHECK = ("function", *keys_of(Check))
INSIDE = {key for kind in KINDS.values() for key in kind.keys.inside}
SHARED = ("agents", "teams", "mcp_servers", "uses")
# What other tools call a key, for suggesting the right one.
SYNONYMS = {
    "when": "condition",
    "prompt": "action",
    "task": "action",
    "depends_on": "context",
    "retries": "max_retries",
    "system": "instructions",
    "system_prompt": "instructions",
    "max_iterations": "max_iter",
    "max_rpm": "requests_per_minute",
    "run": "shell",
    "command": "shell",
    "python": "function",
    "for_each": "loop",
    "foreach": "loop",
    "while": "repeat",
    "switch": "route",
}
FLOW = tuple(dict.fromkeys((*SHARED, *keys_of(AgentFlow), "tasks", *GRAPH)))
# A key that came later must not change how a file of the first release is read, so this list never grows.
FIRST_KEYS = frozenset(
    """action agent agents approve ask backstory budget by cache choices choose condition confirm context decide default
    description else else_task expected_output fields from_csv from_file function goal history idempotent if include
    input inputs instructions is_start llm loop manager_llm max_iter max_iterations max_retries max_visits max_workers
    mcp_servers message model name next_tasks on_error on_failure on_reject on_timeout output_file output_json
    output_variable over parallel process recipe repeat requests_per_minute required retry_delay review review_each role
    route routing set shell should_run status stdin steps stop strict task_type tasks team teams then then_task timeout
    tools type until uses var_name variables when""".split()  # noqa: SIM905
)
EVERY_KEY = {*STEP, *INSIDE, *TASK, *FLOW, *keys_of(Agent), *keys_of(Input)}
