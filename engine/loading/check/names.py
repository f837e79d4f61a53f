"""Follows the steps in order to learn what sets each name that is used, and so which names are inputs."""

from collections.abc import Iterable
from typing import Any

from flowdeck.engine.flow.agents import LLM, Agent, Team
from flowdeck.engine.flow.defaults import circle_in
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.gates import Gate
from flowdeck.engine.flow.kinds import kind_of
from flowdeck.engine.flow.llm_placeholders import placeholders_in
from flowdeck.engine.flow.problems import Findings
from flowdeck.engine.flow.steps import BaseStep, Shell, Step, Task
from flowdeck.engine.flow.steps.base import Unreadable
from flowdeck.engine.flow.steps.work import CAPTURED
from flowdeck.engine.loading.check.uses import TEXT, Uses

_PROMPTS = ("description", "role", "goal", "backstory", "instructions")


class NameCheck(Uses):
    """The `Names` that the step kinds are given."""

    def __init__(self, findings: Findings) -> None:
        super().__init__(findings)
        self.has_output = self.is_first = False
        # The ids of members whose prompts have no placeholder, and so need no second look.
        self._wordless: set[int] = set()
        self._flow_llm: LLM | None = None

    @property
    def uses_input(self) -> bool:
        return self.reads_input

    def check(self, flow: AgentFlow) -> None:
        for name, declared in flow.inputs.items():
            if name != "input":
                self.inputs[name] = declared.form_field()
                self.inputs[name].required &= name not in flow.variables
        self.known |= dict.fromkeys(self.inputs)
        self._defaults(flow)
        self._steps_of(flow)
        self.settle()

    def _steps_of(self, flow: AgentFlow) -> None:
        outer, self._flow_llm = self._flow_llm, flow.model or self._flow_llm
        self.read(flow, "approvers")
        self.steps(flow.steps)
        self._llm(flow.manager_llm)
        self._flow_llm = outer

    def _llm(self, llm: LLM | None) -> None:
        for settings, field, text in placeholders_in(llm) if llm else ():
            self.read(settings, field, text)

    def _defaults(self, flow: AgentFlow) -> None:
        self.known |= dict.fromkeys(name for name in (*flow.variables, *flow.inputs) if name not in self.known)
        if circle := circle_in(flow):
            self.circle(flow.place.of("variables" if flow.variables else "input"), circle)
        self.read(flow, "input")
        self.read(flow, "variables")
        for declared in flow.inputs.values():
            self.read(declared, "default")

    def steps(self, steps: Iterable[BaseStep]) -> None:
        container = self.step
        for index, step in enumerate(steps):
            self.step, self.is_first = step, index == 0
            self._step(step)
        self.step = container

    def _step(self, step: BaseStep) -> None:
        self.test(step, "condition")
        if isinstance(step, Task):
            self.test(step, "should_run")
        self.read(step, "approvers")
        self.gate(step.confirm)
        if isinstance(step, Unreadable):
            self.unreadable = True
        else:
            kind_of(step).names(step, self)
        self.read(step, "output_file")
        for name in step.output_variables:
            self.set(name, "output_variable", schema=_schema_of(step))
        self.gate(step.review)
        if isinstance(step, Task) and step.when is not None:
            with self.local("decision", "response", *_fields_of(step.output_json)):
                self.test(step, "when")

    def member(self, member: Agent | Team | None) -> None:
        if not (member and member.llm and member.llm.model):
            # The flow's model is filled in where it is used, so it may name a loop's item.
            self._llm(self._flow_llm)
        if member is None or id(member) in self._wordless:
            return
        before = self.count
        for field in _PROMPTS:
            self.read(member, field)
        self._llm(member.llm)
        if isinstance(member, Agent):
            self.read(member, "acp")
        for inner in (member.leader, *member.members) if isinstance(member, Team) else ():
            self.member(inner)
        for use in member.tools if isinstance(member, Agent) else ():
            with self.local("arguments"):
                self.gate(use.confirm)
        if self.count == before:
            self._wordless.add(id(member))

    def gate(self, gate: Gate | None) -> None:
        if gate:
            self.test(gate, "when")
            self.read(gate, "message")
            self.read(gate, "approvers")

    def apart(self, branches: Iterable[list[BaseStep]], *, all_run: bool = False) -> None:
        known = self.known
        written: dict[str, Any] = {}
        twice: list[str] = []
        had_output = has_output = self.has_output
        for steps in branches:
            size, self.has_output = len(known), had_output
            self.steps(steps)
            for name, schema in [known.popitem() for _ in range(len(known) - size)]:
                if name in written:
                    twice.append(name)
                written[name] = None if name in written else schema
            has_output |= self.has_output
        known |= written
        if all_run:
            self.contested |= dict.fromkeys(twice)
        self.has_output = has_output

    def included(self, flow: AgentFlow, *, given_input: bool) -> None:
        for name, declared in flow.inputs.items():
            field = declared.form_field()
            if field.required and name not in flow.variables:
                self.need(name, declared.place.of(), field)
        with self.own_input(given_input or self.has_output or flow.input is not None):
            had_output, self.has_output = self.has_output, False
            self._defaults(flow)
            self._steps_of(flow)
            self.has_output |= had_output


def _schema_of(step: BaseStep) -> Any:
    if isinstance(step, Shell) and step.capture:
        return CAPTURED
    if isinstance(step, Shell) or (isinstance(step, Step) and step.executor is None):
        return TEXT if step.output_json is None else step.output_json
    return getattr(step, "output_json", None)


def _fields_of(schema: Any) -> Iterable[str]:
    fields = schema.get("properties") if isinstance(schema, dict) else getattr(schema, "model_fields", None)
    return fields if isinstance(fields, dict) else ()
