"""Works out what format 1 stored only as text, such as an error's `Failure`.

This is the one place that reads such a text. Its patterns are format 1's wording, so they never follow new wording.
"""

import re
from typing import TypeVar

import msgspec

from flowdeck.engine.journal.events import AttemptFailed, NodeEnded, RunCreated, RunStopped
from flowdeck.engine.journal.failures import CODE_OF_EFFECT, Failure, FailureCode
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.notes import Wait

_Failed = TypeVar("_Failed", NodeEnded, AttemptFailed, RunStopped)

_REMEDY = re.compile(r" To raise it and go on: .*|\nTo run without what is missing, add --skip-missing-tools\.$")
_PATTERNS: dict[FailureCode, str] = {
    "budget": r"The budget of .* is used up\.",
    "timeout": r"timed out after [\d.e+-]+ s$",
    "branches": r"\d+ of \d+ failed: ",
    "aborted": r"aborted by |(?s:.*) \(aborted by .*\)$",
    "rejected": r"rejected by |nobody answered within ",
    "invalid_output": r"its output does not fit output_json|the manager rejected its output",
    "missing_tools": r"(?s:.*)add --skip-missing-tools\.$",
    "internal": r"A fault in Flowdeck itself: ",
}
_CODE_OF_STATE: dict[str, FailureCode] = {
    "rejected": "rejected",
    "cancelled": "cancelled",
    "limit": "limit",
    "interrupted": "cannot_continue",
}


def with_failure(event: _Failed, node: Node, state: str) -> _Failed:
    """Returns the event that ends `node` in `state`, with its failure filled in. The root stands for the run."""
    if event.failure or not event.error:
        return event
    return msgspec.structs.replace(event, failure=_infer(node, state, event.error))


def count_check_warnings(created: RunCreated) -> int:
    if created.check_warnings is not None:
        return created.check_warnings
    return sum("warning: " in warning for warning in created.warnings)


def wait_reason(text: str, values: Wait) -> str:
    """Says what a wait note waits for."""
    return values.get("reason") or text.partition(" for ")[2]


def _infer(node: Node, state: str, error: str) -> Failure:
    for child in node.children:
        if child.failure and child.error == error:
            return child.failure
    text = error.removeprefix(f"{node.address}: ")
    return Failure(address=node.address, code=_code_of(node, state, text), reason=_REMEDY.sub("", text))


def _code_of(node: Node, state: str, text: str) -> FailureCode:
    if node.kind == "stop":
        return "stopped"
    for code, pattern in _PATTERNS.items():
        if re.match(pattern, text):
            return code
    if state in _CODE_OF_STATE:
        return _CODE_OF_STATE[state]
    last = node.attempts[-1].ended if node.attempts else None
    if last and last.error is not None:
        return CODE_OF_EFFECT.get(last.kind, "step")
    return "tool" if node.kind == "tool" else "step"
