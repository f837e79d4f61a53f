"""Compares a run with what its case expects. Each miss is a few lines that a person can act on."""

import difflib
import json
from collections.abc import Iterator
from textwrap import indent

from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.result import RunResult
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.testing.format import Expect

_LONGEST_ON_ONE_LINE = 100
_LONGEST_QUOTED = 2_000


def find_misses(expect: Expect, view: RunView) -> Iterator[str]:
    result = RunResult.of(view)
    if result.status != expect.status:
        waits = ", ".join(f"{review.address} ({review.kind})" for review in result.reviews)
        why = result.error or (waits and f"no answer for {waits}")
        yield f"status: expected {expect.status}, got {result.status}" + (f"\n{indent(why, '  ')}" if why else "")
    if expect.error is not None:
        yield from _compare("error", {"contains": expect.error}, result.error)
    if expect.path is not None:
        yield from _compare_path(expect.path, view)
    if "output" in expect.model_fields_set:
        yield from _compare("output", expect.output, result.output)
    for name, wanted in expect.variables.items():
        if name in result.variables:
            yield from _compare(f"variables.{name}", wanted, result.variables[name])
        elif wanted is not None:
            yield f"variables.{name}: never set. These were: {', '.join(result.variables) or 'none'}"
    for name, texts in expect.prompts.items():
        if sent := _sent_by(name, view):
            yield from _compare(f"prompts.{name}", {"contains": texts}, sent)
        else:
            yield f"prompts.{name}: no step or agent of this name called a model"
    if expect.calls is not None:
        yield from _compare("calls", expect.calls, result.usage.calls)


def path_of(node: Node, named: frozenset[str] = frozenset()) -> Iterator[str]:
    """The steps that started and were not skipped. One that holds other steps counts only if it is `named`."""
    # A task graph visits its tasks in an order of its own.
    children = sorted(node.children, key=lambda task: task.started_at or 0) if node.kind == "tasks" else node.children
    for child in children:
        if child.state in ("pending", "skipped"):
            continue
        plan = child.plan
        if plan and plan.kind == child.kind and (plan.name in named or not (plan.children or plan.kind == "branch")):
            yield plan.name
        yield from path_of(child, named)


def _compare_path(wanted: list[str], view: RunView) -> Iterator[str]:
    if (taken := list(path_of(view.root, frozenset(wanted)))) != wanted:
        yield _diff("path", wanted, taken)


def _compare(label: str, wanted: Data, got: Data) -> Iterator[str]:
    if _same(wanted, got):
        return
    if isinstance(wanted, dict) and wanted.keys() == {"contains"}:
        texts = wanted["contains"] if isinstance(wanted["contains"], list) else [wanted["contains"]]
        if absent := [as_text(text) for text in texts if as_text(text) not in as_text(got)]:
            quoted = indent(as_text(got)[:_LONGEST_QUOTED] or "(nothing)", "  │ ", lambda _: True)
            yield f"{label}: does not contain {' or '.join(map(_json, absent))}\n{quoted}"
    elif isinstance(wanted, dict) and isinstance(got, dict) and wanted.keys() == got.keys():
        for key in wanted:
            yield from _compare(f"{label}.{key}", wanted[key], got[key])
    elif isinstance(wanted, list) and isinstance(got, list) and len(wanted) == len(got):
        for index, pair in enumerate(zip(wanted, got, strict=True)):
            yield from _compare(f"{label}[{index}]", *pair)
    elif max(len(_json(wanted)), len(_json(got))) <= _LONGEST_ON_ONE_LINE or _lines(wanted) == _lines(got):
        yield f"{label}:\n  - expected {_json(wanted)}\n  + got      {_json(got)}"
    else:
        yield _diff(label, _lines(wanted), _lines(got))


def _same(wanted: Data, got: Data) -> bool:
    """To Python, true equals 1, so lists and maps are left to be compared item by item."""
    if isinstance(wanted, list | dict):
        return _json(wanted) == _json(got)
    return bool(wanted == got) and isinstance(wanted, bool) == isinstance(got, bool)


def _diff(label: str, wanted: list[str], got: list[str]) -> str:
    changes = list(difflib.unified_diff(wanted, got, lineterm=""))[3:]
    lines = ("…" if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in changes)
    return f"{label} (- expected, + got):\n" + indent("\n".join(lines), "  ")


def _json(value: Data) -> str:
    return json.dumps(value, ensure_ascii=False)


def _lines(value: Data) -> list[str]:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2, sort_keys=True)
    return text.split("\n")


def _sent_by(name: str, view: RunView) -> str:
    def is_named(node: Node) -> bool:
        worker = (
            node.about if node.kind in ("agent", "team", "decision") else node.delegation and node.delegation["member"]
        )
        return node.parent is not None and name in (node.address, node.name, node.name.partition("~")[0], worker)

    nodes = (node for node in view.root.walk() if any(map(is_named, node.lineage())))
    messages = (message for node in nodes for tried in node.attempts for message in tried.new_messages())
    return "\n\n".join(message.text for message in messages if message.text)
