"""What PraisonAI's `run` and `start` return."""

from collections.abc import Iterator
from typing import Any, Self

from msgspec import UNSET

from flowdeck.engine.api.peers import RunError, steps_by_key, view_of
from flowdeck.engine.base.data import as_text
from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.steps import BaseStep, Loop, Parallel
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.result import RunResult

_WORKERS = ("function", "agent", "team", "shell")


class WorkflowStepError(FlowdeckError):
    """A branch failed under `fail_fast` or `fail_all`. Each of `errors` has its number as `step`, and its `error`."""

    def __init__(
        self, message: str, cause: BaseException | None = None, errors: list[dict[str, Any]] | None = None
    ) -> None:
        super().__init__(message)
        self.cause, self.errors = cause, errors or []


class FlowResult(dict[str, Any]):
    """PraisonAI's dict. The fields of Flowdeck's RunResult can be read from it too, as keys or as attributes."""

    def __init__(self, values: dict[str, Any], result: RunResult) -> None:
        super().__init__(values)
        self.result = result

    def __missing__(self, key: str) -> Any:
        return self.result[key]

    def __getattr__(self, name: str) -> Any:
        return self[name] if name in self else getattr(vars(self).get("result"), name)


class Reply(str):
    """The text of a completed run. The fields of its RunResult can be read as attributes."""

    result: RunResult

    @classmethod
    def of(cls, result: RunResult) -> Self:
        if result.status != "completed":
            raise RunError(result)
        reply = cls(as_text(result.output))
        reply.result = result
        return reply

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("result"), name)


def flow_result(flow: AgentFlow, result: RunResult) -> FlowResult:
    """Raises WorkflowStepError where a failure policy ended the run."""
    view = view_of(result)
    if result.status == "failed":
        _raise_for_policy(view.root, steps_by_key(flow), f"{result.error} (run {result.id})")
    values = {
        "output": result.output,
        "steps": [record for node in view.root.children for record in _records(node)],
        "variables": {**result.variables, "input": view.created.input or ""},
        "status": result.status,
    }
    # A run that went on past a failure has failed too, in PraisonAI's eyes.
    errors = [node.error for node in view.root.walk() if node.state == "failed" and node.plan and node.error]
    if errors and result.status == "completed":
        values |= {"status": "failed", "error": "; ".join(dict.fromkeys(errors))}
    elif result.error:
        values["error"] = result.error
    return FlowResult(values, result)


def _raise_for_policy(node: Node, steps: dict[str, BaseStep], message: str) -> None:
    """Follows the failures that nothing dealt with, from the top down."""
    for child in node.children:
        if child.state != "failed" or (child.ended and child.ended.handled):
            continue
        step = steps.get(child.plan.key) if child.plan else None
        if child.kind in ("parallel", "loop") and _has_policy(step):
            branches = [branch for branch in child.children if child.kind == "parallel" or branch.kind == "item"]
            errors = [
                {"step": number, "error": branch.error}
                for number, branch in enumerate(branches)
                if branch.state == "failed"
            ]
            raise WorkflowStepError(message, errors=errors)
        _raise_for_policy(child, steps, message)


def _has_policy(step: BaseStep | None) -> bool:
    if not isinstance(step, Parallel | Loop):
        return False
    is_timed = isinstance(step, Parallel) and step.timeout is not None
    return is_timed or (step.on_failure != "partial_ok" and getattr(step, "_has_policy", True))


def _records(node: Node) -> Iterator[dict[str, Any]]:
    """One for each agent or function that ran, and for each item of a loop."""
    if node.state not in ("done", "failed") or node.ended is None:
        return
    if node.kind not in (*_WORKERS, "item"):
        for child in node.children:
            yield from _records(child)
        return
    record = {
        "step": _name_of(node),
        "output": None if node.ended.output is UNSET else node.ended.output,
        "status": "completed" if node.state == "done" else "failed",
        "retries": len(node.retries),
    }
    yield record | ({"error": node.error} if node.error else {})


def _name_of(node: Node) -> str:
    if node.kind == "item":
        return f"loop_{int(node.name) - 1}"
    name = node.name.partition("~")[0]
    return f"{name}_{int(node.parent.name) - 1}" if node.parent and node.parent.kind == "round" else name
