"""Follows the steps in order to learn what sets each name that is used, and so which names are inputs."""

from collections.abc import Iterable
from typing import Any

from flowdeck.engine.base.fields import FormField
from flowdeck.engine.flow.agents import Agent, Team
from flowdeck.engine.flow.defaults import circle_in
from flowdeck.engine.flow.flow import AgentFlow, AgentTeam, Include, Task
from flowdeck.engine.flow.gates import Gate
from flowdeck.engine.flow.problems import Findings
from flowdeck.engine.flow.steps import Ask, BaseStep, If, Loop, Parallel, Repeat, Route, Set, Shell, Step, Stop
from flowdeck.engine.loading.check.uses import TEXT, Uses
from flowdeck.engine.loading.yaml.steps import Unreadable

_PROMPTS = ("description", "role", "goal", "backstory", "instructions")


class NameCheck:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._uses = Uses(findings)
        # Whether some step has given an output, which the next is handed in place of the input.
        self._has_output = False
        self._wordless: set[int] = set()

    @property
    def inputs(self) -> dict[str, FormField]:
        return self._uses.inputs

    @property
    def uses_input(self) -> bool:
        return self._uses.reads_input

    def check(self, flow: AgentFlow) -> None:
        for name, declared in flow.inputs.items():
            if name != "input":
                self.inputs[name] = declared.form_field()
                self.inputs[name].required &= name not in flow.variables
        self._uses.known |= dict.fromkeys(self.inputs)
        self._defaults(flow)
        self._steps(flow.steps)
        self._uses.settle()

    def _defaults(self, flow: AgentFlow) -> None:
        uses = self._uses
        uses.known |= dict.fromkeys(name for name in (*flow.variables, *flow.inputs) if name not in uses.known)
        if circle := circle_in(flow):
            uses.circle(flow.place.of("variables" if flow.variables else "input"), circle)
        uses.read(flow, "input")
        uses.read(flow, "variables")
        for declared in flow.inputs.values():
            uses.read(declared, "default")

    def _steps(self, steps: Iterable[BaseStep]) -> None:
        for index, step in enumerate(steps):
            self._step(step, is_first=index == 0)

    def _step(self, step: BaseStep, *, is_first: bool) -> None:
        uses = self._uses
        uses.step = step
        uses.test(step, "condition")
        if isinstance(step, Task):
            uses.test(step, "should_run")
        self._gate(step.confirm)
        self._body(step, is_first=is_first)
        uses.step = step
        uses.read(step, "output_file")
        for name in step.output_variables:
            uses.set(name, "output_variable", schema=_schema_of(step))
        self._gate(step.review)
        if isinstance(step, Task) and step.when is not None:
            with uses.local("decision", "response", *_fields_of(step.output_json)):
                uses.test(step, "when")

    def _body(self, step: BaseStep, *, is_first: bool) -> None:
        uses = self._uses
        match step:
            case Step():
                self._work(step, is_first=is_first)
            case Shell():
                uses.read(step, "command")
                uses.read(step, "stdin")
                self._has_output = True
            case Set():
                for name, value in step.values.items():
                    uses.read(step, "values", value)
                    uses.set(name, "values")
            case Stop():
                uses.read(step, "message")
            case Include():
                self._include(step)
            case Unreadable():
                uses.unreadable = True
            case _ if step.branches():
                self._container(step)
            case _:
                self._gate(getattr(step, "gate", None))
                for name, field in step.fields.items() if isinstance(step, Ask) else ():
                    uses.read(field, "default")
                    uses.set(name, "fields")

    def _container(self, step: BaseStep) -> None:
        uses = self._uses
        match step:
            case Parallel():
                self._apart([branch] for branch in step.steps)
                uses.set("parallel_outputs")
            case If():
                self._apart(step.branches().values())
            case Route():
                self._route(step)
            case Loop():
                self._loop(step)
            case Repeat():
                with uses.rounds():
                    self._steps(step.steps)
                uses.step = step
                uses.test_or_phrase(step, "until")
                self._gate(step.review_each)
                uses.set("repeat_iterations")
            case AgentTeam() if step.process != "sequential":
                for agent in step.agents:
                    self._member(agent)
                with uses.rounds():
                    self._steps(step.tasks)
            case _:
                self._steps(step.branches()[""])

    def _work(self, step: Step, *, is_first: bool) -> None:
        uses = self._uses
        if step.executor is not None:
            uses.after_function = True
        else:
            uses.read(step, "action")
            uses.read(step, "expected_output")
            self._member(step.team or step.agent)
            for name in step.context or ():
                uses.refer(step, name)
            if not step.action and (not self._has_output or (is_first and "loop_item" not in uses.known)):
                uses.note_input()
        self._has_output = True

    def _member(self, member: Agent | Team | None) -> None:
        if member is None or id(member) in self._wordless:
            return
        before = self._uses.count
        for field in _PROMPTS:
            self._uses.read(member, field)
        for inner in (member.leader, *member.members) if isinstance(member, Team) else ():
            self._member(inner)
        for use in member.tools if isinstance(member, Agent) else ():
            with self._uses.local("arguments"):
                self._gate(use.confirm)
        if self._uses.count == before:
            self._wordless.add(id(member))

    def _gate(self, gate: Gate | None) -> None:
        if gate:
            self._uses.test(gate, "when")
            self._uses.read(gate, "message")

    def _route(self, step: Route) -> None:
        self._uses.read(step, "by")
        self._gate(step.choose)
        self._member(step.decide)
        if step.decide and step.by is None and not self._has_output:
            self._uses.note_input()
        # A person or a function may pick several branches, which then run in order.
        if (step.choose and step.choose.many) or (step.by is not None and "{{" not in str(step.by)):
            for steps in step.routes.values():
                self._steps(steps)
        else:
            self._apart(step.routes.values())

    def _loop(self, step: Loop) -> None:
        uses = self._uses
        if isinstance(step.over, str) and "{{" not in step.over:
            uses.read_name(step, "over", step.over)
        else:
            uses.read(step, "over")
        uses.read(step, "from_csv")
        uses.read(step, "from_file")
        with uses.local(step.var_name, "loop_index", "loop_item"), uses.rounds(really=not step.parallel):
            self._steps(step.steps)
        uses.step = step
        uses.set("loop_outputs")

    def _apart(self, branches: Iterable[list[BaseStep]]) -> None:
        """Branches that cannot see what each other sets."""
        known = self._uses.known
        written: dict[str, Any] = {}
        step, had_output, has_output = self._uses.step, self._has_output, self._has_output
        for steps in branches:
            size, self._has_output = len(known), had_output
            self._steps(steps)
            for name, schema in [known.popitem() for _ in range(len(known) - size)]:
                written[name] = None if name in written else schema
            has_output |= self._has_output
        known |= written
        self._uses.step, self._has_output = step, has_output

    def _include(self, step: Include) -> None:
        uses, child = self._uses, step.workflow
        uses.read(step, "input")
        for name, declared in child.inputs.items():
            if name not in child.variables and (field := declared.form_field()).required:
                uses.need(name, declared.place.of(), field)
        with uses.own_input(step.input is not None or self._has_output or child.input is not None):
            had_output, self._has_output = self._has_output, False
            self._defaults(child)
            self._steps(child.steps)
            self._has_output |= had_output


def _schema_of(step: BaseStep) -> Any:
    if isinstance(step, Shell) or (isinstance(step, Step) and step.executor is None):
        return TEXT if step.output_json is None else step.output_json
    return getattr(step, "output_json", None)


def _fields_of(schema: Any) -> Iterable[str]:
    fields = schema.get("properties") if isinstance(schema, dict) else getattr(schema, "model_fields", None)
    return fields if isinstance(fields, dict) else ()
