"""`watch --events`, and failures in JSON."""

import json
from pathlib import Path

from flowdeck.engine import events


def test_watch_prints_the_same_events_as_python_and_exits_with_the_outcome(flowdeck):
    Path("flow.yaml").write_text('steps: [{set: {a: "x\\u2028y"}}, {name: ask, approve: "Go\\u2028on?"}]')
    run_id = flowdeck("run", "flow.yaml", "--json").json["id"]

    said = flowdeck("watch", run_id, "--events")

    lines = [json.loads(line) for line in said.out.splitlines()]
    assert said.code == 3 and lines == [event.to_dict() for event in events(run_id)]
    assert all(list(line)[:4] == ["type", "run", "address", "at"] for line in lines)
    assert (lines[-1]["type"], lines[-1]["address"]) == ("review_opened", "ask")


def test_a_failure_and_a_refusal_are_data_in_json(flowdeck):
    Path("flow.yaml").write_text("steps: [{name: build, shell: 'exit 7'}]")
    failed = flowdeck("run", "flow.yaml", "--json").json
    assert (failed["failure"]["address"], failed["failure"]["code"]) == ("build", "command")
    assert failed["error"] == f"build: {failed['failure']['reason']}"
    assert flowdeck("runs", "--json").json[0]["failure"] == failed["failure"]
    assert flowdeck("show", "ffff", "--json").json["failure"]["code"] == "not_found"
