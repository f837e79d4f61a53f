"""What a flow may have meant in another way than it is taken is flagged, and its sound twin is not."""

import pytest

from flowdeck.engine import parse_flow
from flowdeck.engine.loading.check.report import check_file
from tests.support.yaml_flows import run_yaml, write

INCLUDES = "parallel: [include: child.yaml, include: child.yaml]"
INNER = (
    "{loop: {over: [{rows: [1], on: true}]}, steps: [{loop: {over: item.rows%s}, condition: '{{item.on}}', shell: ls}]}"
)


@pytest.mark.parametrize(
    ("doubtful", "warning", "sound"),
    [
        (f"steps: [{INCLUDES}, action: '{{{{summary}}}}']", "Several parallel", f"steps: [{INCLUDES}, action: Go]"),
        (
            "steps: [parallel: [{name: a, action: A}, {name: a, action: B}], action: '{{a_output}}']",
            "Several parallel",
            "steps: [if: {condition: '{{x}}', then: [set: {a: 1}], else: [set: {a: 2}]}, action: '{{a}}']",
        ),
        (f"steps: [{INNER % ''}]", "not the outer one's", f"steps: [{INNER % ', var_name: row'}]"),
        (
            "variables: {rows: [a]}\nsteps: [action: '{% for row in rows %}-{% endfor %}']",
            "Only {{ }} is filled",
            "steps: [action: 'Explain {% for row in rows %}']",
        ),
        ("model: a\nllm: b\nsteps: [action: Go]", "`llm` has no effect", "model: a\nllm: a\nsteps: [action: Go]"),
        ("steps: [action: A]\nworkflow: {steps: [action: B]}", "line 1 wins", "workflow: {steps: [action: B]}"),
        ("tasks: {t: {description: A, action: B}}", "is not sent", "tasks: {t: {description: A}}"),
        ("roles: {a: {role: A}}\nagents: {a: {role: B}}", "also under `roles`", "roles: {a: {}}\nagents: {b: {}}"),
        (
            "uses: [one.yaml, two.yaml]\nsteps: [action: Go]",
            "replaces",
            "uses: [one.yaml, one.yaml]\nsteps: [action: Go]",
        ),
    ],
)
def test_the_check_flags_it(doubtful, warning, sound):
    write("child.yaml", "steps: [{action: Go, output_variable: summary}]")
    for name in ("one", "two"):
        write(f"{name}.yaml", f"mcp_servers: {{files: {{command: {name}}}}}")
    [problem] = check_file(write("flow.yaml", doubtful)).problems
    assert problem.severity == "warning" and warning in problem.message
    assert check_file(write("flow.yaml", sound)).problems == []


def test_two_tasks_of_one_name_both_run():
    [graph] = parse_flow("roles: {a: {tasks: [{name: t, description: A}, {name: t, description: B}]}}").steps
    assert [task.action for task in graph.tasks] == ["A", "B"]


@pytest.mark.parametrize(
    ("steps", "warning"),
    [
        ("set: {plan: {topics: [a, b]}}, {loop: {over: plan}, shell: 'true'}", "add `.topics`"),
        ("{set: {a: 1}, output_file: out.md}", "there is no output"),
        ("{shell: date, output_file: reports/}", "a folder's name"),
        ("set: {title: ''}, {shell: date, output_file: 'out/{{title}}.md'}", "is empty"),
        (r"""set: {title: "Sure!\nTides"}, {shell: date, output_file: '{{title}}.md'}""", "a line break"),
    ],
)
def test_the_run_flags_it(steps, warning):
    [text] = run_yaml(f"steps: [{steps}]").warnings
    assert warning in text
