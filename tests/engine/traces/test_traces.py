"""Traces of real runs, decoded by a collector on loopback."""

import json
import os

import pytest

from flowdeck.engine import AgentFlow, cancel, load_flow, loop, rerun, resume
from flowdeck.engine.traces import settings, tracer
from tests.support.model_server import call, delegate, unused_url
from tests.support.servers import wait_until
from tests.support.yaml_flows import approved, run_yaml, write

KEY = "sk-0123456789abcdef"
FLOW = """
    name: Notes
    model: openai/gpt-4o-mini
    agents:
      scout: {instructions: You scout., tools: [read_file]}
    teams:
      desk: {members: [scout]}
    steps:
      - {name: draft, team: desk, action: "private {{input}}", review: true}
      - {name: publish, shell: echo private end}
"""


@pytest.fixture
def collector(receiver, monkeypatch):
    monkeypatch.setattr(tracer, "_PATIENCE_SECONDS", 60)
    os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://{receiver.place}"
    return receiver


@pytest.fixture
def waiting(model_server):
    def start():
        os.environ["OTHER_API_KEY"] = KEY
        write("facts.txt", f"private facts {KEY}")
        model_server.script(
            delegate(scout="private task"), call("read_file", path="facts.txt"), "found", "private notes"
        )
        return run_yaml(FLOW, "topic")

    return start


def outline(spans, parent=b"", depth=0):
    """The tree, with a mark on what failed. It leaves out any span whose parent never came."""
    lines = []
    for span in sorted((span for span in spans if span["parent"] == parent), key=lambda span: span["start"]):
        lines += ["  " * depth + span["name"] + " !" * span["failed"], *outline(spans, span["id"], depth + 1)]
    assert depth or len(lines) == len(spans) == len({span["id"] for span in spans})
    assert len({span["trace"] for span in spans}) == 1
    return lines


def test_a_resumed_run_is_one_trace_with_no_content(collector, waiting):
    os.environ["OTEL_EXPORTER_OTLP_HEADERS"] = "authorization=Bearer%20abc"
    result = waiting()
    assert len(collector.spans) == 6
    result = approved(result)
    resume(result.id)

    spans = collector.spans
    assert outline(spans) == [
        "invoke_workflow Notes",
        "  invoke_agent desk",
        "    chat gpt-4o-mini",
        "    invoke_agent scout",
        "      chat gpt-4o-mini",
        "      execute_tool read_file",
        "      chat gpt-4o-mini",
        "    chat gpt-4o-mini",
        "    review draft",
        "  shell publish",
    ]
    chats = [span for span in spans if span.get("gen_ai.operation.name") == "chat"]
    assert sum(chat["gen_ai.usage.input_tokens"] for chat in chats) == result.usage.input_tokens > 0
    assert {(chat["gen_ai.provider.name"], chat["gen_ai.request.model"]) for chat in chats} == {
        ("openai", "gpt-4o-mini")
    }
    assert {(span["service.name"], span["flowdeck.run.id"]) for span in spans} == {("flowdeck", result.id)}
    assert {(post.path, post.headers["authorization"]) for post in collector.posts} == {("/v1/traces", "Bearer abc")}
    assert all(b"private" not in post.body for post in collector.posts)


def test_content_goes_along_when_asked_for_but_no_key(collector, waiting):
    del os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]
    write(
        ".env",
        f"""
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://{collector.place}/own
        OTEL_SERVICE_NAME=newsroom
        OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=True
        """,
    )
    waiting()

    [tool] = [span for span in collector.spans if span["name"] == "execute_tool read_file"]
    assert "private facts [key hidden]" in tool["gen_ai.tool.call.result"]
    last = collector.spans[-1]
    asked, [reply] = (json.loads(last[f"gen_ai.{side}.messages"]) for side in ("input", "output"))
    assert [message["role"] for message in asked] == ["system", "user", "assistant", "tool"]
    assert reply == {
        "role": "assistant",
        "parts": [{"type": "text", "content": "private notes"}],
        "finish_reason": "stop",
    }
    assert (last["service.name"], collector.posts[0].path) == ("newsroom", "/own")
    assert all(KEY.encode() not in post.body for post in collector.posts)


