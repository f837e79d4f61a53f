"""A JSON Schema of flow and team files, for completion in editors. Types and defaults come from the models."""

from collections.abc import Iterable
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from flowdeck.engine.flow.agents import LLM, Agent, McpServer, Team, ToolUse
from flowdeck.engine.flow.base import Part, UntitledSchema
from flowdeck.engine.flow.flow import AgentFlow, AgentTeam, Task
from flowdeck.engine.flow.inputs import Input
from flowdeck.engine.flow.steps import Ask, BaseStep, Repeat, Step
from flowdeck.engine.loading.schema.descriptions import DESCRIPTIONS
from flowdeck.engine.loading.yaml.keys import COMMON, FLOW, GRAPH, KINDS, STEP, TASK
from flowdeck.engine.loading.yaml.members import TEAM_KEYS
from flowdeck.engine.loading.yaml.steps import YAML_MAX_ITERATIONS

Schema = dict[str, Any]

_TEXT: Schema = {"type": "string"}
# The loader reads any scalar as text where text is meant.
_SCALAR: Schema = {"type": ["string", "number", "boolean"]}


def flow_schema() -> Schema:
    models: list[type[Part]] = [AgentFlow, BaseStep, *dict.fromkeys(kind.model for kind in KINDS.values())]
    _, generated = models_json_schema(
        [(model, "validation") for model in models], by_alias=False, schema_generator=UntitledSchema
    )
    return _Builder(generated["$defs"]).build()


class _Builder:
    """Rearranges the models' schemas into the shape that files have."""

    def __init__(self, definitions: dict[str, Schema]) -> None:
        self._models = definitions

    def build(self) -> Schema:
        member = _either(_TEXT, _ref("Agent"), _ref("Team"))
        team = {"leader": _either(_TEXT, _ref("Agent")), "members": _some(member), "instructions": _some(_TEXT)}
        agent = {"tools": _some(_ref("ToolUse")), "instructions": _some(_TEXT)}
        server = {"command": _some(_SCALAR), "args": _some(_SCALAR), "env": _map_of(_SCALAR)}
        definitions = {name: self._models[name] for name in ("Budget", "Prices", "Gate", "Choose")} | {
            "Agent": _object(self._fields(Agent, without="id") | agent),
            "Team": _object(self._fields(Team, TEAM_KEYS) | team | {"respond_directly": {"type": "boolean"}}),
            "McpServer": _object(self._fields(McpServer) | server),
            **{model.__name__: _either(_TEXT, _object(self._fields(model))) for model in (LLM, ToolUse)},
            "Input": _either(_TEXT, {"type": "null"}, _object(self._fields(Input) | {"type": self._input_type()})),
            "step": _either(_TEXT, _object(self._step())),
            "task": _object(self._task()),
        }
        flow = self._fields(AgentFlow, FLOW) | self._fields(AgentTeam, GRAPH)
        flow |= {
            "steps": _some(_ref("step")),
            "uses": _some(_TEXT),
            "agents": _map_of(_either(_ref("Agent"), {"type": "null"})),
            "teams": _map_of(_ref("Team")),
            "inputs": _either(_map_of(_ref("Input")), {"type": "array", "items": _TEXT}),
            "tasks": _TASKS,
        }
        return {
            "$schema": GenerateJsonSchema.schema_dialect,
            "title": "A Flowdeck flow or team file",
            **_object(flow),
            "patternProperties": {r"^(x-|\$schema$)": {}},
            "$defs": definitions,
        }

    def _fields(self, model: type[Part], keys: Iterable[str] | None = None, without: str = "") -> Schema:
        fields = self._models[model.__name__]["properties"]
        return {key: fields[key] for key in (fields if keys is None else keys) if key in fields and key != without}

    def _input_type(self) -> Schema:
        return _either(self._fields(Input)["type"], _TEXT)

    def _workers(self) -> Schema:
        return {
            "agent": _either(_TEXT, _ref("Agent")),
            "team": _either(_TEXT, _ref("Team")),
            "function": self._fields(Step)["executor"],
            "context": _some(_TEXT),
        }

    def _step(self) -> Schema:
        keys = self._fields(BaseStep, COMMON)
        inside = {name: self._fields(kind.model, kind.inside) for name, kind in KINDS.items()}
        for kind in KINDS.values():
            keys |= self._fields(kind.model, kind.beside)
        steps, gate = _some(_ref("step")), self._models["Gate"]["properties"]
        rounds = self._fields(Repeat)["max_iterations"] | {"default": YAML_MAX_ITERATIONS}
        keys |= self._workers() | {
            "shell": _some(_SCALAR),
            "set": {"type": "object"},
            "steps": steps,
            "parallel": steps,
            "route": _map_of(steps),
            "decide": _either(_TEXT, _ref("Agent")),
            "loop": _object(inside["loop"] | {"steps": steps}),
            "repeat": _object(inside["repeat"] | {"steps": steps, "max_iterations": rounds}),
            "if": _object(inside["if"] | {"then": steps, "else": steps}) | {"required": ["condition"]},
            "include": _either(_TEXT, _object(inside["include"] | {"recipe": _TEXT})),
            "tasks": _TASKS,
            "agents": _some(_either(_TEXT, _ref("Agent"))),
            "approve": _either(keys["review"], {"type": "null"}),
            "ask": _object(gate | self._fields(Ask, ["fields"])),
            "stop": _either(_SCALAR, {"type": "null"}, _object(inside["stop"])),
        }
        return {key: keys[key] for key in STEP}

    def _task(self) -> Schema:
        fields, labels = self._fields(Task, TASK), _map_of(_either(_some(_TEXT), {"type": "null"}))
        edges = {"condition": _either(fields["condition"], labels), "routing": labels, "next_tasks": _some(_TEXT)}
        return fields | self._workers() | edges | {"description": _TEXT}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _either(*options: Schema) -> Schema:
    return {"anyOf": list(options)}


def _some(item: Schema) -> Schema:
    """A list, or one item in its place."""
    return _either({"type": "array", "items": item}, item)


def _map_of(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


def _object(properties: Schema) -> Schema:
    described = {
        key: schema | {"description": DESCRIPTIONS[key]} if key in DESCRIPTIONS else schema
        for key, schema in properties.items()
    }
    return {"type": "object", "properties": described, "additionalProperties": False}


_TASKS = _either(_map_of(_ref("task")), {"type": "array", "items": _ref("task")})
