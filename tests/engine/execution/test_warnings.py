import json
import subprocess
import sys
from pathlib import Path

import pytest

from flowdeck.engine import approve, load_flow, rerun, resume
from tests.support.scripted import view_of
from tests.support.yaml_flows import lines, run_yaml, write

DOUBTFUL = """
    steps:
      - name: each
        loop: {over: "{{ range(60) }}", parallel: true}
        steps:
          - set: {size: "about {{item}}"}
          - {name: big, condition: "{{size}} > 3", set: {big: true}}
"""


def test_the_same_warning_for_many_items_is_counted_and_each_item_keeps_its_own():
    result = run_yaml(DOUBTFUL)
    [warning] = result.warnings
    assert warning.startswith("each/1/big: ") and warning.endswith("(60 times; this is the first)")
    [own] = view_of(result).warnings.at("each/42/big")
    assert "'about 41'" in own


def test_a_resume_neither_doubles_the_count_nor_starts_it_afresh():
    write("f.py", "def fail(context):\n    raise ValueError(context.variables['item'])\n")
    waiting = run_yaml("""
        steps:
          - loop: {over: [apple, pear, plum]}
            steps:
              - {function: "f.py:fail", on_error: skip}
              - {approve: Go on?, condition: "{{item}} == pear"}
    """)
    assert [warning[-28:] for warning in waiting.warnings] == ["(2 times; this is the first)"]
    done = resume(approve(waiting.reviews[0].id))
    assert [warning[-28:] for warning in done.warnings] == ["(3 times; this is the first)"]


def test_the_warnings_of_different_steps_stay_apart():
    result = run_yaml("""
        variables: {a: x}
        steps:
          - {name: step1, condition: "{{a}} > 3", set: {b: 1}}
          - {name: step2, condition: "{{a}} > 3", set: {b: 1}}
    """)
    assert [warning[:5] for warning in result.warnings] == ["step1", "step2"]


def test_the_command_line_prints_a_repeat_once_and_then_its_count():
    write("flow.yaml", DOUBTFUL)
    command = [Path(sys.executable).with_name("flowdeck"), "run", "flow.yaml", "--json"]
    lenient = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (lenient.stderr.count("warning: "), lenient.stderr.count("(60 times")) == (2, 1)
    strict = subprocess.run([*command, "--strict"], capture_output=True, text=True, check=False)
    assert (strict.returncode, json.loads(strict.stdout)["status"]) == (1, "failed")


@pytest.mark.parametrize(
    "steps",
    [
        "[{condition: '{{a}} > 3', set: {b: 1}}]",
        "[{condition: '{{a}} > 3', set: {b: 1}, on_error: skip}, shell: echo ran >> log]",
        "[{if: {condition: '{{a}} > 3', else: [shell: echo ran >> log]}}]",
        "[{name: x, condition: 'not {{a}}', shell: 'true'}, {shell: 'echo {{x_output}} >> log', on_error: skip}]",
        "[{parallel: [{shell: 'true'}, {shell: 'false'}], review: true}]",
        "[{shell: 'echo {{input}} >> log'}]",
    ],
)
def test_a_strict_run_fails_at_a_warning_before_anything_acts_on_it(steps):
    result = load_flow(write("flow.yaml", f"variables: {{a: x}}\nsteps: {steps}")).run(strict=True)
    assert (result.status, result.reviews, lines()) == ("failed", [], [])
    assert result.error == f"A warning fails a strict run: {result.warnings[0]}"
    assert (resume(result.id).status, rerun(result.id).status, lines()) == ("failed", "failed", [])


def test_a_strict_run_stays_strict_after_a_wait_and_passes_once_it_is_mended():
    text = "variables: {a: x}\nsteps: [approve: Go?, {condition: '{{a}} > 3', set: {previous_output: big}}]"
    waiting = load_flow(write("flow.yaml", text)).run(strict=True)
    assert resume(approve(waiting.reviews[0].id)).status == "failed"
    mended = rerun(waiting.id, variables={"a": 5})
    assert (mended.status, mended.output, mended.warnings) == ("completed", "big", [])
