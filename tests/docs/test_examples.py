"""Every example in the manual works as it is printed."""

import json
import runpy
import sys

import pytest

from flowdeck.engine import list_runs
from flowdeck.engine.api.client import Client
from flowdeck.engine.execution.samples import sample_of
from flowdeck.engine.loading.check.report import check_file
from flowdeck.engine.testing.running import run_test_file
from tests.docs.pages import PAGES, blocks_of
from tests.support.scripted import view_of

EXAMPLES = [block for page in PAGES for block in blocks_of(page) if block.is_example]
MOST_PAUSES = 30


def each(wanted):
    return pytest.mark.parametrize("block", [block for block in EXAMPLES if wanted(block.name)], ids=str)


def value_for(field):
    return field.choices[0] if field.choices else sample_of({"type": {"list": "array"}.get(field.type, field.type)})


def values_for(fields):
    return {name: value_for(field) for name, field in (fields or {}).items() if field.required}


def say_yes(review):
    values = values_for(review.fields) if review.kind == "ask" else {}
    with Client(by=next(iter(review.approvers), "")) as client:
        found = client.reviews.find(review.id)
        client.reviews.approve(found, values={"choice": review.choices[0]} if review.choices else values)
    return review.run


def ended_by_a_stop_step(result):
    return any(node.note("stop") for node in view_of(result).nodes.values())


@each(lambda name: name.endswith(".yaml") and not name.endswith(".test.yaml"))
def test_a_flow_passes_the_check_and_rehearses_to_its_end(block, tmp_path):
    report = check_file(block.write(tmp_path))
    assert [str(problem) for problem in report.problems] == []

    result = report.flow.run(variables=values_for(report.inputs), rehearse=True)
    for _ in range(MOST_PAUSES):
        if result.status == "waiting":
            result = report.flow.resume(say_yes(result.reviews[0]))

    assert result.status == "completed" or ended_by_a_stop_step(result), result.error


@each(lambda name: name.endswith(".test.yaml"))
def test_a_test_file_passes(block, tmp_path):
    results = run_test_file(block.write(tmp_path))

    assert results
    assert [miss for result in results for miss in result.misses] == []


def obliging_model(request):
    _, asks_for_json, schema = request.prompt.partition("fits this schema:\n")
    return json.dumps(sample_of(json.loads(schema))) if asks_for_json else request.prompt


@each(lambda name: name.endswith(".py"))
def test_python_runs_and_no_run_of_it_fails(block, tmp_path, model_server, monkeypatch):
    path = block.write(tmp_path)
    model_server.script(obliging_model)
    monkeypatch.setattr(sys, "argv", [str(path)])
    monkeypatch.syspath_prepend(tmp_path)

    # A module such as an MCP server may do more than a test can wait for when it is the main program.
    runpy.run_path(str(path), run_name="__main__" if "flowdeck" in block.text else path.stem)

    assert [run.error for run in list_runs() if run.status not in ("completed", "waiting")] == []
