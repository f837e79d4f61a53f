import pytest

from flowdeck.engine import AgentFlow, Task, load_flow
from flowdeck.engine.loading.check.report import check_file
from tests.support.scripted import play, prompts_of, view_of
from tests.support.yaml_flows import write

AGENTS = "agents: {writer: {instructions: Write.}, judge: {instructions: Judge.}}\n"
EDITORIAL = """
process: workflow
max_visits: 3
tasks:
  write: {agent: writer, description: Write, next_tasks: [judge]}
  judge:
    agent: judge
    description: Ready?
    task_type: decision
    condition: {Approved: [publish, archive], rejected: [write], hopeless: [exit]}
  publish: {agent: writer, description: Publish, context: [write]}
  archive: {agent: writer, description: Archive}
"""


def graph(text, **replies):
    return play(load_flow(write("graph.yaml", AGENTS + text)), replies)


def visited(result):
    return [node.name for node in view_of(result).root.children[0].children if node.state == "done"]


def decision(label):
    return {"json": {"decision": label, "response": f"because {label}"}}


def test_a_back_edge_returns_the_reasons_and_every_target_of_a_label_runs():
    result = graph(EDITORIAL, write=["weak", "strong"], judge=[decision("REJECTED"), decision("approved")])

    assert visited(result) == ["write", "judge", "write~2", "judge~2", "publish", "archive"]
    assert "because REJECTED" in prompts_of(result, "tasks/write~2")[0]
    assert prompts_of(result, "tasks/publish") == ["Publish\n\nContext from write:\nstrong"]


def test_exit_ends_the_graph():
    result = graph(EDITORIAL, judge=[decision("hopeless")])

    assert (result.status, visited(result)) == ("completed", ["write", "judge"])


def test_a_cycle_ends_as_a_limit():
    result = graph(EDITORIAL, judge=[decision("rejected")])

    assert result.status == "limit"
    assert "write reached max_visits (3)" in result.error


def test_a_label_that_is_not_listed_fails_the_task():
    assert graph(EDITORIAL, judge=[decision("maybe")]).status == "failed"


def test_a_long_chain_runs_to_its_end():
    tasks = "".join(f"  t{number}: {{agent: writer, description: Go}}\n" for number in range(12))

    assert len(visited(graph(f"process: workflow\ntasks:\n{tasks}"))) == 12


def test_the_then_task_does_not_fall_through_into_the_else_task():
    text = """
process: workflow
tasks:
  score:
    agent: judge
    description: Score
    output_json: {type: object, properties: {score: {type: integer}}}
    when: "{{score}} > 80"
    then_task: ship
    else_task: mend
  ship: {agent: writer, description: Ship}
  mend: {agent: writer, description: Mend}
"""

    assert visited(graph(text, judge=[{"json": {"score": 90}}])) == ["score", "ship"]
    assert visited(graph(text, judge=[{"json": {"score": 10}}])) == ["score", "mend"]


def test_should_run_skips_a_task_and_never_lets_it_run_by_raising():
    write("gates.py", "def no(context):\n    return False\ndef broken(context):\n    raise KeyError('x')\n")
    text = "tasks:\n  a: {agent: writer, description: A}\n  b: {agent: writer, description: B, should_run: '%s'}\n"

    assert visited(graph(text % "gates.py:no")) == ["a"]
    assert (broken := graph(text % "gates.py:broken")).status == "failed"
    assert visited(broken) == ["a"]


def test_a_manager_orders_and_reassigns_the_tasks():
    text = "process: hierarchical\ntasks: {a: {agent: writer, description: A}, b: {agent: judge, description: B}}"
    orders = [{"json": {"action": "execute", "task_id": task, "agent_name": "judge"}} for task in "ba"]

    result = graph(text, manager=orders, judge=["by the judge"], writer=["by the writer"])

    assert [name for name in visited(result) if "manager" not in name] == ["b", "a"]
    assert result.variables["a_output"] == "by the judge"


def test_a_task_takes_its_own_cap_and_a_written_condition():
    text = EDITORIAL.replace("next_tasks: [judge]", "next_tasks: [judge], max_visits: 1")
    gated = EDITORIAL.replace("description: Archive", "description: Archive, should_run: '{{keep}}'")

    assert "write reached max_visits (1)" in graph(text, judge=[decision("rejected")]).error
    assert visited(graph(gated, judge=[decision("approved")])) == ["write", "judge", "publish"]


def test_each_branch_gets_its_senders_output_and_their_join_runs_once():
    edges = {"start": "left, right", "left": "join", "right": "further", "further": "join", "join": ""}
    tasks = "".join(f"  {name}: {{agent: writer, description: Go, next_tasks: [{to}]}}\n" for name, to in edges.items())

    result = graph(f"process: workflow\ntasks:\n{tasks}", **{name: [f"from {name}"] for name in edges})

    assert visited(result) == list(edges)
    assert prompts_of(result, "tasks/right")[0].endswith("from start")
    assert prompts_of(result, "tasks/further")[0].endswith("from right")
    assert prompts_of(result, "tasks/join")[0].endswith("from left\n---\nfrom further")


def test_a_when_with_one_way_left_out_goes_on_to_the_task_below():
    text = """
process: workflow
tasks:
  write: {agent: writer, description: Write}
  judge: {agent: judge, description: Judge, when: "{{previous_output}} == weak", then_task: write}
  ship: {agent: writer, description: Ship}
"""

    assert visited(graph(text, judge=["weak", "fine"])) == ["write", "judge", "write~2", "judge~2", "ship"]


def test_check_names_a_task_that_nothing_leads_to():
    orphan = "  announce: {agent: writer, description: Announce}\n"

    assert check_file(write("graph.yaml", AGENTS + EDITORIAL)).problems == []
    [problem] = check_file(write("graph.yaml", AGENTS + EDITORIAL + orphan)).problems
    assert (problem.severity, problem.line) == ("warning", 14)
    assert "No task leads to `announce`" in problem.message


def test_a_task_among_plain_steps_keeps_its_gate_and_may_have_no_edges():
    steps = [Task(name="a", description="A"), Task(name="b", description="B", should_run=lambda _: False)]

    assert play(steps, {"a": ["from a"], "b": ["from b"]}).output == "from a"
    with pytest.raises(ValueError, match="only works in `AgentTeam"):
        AgentFlow(steps=[Task(name="a", description="A", next_tasks=["b"]), steps[1]])
