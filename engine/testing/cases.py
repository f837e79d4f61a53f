"""Finds and reads NAME.test.yaml."""

import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_FLOW_FILE_BYTES
from flowdeck.engine.base.text_files import read_text
from flowdeck.engine.flow.agents import Agent, Team
from flowdeck.engine.flow.base import CODE_REFERENCE, Part, code_name
from flowdeck.engine.flow.checks import Check
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.plan import plan_of
from flowdeck.engine.flow.problems import Findings, FlowError, Position, Problem
from flowdeck.engine.flow.yaml_nodes import YamlNode
from flowdeck.engine.journal.events import Plan
from flowdeck.engine.loading.check.report import check_flow
from flowdeck.engine.loading.loader import load_flow
from flowdeck.engine.loading.yaml.parser import parse_yaml
from flowdeck.engine.testing.format import Case, Expect, Said

_ENDING = ".test.yaml"
_FLOW_ENDINGS = (".yaml", ".yml", ".py")
_NOT_SEARCHED = ("node_modules", "site-packages", "__pycache__")
_SHAPES = {"dict_type": "a map", "model_type": "a map", "list_type": "a list", "string_type": "text"}


def rehearsal_script(flow: AgentFlow, *, paced: bool = False) -> dict[str, Data]:
    """The first case beside the flow; with none, an empty script. A `paced` one streams as a model would."""
    if not flow.origin.path or not (path := Path(flow.origin.path).with_suffix(_ENDING)).is_file():
        return {}
    findings = Findings()
    # What only `flowdeck test` reads cannot stand in a rehearsal's way.
    cases = [_read_case(node, findings, ignoring=("answers", "expect")) for node in _case_nodes(path, findings)[:1]]
    _raise_errors(findings)
    return cases[0].script(paced=paced) if cases else {}


def load_test_file(path: Path) -> tuple[AgentFlow, list[Case]]:
    """Raises FlowError with every problem of the file, or else of its flow."""
    findings = Findings()
    nodes = _case_nodes(path, findings)
    cases = _read_cases(path, nodes, findings)
    _raise_errors(findings)
    flow = load_flow(_flow_beside(path))
    check_flow(flow).raise_errors()
    script_keys = dict.fromkeys(("manager", *_step_names(plan_of(flow)), *_worker_names(flow, set())))
    for replies in (node.entries["replies"] for node in nodes if "replies" in node.entries):
        for name, entry in replies.entries.items():
            if name.partition("/")[0] not in script_keys:
                hint = findings.suggest(name, script_keys, "names")
                findings.error(entry.head, f"The flow has no agent, team, step or function `{name}`. {hint}")
    _raise_errors(findings)
    return flow, cases


def check_test_file(path: Path) -> list[Problem]:
    """Its form alone, since loading its flow could run a user's code."""
    findings = Findings()
    _read_cases(path, _case_nodes(path, findings), findings)
    return findings.in_order()


def find_test_files(place: Path) -> list[Path]:
    """Those in a folder and below it, or the one that belongs to a flow."""
    if not place.is_dir():
        path = place if place.name.endswith(_ENDING) else place.with_suffix(_ENDING)
        if not path.is_file():
            raise UsageError(f"{place} has no test: there is no {path}. `flowdeck new NAME` writes an example.")
        return [path]
    found: list[Path] = []
    for folder, inner, names in os.walk(place):
        inner[:] = sorted(name for name in inner if not name.startswith(".") and name not in _NOT_SEARCHED)
        found += [Path(folder, name) for name in sorted(names) if name.endswith(_ENDING) and not name.startswith(".")]
    if not found:
        raise UsageError(f"There is no NAME{_ENDING} in {place.absolute()}. `flowdeck new NAME` writes an example.")
    return found


def _flow_beside(path: Path) -> Path:
    candidates = [path.with_name(path.name.removesuffix(_ENDING) + ending) for ending in _FLOW_ENDINGS]
    if (found := next(filter(Path.is_file, candidates), None)) is None:
        raise UsageError(f"There is no flow to test: neither {candidates[0]} nor {candidates[-1].name} is there.")
    return found


def _raise_errors(findings: Findings) -> None:
    if findings.failed:
        raise FlowError(findings.in_order())


def _case_nodes(path: Path, findings: Findings) -> list[YamlNode]:
    try:
        return parse_yaml(read_text(path, most_bytes=MAX_FLOW_FILE_BYTES), str(path), findings).items
    except FlowError as error:
        for problem in error.problems:
            findings.add(problem)
    except UsageError as error:
        findings.error(Position(str(path)), str(error))
    return []


def _read_cases(path: Path, nodes: list[YamlNode], findings: Findings) -> list[Case]:
    if not nodes and not findings.failed:
        findings.error(Position(str(path)), "The file has no case. Each starts with a line such as `- name: it works`.")
    return [_read_case(node, findings) for node in nodes]


def _read_case(node: YamlNode, findings: Findings, ignoring: tuple[str, ...] = ()) -> Case:
    if not isinstance(node.value, dict):
        findings.error(node.at, f"A case is a map with keys such as `replies` and `expect`, not {node.shape}.")
    entries = {key: entry for key, entry in node.entries.items() if key not in ignoring and not entry.is_null}
    try:
        return Case.model_validate({key: entry.data() for key, entry in entries.items()})
    except ValidationError as invalid:
        for error in invalid.errors():
            _report(error, node, findings)
        return Case()


def _report(error: ErrorDetails, node: YamlNode, findings: Findings) -> None:
    for part in error["loc"]:
        node = (node.items or [node])[part] if isinstance(part, int) else node.entries.get(part, node)
    key = next(part for part in reversed(error["loc"]) if isinstance(part, str) and part != "[key]")
    if error["type"] == "extra_forbidden":
        inner: dict[object, type[BaseModel]] = {"expect": Expect, "messages": Said}
        known = inner.get(error["loc"][0], Case).model_fields
        findings.error(node.head, f"Unknown key `{key}`. {findings.suggest(key, known, 'keys')}")
    elif error["type"] == "value_error":
        findings.error(node.at, f"Under `{key}`, {error['ctx']['error']}.")
    else:
        wanted = _SHAPES.get(error["type"]) or error["msg"].removeprefix("Input should be ").partition(", unable")[0]
        is_key = error["loc"][-1] == "[key]"
        findings.error(
            node.head if is_key else node.at, f"`{key}` must be {wanted}" + ("." if is_key else f", not {node.shape}.")
        )


def _step_names(plan: Plan) -> Iterator[str]:
    for step in plan.children:
        yield step.name
        yield from _step_names(step)


def _worker_names(value: object, seen: set[int]) -> Iterator[str]:
    """The ids of agents and teams and the names of functions, wherever in a flow they stand."""
    if isinstance(value, Part) and id(value) not in seen:
        seen.add(id(value))
        if isinstance(value, Agent | Team):
            yield value.id
        elif isinstance(value, Check):
            yield from ("verify", value.kind, value.title)
        value = vars(value)
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _worker_names(inner, seen)
    elif callable(value) or (isinstance(value, str) and CODE_REFERENCE.fullmatch(value)):
        yield code_name(value)
