"""Everything that can be known about a flow without running it. No code of the user's is imported."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from flowdeck.engine.base.fields import FormField
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.problems import Findings, FlowError, Position, Problem
from flowdeck.engine.flow.tool_names import definitions_in
from flowdeck.engine.loading.check.names import NameCheck
from flowdeck.engine.loading.check.notify import check_notify
from flowdeck.engine.loading.check.steps import StepCheck
from flowdeck.engine.loading.prompt_texts import PromptTexts
from flowdeck.engine.loading.sources import File, Sources
from flowdeck.engine.loading.yaml.flow import read_flow


@dataclass
class Report:
    problems: list[Problem] = field(default_factory=list)
    # The launch form: the declared inputs, and every name that is used and that nothing sets.
    inputs: dict[str, FormField] = field(default_factory=dict)
    # Whether any step reads the run's input.
    uses_input: bool = False
    # Each is also among the problems, as a warning.
    missing_tools: list[Problem] = field(default_factory=list)
    # The flow that was checked; None for a file that does not load.
    flow: AgentFlow | None = None

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]

    def raise_errors(self) -> None:
        if self.errors:
            raise FlowError(self.problems)

    @property
    def needed(self) -> list[str]:
        return [name for name, form_field in self.inputs.items() if form_field.required]


def check_flow(flow: AgentFlow, prompts: PromptTexts | None = None) -> Report:
    """`prompts` reads the flow's prompt files, and keeps their texts."""
    prompts = prompts or PromptTexts(Path.cwd())
    findings = prompts.findings
    steps, names = StepCheck(findings), NameCheck(findings)
    steps.check(flow)
    if flow.notify:
        check_notify(flow.notify, findings, prompts.working_folder)
    if not steps.too_deep:
        names.check(prompts.put_into(flow))
    return Report(findings.in_order(), names.inputs, names.uses_input, steps.missing_tools, flow)


def check_file(path: str | os.PathLike[str]) -> Report:
    """Never raises: whatever is wrong with the file is among the problems."""
    if Path(path).suffix == ".py":
        return _check_python(Path(path))
    flow, findings = read_flow(File.named(path), Sources())
    report = check_flow(flow) if flow else Report(findings.in_order())
    report.flow = None if findings.failed else flow
    return report


def _check_python(path: Path) -> Report:
    findings, at = Findings(), Position(str(path))
    defined = definitions_in(path)
    if defined is None:
        findings.error(at, f"There is no file {path}.")
    elif defined.problem:
        findings.error(at, defined.problem)
    else:
        findings.warn(at, "Only its syntax was checked, as that needs no import. `run --rehearse` checks the rest.")
    return Report(findings.in_order())
