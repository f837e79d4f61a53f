"""Which keys a file may have, and where. The reader and the JSON Schema both go by these tables."""

from dataclasses import dataclass
from functools import cache

from flowdeck.engine.flow import steps
from flowdeck.engine.flow.agents import Agent
from flowdeck.engine.flow.base import Part
from flowdeck.engine.flow.flow import AgentFlow, AgentTeam, Include, Task
from flowdeck.engine.flow.gates import Gate
from flowdeck.engine.flow.inputs import Input

# Fields that a file gives in another way, or that only Python can give.
_NOT_WRITTEN = {"place", "origin", "id", "function", "executor"}


@cache
def keys_of(model: type[Part]) -> tuple[str, ...]:
    return tuple(name for name in model.model_fields if name not in _NOT_WRITTEN)


@dataclass(frozen=True)
class Kind:
    model: type[steps.BaseStep]
    # Keys next to the kind's own, apart from those that every step takes.
    beside: tuple[str, ...] = ()
    # Keys of the map under the kind's own.
    inside: tuple[str, ...] = ()


COMMON = keys_of(steps.BaseStep)
GATE = keys_of(Gate)
GRAPH = ("process", "manager_llm", "max_visits")
_MODEL_STEP = Kind(steps.Step, ("action", "expected_output", "context", "output_json"))
_LOOP = ("over", "from_csv", "from_file", "var_name", "parallel", "max_workers", "on_failure", "steps")

KINDS = {
    "agent": _MODEL_STEP,
    "team": _MODEL_STEP,
    "function": Kind(steps.Step, ("output_json", "idempotent")),
    "shell": Kind(steps.Shell, ("stdin", "output_json", "idempotent")),
    "set": Kind(steps.Set),
    "steps": Kind(steps.Steps),
    "route": Kind(steps.Route, ("by", "decide", "choose")),
    "parallel": Kind(steps.Parallel, ("max_workers", "on_failure")),
    "loop": Kind(steps.Loop, ("max_workers", "on_failure"), _LOOP),
    "repeat": Kind(steps.Repeat, ("review_each",), ("until", "max_iterations", "review_each", "steps")),
    "if": Kind(steps.If, (), ("condition", "then", "else")),
    "include": Kind(Include, ("input",), ("recipe", "input")),
    "tasks": Kind(AgentTeam, (*GRAPH, "agents")),
    "approve": Kind(steps.Approve, (), GATE),
    "ask": Kind(steps.Ask, (), (*GATE, "fields")),
    "stop": Kind(steps.Stop, (), ("status", "message")),
    # These two make a step only where no other kind does.
    "action": _MODEL_STEP,
    "review": Kind(steps.Review, (), GATE),
}
# The kinds that are the body when they stand beside `loop` or `repeat`.
BODIES = ("agent", "team", "function", "shell", "steps", "include", "action")
STEP = tuple(dict.fromkeys((*KINDS, *COMMON, *(key for kind in KINDS.values() for key in kind.beside))))
TASK = ("function", "description", *keys_of(Task))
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
EVERY_KEY = {*STEP, *TASK, *FLOW, *keys_of(Agent), *keys_of(Input)}.union(*(kind.inside for kind in KINDS.values()))
