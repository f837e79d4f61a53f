"""A stored run as a case of NAME.test.yaml."""

import json
import re
from collections.abc import Iterator

import yaml
from msgspec import UNSET

from flowdeck.engine.agents.summaries import SUMMARY_NODE
from flowdeck.engine.base.data import Data
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.events import Answered, EffectEnded
from flowdeck.engine.journal.nodes import Attempt, Node, Pause
from flowdeck.engine.journal.result import RunResult
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.testing.expectations import path_of

_SCRIPTED = ("function", "command", "check")
_OTHER_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    # Quoted unless it is plainly words, since YAML's versions disagree on what else is a number or a truth value.
    is_words = text[:1].isalpha() and text.lower() not in ("true", "false")
    style = '"' if _OTHER_LINE_BREAKS.search(text) else "|" if "\n" in text else None if is_words else "'"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _represent_number(dumper: yaml.SafeDumper, number: float) -> yaml.ScalarNode:
    """Quotes make the dumper write a tag, without which a flow's reader takes an exponent or a long number for text."""
    text = repr(number)
    needs_tag = "e" in text or abs(number) >= 10**16
    return dumper.represent_scalar(f"tag:yaml.org,2002:{type(number).__name__}", text, '"' if needs_tag else None)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(int, _represent_number)
_Dumper.add_representer(float, _represent_number)


def as_test(view: RunView) -> str:
    """Every entry is listed under its node's address, so the order in which branches ran cannot matter."""
    _require_repeatable(view)
    # A script has no context window, so nothing is summarized.
    nodes = [node for node in view.root.walk() if not node.name.startswith(SUMMARY_NODE)]
    nodes = [node for node in nodes if not _is_outside_call(node)]
    scripts = {node: entries for node in nodes if (entries := list(_entries_of(node)))}
    case = {
        "name": f"as in run {view.id}",
        "input": view.created.given_input,
        "variables": _clock_readings(view) | view.created.given_variables,
        "budget": _budget(view),
        "replies": {node.address: entries for node, entries in scripts.items() if node.kind != "tool"},
        "tools": {node.address: entries for node, entries in scripts.items() if node.kind == "tool"},
        "answers": {node.address: given for node in nodes if (given := list(_answers_at(node)))},
        "messages": {node.address: said for node in nodes if (said := _messages_at(view, node))},
        "expect": _expectations(view),
    }
    written = {key: value for key, value in case.items() if value is not None and (value != {} or key == "input")}
    # The blank line keeps it apart when it is appended to a file whose last line has no end.
    return "\n" + as_yaml([written])


def as_yaml(value: Data) -> str:
    return yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=100)


def _require_repeatable(view: RunView) -> None:
    if view.status in ("running", "paused", "interrupted"):
        raise UsageError(f"The run is {view.status}, so it has no outcome to expect yet: flowdeck resume {view.id}")
    if view.created.options.talk:
        raise UsageError(f"The run {view.id} is part of a chat, which a test cannot repeat. Try --format md.")
    if any(_is_outside_call(view.nodes[pause.address]) for pause in view.open_pauses):
        problem = "waits at a request of an outside agent, which a test cannot repeat"
        raise UsageError(f"The run {view.id} {problem}. Answer it first, or try --format md.")
    if view.cancel_asked or view.edits:
        what = "was cancelled from outside" if view.cancel_asked else "had a variable edited in the console"
        raise UsageError(f"The run {view.id} {what}, which a test cannot repeat. Try --format md or --format json.")


def _is_outside_agent(node: Node) -> bool:
    request = node.attempts[-1].model_request if node.attempts else None
    return request is not None and request["model"].startswith("acp/")


def _is_outside_call(node: Node) -> bool:
    """An outside agent has tools of its own, and asks by its own rules. So a case holds only its answers."""
    return node.kind == "tool" and node.parent is not None and _is_outside_agent(node.parent)


def _attempts_at(node: Node) -> list[Attempt]:
    """Leaves out what an outside agent said on the way to its answer, which has no fingerprint."""
    if not _is_outside_agent(node):
        return list(node.attempts)
    return [tried for tried in node.attempts if not tried.ended or tried.ended.fingerprint or tried.ended.error]


def _clock_readings(view: RunView) -> dict[str, Data]:
    """The date and the like, where the flow mentions them, so that the case still passes tomorrow."""
    created = view.created
    source = "\n".join(created.definition.files.values())
    readings = {name: value for name, value in created.clock.items() if name not in created.variables}
    return {name: value for name, value in readings.items() if re.search(rf"\{{\{{[^{{}}]*\b{name}\b", source)}


