"""Reads a run's tree as Agno's StepOutputs. Programs can see a container's content, so it has Agno's wording."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any

from flowdeck.engine.agno.content_types import type_name, typed
from flowdeck.engine.agno.types import StepOutput
from flowdeck.engine.api.peers import steps_by_key
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.steps import BaseStep
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.view import RunView

# The variable in which a function's result names the class of its content.
CONTENT_TYPE = "content_type"

_STEP_TYPES = {
    "steps": "Steps",
    "repeat": "Loop",
    "parallel": "Parallel",
    "if": "Condition",
    "route": "Router",
    "include": "Workflow",
}


class Outputs:
    def __init__(self, flow: AgentFlow, view: RunView) -> None:
        self._steps = steps_by_key(flow)
        self._view = view

    def of_all(self, nodes: Iterable[Node]) -> list[StepOutput]:
        """The outputs of those that ran, as far as the first that stopped the run."""
        outputs = []
        for node in filter(_has_run, nodes):
            outputs.append(self.of(node))
            if outputs[-1].stop:
                break
        return outputs

    def before(self, node: Node) -> Iterator[StepOutput]:
        """The outputs that a step can see, newest first. What comes later is in the tree too on a replay."""
        for inner in node.lineage():
            if inner.parent is None:
                return
            yield from map(self.of, filter(_has_run, reversed(self._earlier(inner, inner.parent))))
            if inner.parent.kind == "include":
                return

    def input_at(self, node: Node) -> tuple[Any, str | None]:
        """The input of the workflow that the node is in. For a nested one, also its content type."""
        nested = next((above for above in node.lineage() if above.kind == "include" and above is not node), None)
        return (self._view.created.input, None) if nested is None else self.message_for(nested)

    def message_for(self, node: Node) -> tuple[Any, str | None]:
        """What an agent, a team or a nested workflow is given: the output before it, or else the input."""
        last = next(self.before(node), None)
        content, content_type = _message(last) if last else (None, "")
        return (content, content_type) if content else self.input_at(node)

    def of(self, node: Node) -> StepOutput:
        step = self._step(node)
        if node.kind not in _STEP_TYPES:
            return self._of_worker(node, step)
        inner = self.of_all(_steps_inside(node))
        return StepOutput(
            step.name or ("Parallel" if node.kind == "parallel" else None),
            step_type=_STEP_TYPES[node.kind],
            content=_summary(node, step, inner),
            content_type=inner[-1].innermost().content_type if node.kind == "include" and inner else "",
            success=all(output.success for output in inner),
            stop=node.kind != "include" and any(output.stop for output in inner),
            steps=inner or None,
        )

    def _of_worker(self, node: Node, step: BaseStep) -> StepOutput:
        assert node.ended
        name = step.output_name
        if node.state == "failed":
            notice = f"Step {name} failed but skipped"
            return StepOutput(name, step_type="Step", content=notice, success=False, error=node.error)
        content: Any = node.ended.output
        for edit in self._view.edits[node.edits :]:
            if edit.name in node.ended.stored_as:
                content = edit.value
        results = [tried.ended.result for tried in node.attempts if tried.ended and tried.name == "function"]
        return StepOutput(
            name,
            step_type="Step",
            content=content,
            content_type=type_name(getattr(step, "output_json", None)) or node.ended.variables.get(CONTENT_TYPE, ""),
            stop=bool(results and results[-1] and results[-1].get("stop")),
        )

    def _earlier(self, node: Node, parent: Node) -> list[Node]:
        if node.kind == "round" and not getattr(self._step(parent), "_forwards", True):
            return []
        if node.kind in ("round", "branch"):
            groups = takewhile(lambda group: group is not node, _groups(parent))
            return [step for group in groups for step in _planned(group)]
        if parent.parent is None or parent.kind in ("steps", "round", "branch", "include"):
            return parent.children[: parent.children.index(node)]
        return []

    def _step(self, node: Node) -> BaseStep:
        assert node.plan
        return self._steps[node.plan.key]


def _has_run(node: Node) -> bool:
    return node.plan is not None and node.state in ("done", "failed")


def _planned(node: Node) -> list[Node]:
    return [child for child in node.children if child.plan]


def _groups(node: Node) -> list[Node]:
    """A loop's rounds, or the branches that were taken, in the order that they ran."""
    if node.kind == "repeat":
        return [child for child in node.children if child.kind == "round"]
    note = node.note(notes.ROUTE if node.kind == "route" else notes.CONDITION)
    branches = {child.name: child for child in node.children}
    return [branches[name] for name in (note.values["taken"] if note else ()) if name in branches]


def _steps_inside(node: Node) -> list[Node]:
    if node.kind in ("repeat", "if", "route"):
        return [step for group in _groups(node) for step in _planned(group)]
    return _planned(node)


def _summary(node: Node, step: BaseStep, inner: list[StepOutput]) -> Any:
    title = f"{_STEP_TYPES[node.kind]} {step.name or None}"
    match node.kind:
        case "include":
            return inner[-1].innermost().content if inner else None
        case "parallel":
            return "\n\n".join(["## Parallel Execution Results", *map(_section, inner)]).strip()
        case "repeat":
            return f"{title} completed {len(_groups(node))} iterations with {len(inner)} total steps"
        case "if" if not _groups(node):
            return f"{title} not met - skipped {len(step.branches().get('then', []))} steps"
        case "if":
            branch = "if" if _groups(node)[0].name == "then" else "else"
            return f"{title} completed with {len(inner)} results ({branch} branch)"
        case "route" if not inner:
            return f"{title} completed with 0 results (no steps selected)"
    return f"{title} completed with {len(inner)} results"


def _section(output: StepOutput) -> str:
    outcome = "✅ SUCCESS" if output.success else "❌ FAILURE"
    content = typed(output.content, output.content_type) if output.has_content else "*(No content)*"
    return f"### {outcome}: {output.step_name or output.step_type}\n{content}"


def _message(output: StepOutput) -> tuple[Any, str]:
    if not output.steps:
        return output.content, output.content_type
    if output.step_type != "Parallel":
        return _message(output.steps[-1])
    sections = []
    for number, branch in enumerate(output.steps, 1):
        content = typed(*_message(branch))
        if content is not None and str(content).strip():
            sections.append(f"=== {branch.step_name or f'Step {number}'} ===\n{content}")
    return "\n\n".join(sections) or output.content, ""