def test_what_follows_a_failure_hangs_under_the_first_span(collector):
    failed = run_yaml("name: Notes\nsteps: [{name: a, shell: echo}, {name: b, shell: cat private}]")
    assert outline(collector.spans) == ["invoke_workflow Notes !", "  shell a", "  shell b !"]
    assert all(b"private" not in post.body for post in collector.posts)
    write("private", "")
    resume(failed.id)
    assert outline(collector.spans)[3:] == ["  invoke_workflow Notes", "    shell b"]


def test_a_cancel_ends_the_trace(collector):
    cancel(run_yaml("name: Notes\nsteps: [{name: go, approve: Go}]").id)
    assert outline(collector.spans) == ["invoke_workflow Notes", "  approve go", "    confirm go"]


def test_a_reused_call_has_no_tokens(collector, model_server):
    model_server.script("once")
    again = rerun(run_yaml("steps: [{action: Write}]").id)
    [first, second] = [span for span in collector.spans if span["name"].startswith("chat")]
    assert (second["flowdeck.run.id"], "gen_ai.usage.input_tokens" in second) == (again.id, False)
    assert first["trace"] != second["trace"] and first["gen_ai.usage.input_tokens"]


def test_spans_arrive_in_batches_while_the_run_works(collector, monkeypatch):
    monkeypatch.setattr(tracer, "_EVERY_SECONDS", 0)
    monkeypatch.setattr(tracer, "_MOST_SPANS", 4)
    steps = [loop(lambda context: 1, over=list(range(5))), lambda context: bool(wait_until(lambda: collector.posts))]
    assert AgentFlow(steps=steps).run().output is True
    assert len(outline(collector.spans)) == 13


@pytest.mark.parametrize("fault", ["down", "refusing", "silent"])
def test_a_collectors_fault_is_one_warning_and_a_resume_sends_the_rest(fault, collector, monkeypatch, capfd, caplog):
    with monkeypatch.context() as patch:
        if fault == "down":
            patch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", unused_url())
        elif fault == "refusing":
            patch.setattr(collector, "status", 401)
        else:
            patch.setattr(tracer, "_PATIENCE_SECONDS", 0.1)
            collector.answers.clear()
        result = load_flow(write("flow.yaml", "steps: [{shell: echo}]")).run(strict=True)
    said = {"down": "is not available", "refusing": "answered with status 401", "silent": "did not answer"}[fault]
    [warning] = result.warnings
    assert (result.status, capfd.readouterr().err, caplog.messages) == ("completed", "", [])
    assert f"the collector {said}" in warning

    wait_until(lambda: collector.posts or fault == "down")
    tried, collector.posts = collector.spans, []
    collector.answers.set()
    resume(result.id)
    assert len(outline(collector.spans)) == 2
    assert fault == "down" or [span["id"] for span in tried] == [span["id"] for span in collector.spans]


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "http/protobuf"),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "localhost:4318"}, "must start with http://"),
        ({"OTEL_SDK_DISABLED": "true"}, None),
        ({"OTEL_TRACES_EXPORTER": "none"}, None),
    ],
)
def test_settings_under_which_nothing_is_sent(variables, said, collector):
    os.environ.update(variables)
    warnings = run_yaml("steps: [{shell: echo}]").warnings
    assert (collector.posts, [said in warning for warning in warnings]) == ([], [True] if said else [])


def test_a_missing_extra_is_warned_of_and_a_rehearsal_is_not_traced(collector, monkeypatch):
    flow = load_flow(write("flow.yaml", "steps: [{shell: echo}]"))
    assert (flow.run(rehearse=True).status, collector.posts) == ("completed", [])
    monkeypatch.setattr(settings, "find_spec", lambda name: None)
    assert flow.run().warnings == [
        "The run is not traced. Traces need an extra: in Flowdeck's clone, pip install '.[otel]'"
    ]
