"""Whatever it is given, the loader returns a flow or located problems, within its limits."""

import json
import subprocess
import sys

import yaml
from hypothesis import given, settings, strategies as st

from flowdeck.engine import FlowError, parse_flow
from flowdeck.engine.flow.plan import plan_of
from flowdeck.engine.flow.steps.task_graph import TASK
from flowdeck.engine.loading.check.report import check_flow
from flowdeck.engine.loading.praisonai import keys as praisonai_keys
from flowdeck.engine.loading.yaml import keys as yaml_keys
from tests.engine.loading.test_loader import KINDS, MEMBERS
from tests.engine.loading.test_praisonai import ROLES
from tests.support.yaml_flows import write

KEYS = sorted({*yaml_keys.FLOW, *yaml_keys.STEP, *TASK, *praisonai_keys.MARKS, *yaml_keys.INSIDE, "members", "llm"})
WORDS = ["a", "desk", "", "{{x}}", "{{x}} >", "{{ x | y }}", "{topic}", "f.py:g", "\0", "..", -1, 2.5, True, None]
VALUES = st.recursive(
    st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=5,
)
SEEDS = [ROLES, *(f"{MEMBERS}steps:\n  - {step}" for step in KINDS)]


def assert_flow_or_located_problems(text):
    try:
        flow = parse_flow(text)
    except FlowError as error:
        problems = error.problems
        assert any(problem.severity == "error" for problem in problems)
    else:
        assert plan_of(flow).children
        problems = check_flow(flow).problems
    assert all(problem.file == "<text>" and problem.line >= 1 and problem.column >= 1 for problem in problems)


def places_in(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


@settings(max_examples=200)
@given(st.sampled_from(SEEDS), st.data())
def test_a_flow_with_any_keys_and_values(seed, data):
    document = yaml.safe_load(seed)
    for value in data.draw(st.lists(VALUES, min_size=1, max_size=3)):
        holder, key = data.draw(st.sampled_from(list(places_in(document))[::-1]))
        holder[data.draw(st.sampled_from([key, *KEYS])) if isinstance(holder, dict) and value else key] = value
    assert_flow_or_located_problems(json.dumps(document))


@settings(max_examples=300)
@given(st.sampled_from(SEEDS), st.integers(0, 200), st.integers(0, 9), st.text("\n\t -:,[]{}&*!|>'\"#?%a") | st.text())
def test_a_flow_with_any_text_in_it(seed, back, cut, inserted):
    at = max(len(seed) - back, 0)
    assert_flow_or_located_problems(seed[:at] + inserted + seed[at + cut :])


def test_past_a_limit_comes_a_refusal_within_a_cap_on_memory_and_time():
    laughs = "".join(f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))
    tower = "".join(f"x-{n}: &a{n} {'[' * 100}*a{n - 1}{']' * 100}\n" for n in range(1, 50))
    teams = "".join(f"  {x}{n}: {{members: [t{n - 1}, u{n - 1}]}}\n" for n in range(1, 30) for x in "tu")
    chain = "".join(f"  t{n}: {{members: [t{n + 1}]}}\n" for n in range(2000))
    for number in range(30):
        write(
            f"twice{number}.yaml", f"steps: [{{include: twice{number + 1}.yaml}}, {{include: twice{number + 1}.yaml}}]"
        )
    write("twice30.yaml", "steps: [{action: Go}]")
    cases = {
        write("large.yaml", "#" * 5_000_000): "too large",
        write("deep.yaml", "[" * 1_000_000): "150 levels",
        write("tower.yaml", f"x-0: &a0 x\n{tower}"): "150 levels",
        write("laughs.yaml", f"x-0: &a0 x\n{laughs}"): "aliases expanded",
        write("long.yaml", f"x: &a {'x' * 1_000_000}\ninput: [{'*a, ' * 5000}]"): "aliases expanded",
        write("teams.yaml", f"agents: {{t0: , u0: }}\nteams:\n{teams}"): "1,000 members",
        write("chain.yaml", f"agents: {{t2000: }}\nteams:\n{chain}"): "Teams can nest",
        "twice0.yaml": "50,000 steps",
    }
    script = """if True:
        import resource, sys
        resource.setrlimit(resource.RLIMIT_DATA, (2**28, 2**28))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        from flowdeck.engine.loading.check.report import check_file
        for path in sys.argv[1:]:
            print([problem.message for problem in check_file(path).problems if problem.severity == "error"])
    """
    reports = subprocess.check_output([sys.executable, "-c", script, *cases], text=True).splitlines()
    for (path, said), report in zip(cases.items(), reports, strict=True):
        assert said in report, path
