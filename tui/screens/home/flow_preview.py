"""A flow as the home screen describes it: what is wrong with it, what it takes, and its plan."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from rich.cells import cell_len

from flowdeck.engine.api.flows import Report
from flowdeck.engine.base.data import as_text, shorten
from flowdeck.engine.flow.agents import Team
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.kinds import kind_of
from flowdeck.engine.flow.plan import plan_of, walk
from flowdeck.engine.flow.steps import BaseStep, Route, Step
from flowdeck.engine.journal.events import Plan
from flowdeck.tui.screens.home.preview import Paragraph
from flowdeck.tui.widgets.lines import Part, fit

_MOST_LINES = 200
_WIDEST_NAME = 28


def flow_lines(report: Report, path: Path) -> list[Paragraph]:
    flow = report.flow
    sections = [_problems(report, path)]
    if flow:
        about = [Paragraph([(shorten(flow.description, 400), "")], wraps=True)] if flow.description else []
        sections += [about, _plan(flow), _inputs(flow, report)]
    return [line for section in sections if section for line in (Paragraph([]), *section)][1:]


def _problems(report: Report, path: Path) -> list[Paragraph]:
    lines = []
    for problem in sorted(report.problems, key=lambda problem: problem.severity)[:_MOST_LINES]:
        elsewhere = f"{Path(problem.file).name}:" if problem.file and Path(problem.file).name != path.name else "line "
        mark = f"{'✗' if problem.severity == 'error' else '▲'} {elsewhere}{problem.line}  "
        lines.append(Paragraph([(mark, problem.severity), (problem.message, "")], wraps=True))
    return lines


def _inputs(flow: AgentFlow, report: Report) -> list[Paragraph]:
    rows = [("input", as_text(flow.input), "")] if report.uses_input and "input" not in report.inputs else []
    for name, field in report.inputs.items():
        rows.append((name, "required" if field.required else as_text(field.default), field.description))
    if not rows:
        return []
    width = min(_WIDEST_NAME, max(len(name) for name, _, _ in rows))
    room = min(_WIDEST_NAME, max(len(value) for _, value, _ in rows))
    return [Paragraph([("Inputs", "heading")])] + [
        Paragraph([(f"{fit(name, width)}  ", ""), (fit(value, room), "secondary"), (f"  {shorten(about)}", "muted")])
        for name, value, about in rows[:_MOST_LINES]
    ]


def _plan(flow: AgentFlow) -> list[Paragraph]:
    # Both list the steps in the same order, but only the plan has a line for each branch.
    steps = (step for step, _ in walk(flow))
    rows = list(islice(_tree(plan_of(flow), ""), _MOST_LINES + 1))
    width = min(_WIDEST_NAME, max(cell_len(guide + step.name) for guide, step in rows))
    lines = [Paragraph([("Plan", "heading")])]
    for guide, planned in rows[:_MOST_LINES]:
        name = fit(planned.name, max(min(8, cell_len(planned.name)), width - len(guide)))
        if planned.kind == "branch":
            lines.append(Paragraph([(guide, "faint"), (name, "aside")]))
        else:
            lines.append(Paragraph([(guide, "faint"), (name, ""), *_about(planned, next(steps))]))
    if len(rows) > _MOST_LINES:
        lines.append(Paragraph([("… and more", "muted")]))
    return lines


def _tree(parent: Plan, indent: str) -> Iterator[tuple[str, Plan]]:
    for step in parent.children:
        last = step is parent.children[-1]
        yield indent + ("└ " if last else "├ "), step
        yield from _tree(step, indent + ("  " if last else "│ "))


def _about(planned: Plan, step: BaseStep) -> list[Part]:
    """A step that will wait for a person is marked."""
    gates = {"confirm": step.confirm, "choose": isinstance(step, Route) and step.choose, "review": step.review}
    pauses = ", ".join(name for name, gate in gates.items() if gate)
    about = planned.about
    if isinstance(step, Step) and isinstance(step.team, Team):
        about = f"{about}: {', '.join(member_id for member_id, _ in step.team.roster())}"
    return [
        (" ▲ " if pauses or kind_of(step).label.waits else "   ", "warning"),
        (planned.kind, "accent"),
        (f" {shorten(about, 36 if pauses else 80)}".rstrip(), "muted"),
        (f"  {pauses}".rstrip(), "warning"),
    ]
