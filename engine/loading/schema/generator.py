"""A JSON Schema of flow and team files, for completion in editors. Types and defaults come from the models."""

from collections.abc import Iterable
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from flowdeck.engine.flow.agents import LLM, Agent, McpServer, Team, ToolUse
from flowdeck.engine.flow.base import Part, UntitledSchema
from flowdeck.engine.flow.checks import Check
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.inputs import Input
from flowdeck.engine.flow.kinds import KINDS
from flowdeck.engine.flow.notify import Notify
from flowdeck.engine.flow.prompt_files import PromptFile
from flowdeck.engine.flow.steps import AgentTeam, BaseStep, Task
from flowdeck.engine.flow.steps.base import COMMON
from flowdeck.engine.flow.steps.kind import StepKind
from flowdeck.engine.flow.steps.shapes import (
    NULL,
    PROMPT,
    SCALAR,
    STEPS,
    TASKS,
    TEXT,
    Schema,
    either,
    map_of,
    ref,
    some,
)
from flowdeck.engine.flow.steps.task_graph import GRAPH, TASK
from flowdeck.engine.flow.steps.work import WORKER_SHAPES
from flowdeck.engine.loading.schema.descriptions import DESCRIPTIONS
from flowdeck.engine.loading.yaml.keys import FLOW, STEP
from flowdeck.engine.loading.yaml.members import TEAM_KEYS

_DESCRIPTIONS = {kind.name: kind.help for kind in KINDS.values()} | DESCRIPTIONS


def flow_schema() -> Schema:
    models: list[type[Part]] = [AgentFlow, BaseStep, PromptFile, *dict.fromkeys(kind.model for kind in KINDS.values())]
    _, generated = models_json_schema(
        [(model, "validation") for model in models], by_alias=False, schema_generator=UntitledSchema
    )
    return _Builder(generated["$defs"]).build()


class _Builder:
    """Rearranges the models' schemas into the shape that files have."""

    def __init__(self, definitions: dict[str, Schema]) -> None:
        self._models = definitions

    def build(self) -> Schema:
        member = either(TEXT, ref("Agent"), ref("Team"))
        team = {"leader": either(TEXT, ref("Agent")), "members": some(member), "instructions": some(PROMPT)}
        team["description"] = PROMPT
        agent = dict.fromkeys(Agent.prompt_fields, PROMPT) | {
            "tools": some(ref("ToolUse")),
            "instructions": some(PROMPT),
        }
        server = {"command": some(SCALAR), "args": some(SCALAR), "env": map_of(SCALAR)}
        definitions = {name: self._models[name] for name in ("Budget", "Prices", "Gate", "Choose")} | {
            "Notify": self._models["Notify"] | _object(self._fields(Notify)),
            "Agent": _object(self._fields(Agent, without="id") | agent),
            "Team": _object(self._fields(Team, TEAM_KEYS) | team | {"respond_directly": {"type": "boolean"}}),
            "PromptFile": _object(self._fields(PromptFile)) | {"required": ["file"]},
            "Check": either(TEXT, _object(self._fields(Check) | {"shell": some(SCALAR), "judge": PROMPT})),
            "McpServer": _object(self._fields(McpServer) | server),
            "LLM": either(TEXT, _object({key: _or_placeholder(shape) for key, shape in self._fields(LLM).items()})),
            "ToolUse": either(TEXT, _object(self._fields(ToolUse))),
            "Input": either(TEXT, NULL, _object(self._fields(Input) | {"type": self._input_type()})),
            "step": either(TEXT, _object(self._step())),
            "task": _object(self._task()),
        }
        flow = self._fields(AgentFlow, FLOW) | self._fields(AgentTeam, GRAPH)
        flow |= {
            "steps": STEPS,
            "uses": some(TEXT),
            "agents": map_of(either(ref("Agent"), NULL)),
            "teams": map_of(ref("Team")),
            "inputs": either(map_of(ref("Input")), {"type": "array", "items": TEXT}),
            "tasks": TASKS,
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
        return either(self._fields(Input)["type"], TEXT)

    def _step(self) -> Schema:
        keys = self._fields(BaseStep, COMMON)
        for kind in KINDS.values():
            keys |= self._shapes(kind, kind.keys.beside)
        for kind in KINDS.values():
            forms = [kind.keys.value] if kind.keys.value else []
            if kind.keys.inside:
                required = {"required": list(kind.keys.required)} if kind.keys.required else {}
                forms.append(_object(self._shapes(kind, kind.keys.inside)) | required)
            keys[kind.name] = either(*forms)
        return {key: keys[key] for key in STEP}

    def _shapes(self, kind: StepKind[Any], keys: Iterable[str]) -> Schema:
        shapes = self._fields(kind.model) | self._fields(kind.keys.inside_of or kind.model) | dict(kind.keys.shapes)
        return {key: shapes[key] for key in keys}

    def _task(self) -> Schema:
        fields, labels = self._fields(Task, TASK), map_of(either(some(TEXT), NULL))
        edges = {"condition": either(fields["condition"], labels), "routing": labels, "next_tasks": some(TEXT)}
        return fields | WORKER_SHAPES | edges | {"description": PROMPT}


def _or_placeholder(shape: Schema) -> Schema:
    about = {key: shape[key] for key in ("description", "default") if key in shape}
    return either(shape, {"type": "string", "pattern": r"\{\{"}) | about


def _object(properties: Schema) -> Schema:
    described = {
        key: {"description": _DESCRIPTIONS[key]} | schema if key in _DESCRIPTIONS else schema
        for key, schema in properties.items()
    }
    return {"type": "object", "properties": described, "additionalProperties": False}