def _budget(view: RunView) -> dict[str, int]:
    """A script spends no tokens or money, so only a count of calls can end it where the run ended."""
    ends = (tried.ended for node in view.nodes.values() for tried in _attempts_at(node))
    calls = sum(ended is not None and ended.kind == "model" and ended.error is None for ended in ends)
    if view.status == "limit" and view.spent_budget:
        return {"calls": calls}
    return {"calls": 2 * calls} if calls > view.created.budget.get("calls", calls) else {}


def _entries_of(node: Node) -> Iterator[Data]:
    """What worked, and then the failure if it stood. Failures that a retry got past are left out."""
    if any(pause.opened.name == "ask_user" for pause in node.pauses):
        # The test asks again, and `answers` has what was said.
        return
    # A condition's or a selector's function runs again in the test.
    tries = [tried for tried in _attempts_at(node) if tried.name in _SCRIPTED or tried.name.startswith("call")]
    for tried in tries:
        if tried.ended and tried.ended.error is None:
            yield _reply(tried.ended.result) if tried.ended.kind == "model" else _result(tried.ended)
    last = tries[-1].ended if tries else None
    if last and last.error is not None and not tries[-1].superseded:
        yield {"error": last.error}
    elif last is None and node.failure and node.state != "limit" and (tries or _timed_out(node)):
        yield {"error": node.failure.seen_from(node.address)}


def _timed_out(node: Node) -> bool:
    """A function that was stopped leaves no record of having started."""
    return node.kind == "function" and node.state == "failed" and not node.attempts


def _reply(reply: dict[str, Data]) -> Data:
    calls = [{call["name"]: _arguments(call["arguments"])} for call in reply["tool_calls"]]
    if not calls:
        return reply["text"]
    return ({"text": reply["text"]} if reply["text"] else {}) | {"call": calls}


def _arguments(written: str) -> Data:
    try:
        return parsed if isinstance(parsed := json.loads(written), dict) else written
    except ValueError:
        return written


def _result(ended: EffectEnded) -> Data:
    if ended.name == "check":
        failure, output = ended.result["failure"], ended.result["output"]
        return {"error": output or failure} if failure else output
    result = ended.result if ended.kind == "function" else {"output": ended.result}
    said = {key: value for key, value in result.items() if value or key == "output"} or {"variables": {}}
    said.pop("streamed", None)
    return said["output"] if len(said) == 1 and isinstance(said.get("output"), str) else said


def _messages_at(view: RunView, node: Node) -> list[Data]:
    return [{"text": event.text, "turn": event.turn} for event in view.mailbox.delivered_at(node.address)]


def _answers_at(node: Node) -> Iterator[Data]:
    pauses = [pause for pause in node.pauses if _would_recur(pause)]
    if node.carried_confirmation or _only_a_test_would_ask(node):
        yield "approve"
    if node.carried_confirmation or any(pause.answer for pause in pauses):
        yield from (_answer(pause.answer) if pause.answer else "wait" for pause in pauses)


def _only_a_test_would_ask(node: Node) -> bool:
    """A script cannot tell that an edit would fail, and has no earlier run that allowed a call."""
    allowed = node.note(notes.ALLOWED)
    return bool(node.note(notes.NOT_ASKED) or (allowed and "run" in allowed.values and "rule" not in allowed.values))


def _would_recur(pause: Pause) -> bool:
    """A script is never cut off, asks nothing from inside a tool, and leaves out the failures that were retried."""
    retried = pause.opened.kind == "error" and pause.answer and pause.answer.values.get("choice") == ["retry"]
    is_covered = pause.answer and pause.answer.allowed_in
    return not (retried or is_covered or pause.opened.kind == "in_flight" or pause.opened.name == "midway")


def _answer(answer: Answered) -> Data:
    if answer.action != "approve":
        if answer.drop:
            return "drop"
        return {"reject": answer.note} if answer.note else answer.action
    always = {"always": True} if answer.always else {}
    if answer.edit is not UNSET:
        return {"edit": answer.edit} | always
    if values := {name: value for name, value in answer.values.items() if value is not None}:
        return {"set": values} | always
    return "always" if always else "approve"


def _expectations(view: RunView) -> dict[str, Data]:
    result = RunResult.of(view)
    expect: dict[str, Data] = {"status": result.status}
    # Which branches had started when others were stopped is a matter of timing.
    if not any(node.state in ("cancelled", "limit") for node in view.nodes.values()):
        expect["path"] = list(path_of(view.root))
    return expect | {"output": result.output} if result.status == "completed" else expect
