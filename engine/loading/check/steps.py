"""Checks what each step points to: tools, functions, files, schemas and other tasks."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from flowdeck.engine.base.limits import MAX_STEP_DEPTH
from flowdeck.engine.flow.agents import Agent
from flowdeck.engine.flow.approvers import may_pause
from flowdeck.engine.flow.base import CODE_REFERENCE, Part
from flowdeck.engine.flow.defaults import CLOCK_NAMES
from flowdeck.engine.flow.edges import unreachable
from flowdeck.engine.flow.flow import AgentFlow, Include
from flowdeck.engine.flow.focus import FocusedFlow
from flowdeck.engine.flow.gates import Gate
from flowdeck.engine.flow.plan import Namer, agents_of
from flowdeck.engine.flow.problems import Findings, Position, Problem, Severity, problem_at, sentence
from flowdeck.engine.flow.steps import AgentTeam, BaseStep, Loop, Parallel, Shell, Step, Task
from flowdeck.engine.flow.steps.base import Unreadable
from flowdeck.engine.flow.tool_names import BUILT_IN_NAMES, definitions_in, missing_tool
from flowdeck.engine.language.commands import command_problem
from flowdeck.engine.language.placeholders import parse_template
from flowdeck.engine.loading.check.item_outputs import writers_of_one_file
from flowdeck.engine.loading.check.schemas import schema_fault
from flowdeck.engine.loading.guards import ASK_A_PERSON
from flowdeck.engine.loading.sources import path_fault
from flowdeck.engine.loading.yaml.steps import TOO_DEEP

_CODE_FIELDS = {"executor", "function", "condition", "until", "by", "when", "should_run"}
_NOBODY_IS_ASKED = f"`approvers` says who may answer, and nothing here asks. {ASK_A_PERSON}"
_EDGES = ("routing", "then_task", "else_task", "next_tasks")


def problem_in(step: BaseStep | None, at: Position, message: str, severity: Severity = "error") -> Problem:
    """What was built in Python has no position, so the message names the step."""
    where = f"Step `{step.output_name or step.kind}`: " if step and not at.file else ""
    return problem_at(at, where + message, severity)


class StepCheck:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self.missing_tools: list[Problem] = []
        self.too_deep = False
        self._seen: set[tuple[int, int]] = set()
        self._definitions_in = cache(definitions_in)
        # Whether a step so far could have made a file.
        self._may_write = False

    def check(self, flow: AgentFlow, depth: int = 0) -> None:
        for problem in flow.origin.warnings:
            self._findings.add(problem)
        for step in flow.steps:
            self._step(step, flow, depth)
        if flow.approvers and not isinstance(flow, FocusedFlow) and self._asks_nobody(flow.steps):
            self._findings.add(problem_in(None, flow.place.of("approvers"), _NOBODY_IS_ASKED))

    def _asks_nobody(self, steps: list[BaseStep]) -> bool:
        return not self.too_deep and not any(map(may_pause, steps))

    def _step(self, step: BaseStep, flow: AgentFlow, depth: int) -> list[BaseStep]:
        """Returns the steps, from this one down, that name a variable or a file to write."""
        if depth > MAX_STEP_DEPTH:
            if not self.too_deep and not isinstance(step, Unreadable):
                self._report(step, "", TOO_DEEP)
            self.too_deep = True
            return []
        self._own(step, flow)
        if isinstance(step, Include):
            self._own_caps(step, flow)
            self.check(step.workflow, depth + 1)
            branches = []
        else:
            branches = [self._step(inner, flow, depth + 1) for steps in step.branches().values() for inner in steps]
        if step.approvers and self._asks_nobody([step]):
            self._report(step, "approvers", _NOBODY_IS_ASKED)
        if isinstance(step, Parallel):
            self._clashes(branches)
        writers = [writer for branch in branches for writer in branch]
        return [*writers, step] if step.output_variable or step.output_file else writers

    def _own(self, step: BaseStep, flow: AgentFlow) -> None:
        self._code(step, step, flow)
        for field in ("output_file", "from_csv", "from_file", "from_json", "from_glob"):
            path = vars(step).get(field)
            if path and (fault := path_fault(path)):
                self._report(step, field, fault)
        schema = step.output_json if isinstance(step, Step | Shell) else None
        if isinstance(schema, dict) and (fault := schema_fault(schema)):
            self._report(step, "output_json", f"`output_json` is not a valid JSON Schema: {fault}")
        if isinstance(step, Shell) and isinstance(step.command, str) and (fault := command_problem(step.command)):
            self._report(step, "command", sentence(fault))
        elif isinstance(step, Loop):
            self._item_file(step, flow)
            self._item_outputs(step)
        elif isinstance(step, AgentTeam):
            self._graph(step)
        for check in step.verify if isinstance(step, Step) else ():
            self._code(step, check, flow)
            if isinstance(check.shell, str) and (fault := command_problem(check.shell)):
                self._findings.add(problem_in(step, check.place.of("shell"), sentence(fault)))
        self._tools(step, flow)
        runs_code = isinstance(step, Shell) or (isinstance(step, Step) and step.executor is not None)
        self._may_write |= runs_code or bool(step.output_file)

    def _own_caps(self, step: Include, parent: AgentFlow) -> None:
        for cap in ("budget", "requests_per_minute", "notify"):
            if cap in step.workflow.model_fields_set - parent.model_fields_set:
                message = f"The included flow's `{cap}` has no effect here. Give the flow that includes it one."
                self._report(step, "", message, "warning")

    def _code(self, step: BaseStep, part: Part, flow: AgentFlow) -> None:
        """Looks for the functions that the part and its gates name."""
        for field in part.model_fields_set:
            value = getattr(part, field, None)
            if isinstance(value, Gate):
                self._code(step, value, flow)
            elif field in _CODE_FIELDS and isinstance(value, str) and (fault := self._missing_function(value, flow)):
                self._findings.add(problem_in(step, part.place.of(field), fault))

    def _missing_function(self, text: str, flow: AgentFlow) -> str | None:
        if not (reference := CODE_REFERENCE.fullmatch(text)):
            return None
        file, name = reference["file"], reference["name"]
        if not (defined := self._definitions_in((flow.folder or Path.cwd()) / file)):
            return path_fault(file) or f"There is no file {file}. It is looked for beside the flow."
        if defined.problem:
            return f"`{text}` cannot be used: {defined.problem}."
        if defined.may_have(name):
            return None
        return f"{file} has no function `{name}`. {self._findings.suggest(name, sorted(defined.names), 'names in it')}"

    def _tools(self, step: BaseStep, flow: AgentFlow) -> None:
        worker = (step.team or step.agent) if isinstance(step, Step) else step
        if worker is None or (id(worker), id(flow)) in self._seen:
            return
        self._seen.add((id(worker), id(flow)))
        for agent in (agent for agent, _ in agents_of(step) if agent.acp):
            self._may_write = True
            self._outside_tools(step, agent, flow)
        for use in (use for agent, _ in agents_of(step) if not agent.acp for use in agent.tools):
            self._may_write = True
            self._code(step, use, flow)
            if use.allow and BUILT_IN_NAMES.get(use.name, "run_command") != "run_command":
                advice = "To let it run unasked, write `confirm: false`"
                self._findings.error(
                    use.place.of("allow"), f"`allow` lists commands, and {use.name} runs none. {advice}."
                )
            if reason := missing_tool(use, flow):
                problem = self._findings.warn(use.place.of("name"), sentence(reason))
                self.missing_tools += [] if problem in self.missing_tools else [problem]

    def _outside_tools(self, step: BaseStep, agent: Agent, flow: AgentFlow) -> None:
        for use in agent.tools:
            if use.name not in flow.mcp_servers and not (use.name == "run_command" and use.allow):
                message = (
                    f"An `acp` agent brings its own tools, and takes only whole MCP servers. `{use.name}` is none."
                )
            elif use.model_fields_set - {"name", "allow", "place"}:
                message = f"An `acp` agent calls `{use.name}` itself, so settings such as `confirm` cannot hold."
            else:
                continue
            self._findings.add(problem_in(step, use.place.of("name"), message))

    def _item_file(self, loop: Loop, flow: AgentFlow) -> None:
        key, written = ("", "") if loop.from_glob else loop.source
        is_certain = written and "{{" not in written and not written.startswith("~") and not self._may_write
        path = (flow.folder or Path.cwd()) / written
        if is_certain and not path_fault(written) and not os.path.exists(path):  # noqa: PTH110 (never raises)
            message = f"There is no file {written}. It is looked for beside the flow: put it there, or mend the path."
            self._report(loop, key, message, "warning")

    def _item_outputs(self, loop: Loop) -> None:
        for step in writers_of_one_file(loop):
            message = (
                f"Every item writes {step.output_file}, so only the last one's output is kept. Put {{{{loop_index}}}} "
                "in the name, or move `output_file` beside `loop` for one file of all the outputs."
            )
            self._report(step, "output_file", message, "warning")

    def _clashes(self, branches: list[list[BaseStep]]) -> None:
        first: dict[tuple[str, str], int] = {}
        for number, writers in enumerate(branches, 1):
            for step in writers:
                variable = step.output_variable
                # Any other name may have a value of its own in each branch.
                is_fixed = parse_template(step.output_file).names() <= set(CLOCK_NAMES)
                file = os.path.normpath(step.output_file) if step.output_file and is_fixed else ""
                if variable and (other := first.setdefault(("variable", variable), number)) != number:
                    message = f"Parallel branches {other} and {number} both set `{variable}`. Give each its own name."
                    self._report(step, "output_variable", message)
                if file and (other := first.setdefault(("file", file), number)) != number:
                    message = f"Parallel branches {other} and {number} both write {file}, so one output will be lost."
                    message += " Give each its own file."
                    self._report(step, "output_file", message, "warning")

    def _graph(self, graph: AgentTeam) -> None:
        namer = Namer()
        names = {namer(task.output_name): task for task in graph.tasks}
        for task in graph.tasks:
            edges = list(_edges(task))
            for field, target in edges:
                if target not in names and target != "exit":
                    message = f"Unknown task `{target}`. {self._findings.suggest(target, names, 'tasks')}"
                    self._findings.add(problem_in(task, task.place.of(field).onto(target), message))
            if edges and graph.process != "workflow":
                message = f"Under `process: {graph.process}` no edge is followed. Add `process: workflow`."
                self._report(task, edges[0][0], message, "warning")
        edges_hold = all(target in names for task in graph.tasks for target in task.targets)
        for name in unreachable(names) if graph.process == "workflow" and edges_hold else ():
            message = f"No task leads to `{name}`, so it never runs. Name it in another task's `next_tasks`."
            self._report(names[name], "", message, "warning")

    def _report(self, step: BaseStep, field: str, message: str, severity: Severity = "error") -> None:
        self._findings.add(problem_in(step, step.place.of(field), message, severity))


def _edges(task: Task) -> Iterator[tuple[str, str]]:
    for field in _EDGES:
        value: Any = getattr(task, field)
        routes = getattr(value, "routes", value)
        for targets in routes.values() if isinstance(routes, dict) else [] if field == "routing" else [value]:
            yield from ((field, target) for target in ([targets] if isinstance(targets, str) else targets) if target)
