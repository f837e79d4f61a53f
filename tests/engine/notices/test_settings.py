"""`notify` as it is written, checked and described."""

import jsonschema
import pytest
import yaml

from flowdeck.engine import AgentFlow, FlowError, Notify, load_flow
from flowdeck.engine.loading.check.report import check_file
from flowdeck.engine.loading.schema.generator import flow_schema
from tests.support.yaml_flows import write

STEPS = "steps: [{shell: 'true'}]\n"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("json://a.test", Notify(to=["json://a.test"], on=["waiting", "failed", "limit"])),
        ("[json://a.test, '${B}']", Notify(to=["json://a.test", "${B}"])),
        ("{to: json://a.test, on: completed, content: true}", Notify(to="json://a.test", on="completed", content=True)),
        ("[]", None),
    ],
)
def test_yaml_python_and_the_schema_agree_on_each_form(written, meant):
    path = write("flow.yaml", f"notify: {written}\n{STEPS}")

    assert check_file(path).problems == []
    assert load_flow(path).notify == meant
    assert AgentFlow(steps=[str], notify=yaml.safe_load(written)).notify == meant
    jsonschema.validate(yaml.safe_load(path.read_text().replace(" on:", " 'on':")), flow_schema())


@pytest.mark.parametrize(
    ("written", "severity", "said"),
    [
        ("slak://s3cretword", "error", "Did you mean `slack`?"),
        ("slak://${TOKEN}", "error", "Did you mean `slack`?"),
        ("discord://s3cretword", "error", "Apprise cannot use this discord address"),
        ("https://a.test/s3cretword", "error", "start it with jsons://"),
        ("s3cretword@example.com", "error", "does not start with its service"),
        ("true", "error", "does not start with its service"),
        ("slack://$TOKEN/#a", "error", "only ${NAME} is filled in"),
        ("[slack://${TOKEN}]", "error", "Put quotes around a value that has ${...} in it"),
        ("'json://{{host}}'", "error", "only ${NAME} is filled in"),
        ("{to: json://a.test, on: [waiting, faild]}", "error", "`on` cannot be 'faild'. Did you mean `failed`?"),
        ("{to: json://a.test, on: []}", "error", "`on` is empty"),
        ("{on: failed}", "error", "`to` is missing"),
        ("{to: json://a.test, contnt: true}", "error", "Did you mean `content`?"),
        ("discord://${HALF}", "warning", "with the value that HALF has here"),
        ("json://me:s3cretword@a.test", "warning", "holds a key"),
    ],
)
def test_the_check_names_the_fault_and_never_the_address(written, severity, said):
    write(".env", "HALF=s3cretword")
    [problem] = check_file(write("flow.yaml", f"{STEPS}notify: {written}")).problems

    assert (problem.severity, problem.line) == (severity, 2)
    assert said in problem.message and "s3cretword" not in problem.message


def test_a_bad_address_in_python_stops_the_launch():
    with pytest.raises(FlowError, match="Did you mean `ntfy`"):
        AgentFlow(steps=[lambda context: 1], notify=["ntf://topic"]).run()


def test_an_included_flows_notify_is_said_to_have_no_effect():
    write("inner.yaml", f"notify: json://a.test\n{STEPS}")
    [problem] = check_file(write("flow.yaml", "steps: [{include: inner.yaml}]")).problems
    assert "The included flow's `notify` has no effect" in problem.message
