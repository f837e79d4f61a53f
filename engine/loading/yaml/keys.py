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
EVERY_KEY = {*STEP, *INSIDE, *TASK, *FLOW, *keys_of(Agent), *keys_of(Input)}
