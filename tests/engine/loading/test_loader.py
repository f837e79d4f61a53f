import shutil
from pathlib import Path

import pytest

from flowdeck.engine import (
    LLM,
    Agent,
    AgentFlow,
    AgentTeam,
    Approve,
    Ask,
    Budget,
    FlowError,
    Input,
    Loop,
    McpServer,
    Review,
    Set,
    Shell,
    Step,
    Steps,
    Stop,
    Task,
    Team,
    ToolUse,
    include,
    load_flow,
    loop,
    parallel,
    parse_flow,
    repeat,
    route,
    when,
)
from flowdeck.engine.loading.loader import load_saved
from tests.support.scripted import play, prompts_of
from tests.support.yaml_flows import write

MEMBERS = """
agents:
  a: {instructions: Write.}
  b: {instructions: Judge.}
teams:
  desk: {members: [a, b], leader: {instructions: Lead.}, mode: broadcast, max_delegations: 4}
"""
A, B = Agent(id="a", instructions="Write."), Agent(id="b", instructions="Judge.")
DESK = Team(id="desk", members=[A, B], leader=Agent(instructions="Lead."), mode="broadcast", max_delegations=4)
SCORE = {"type": "object", "properties": {"score": {"type": "integer", "minimum": 0}}, "required": ["score"]}

KINDS = {
    "a": Step(agent=A),
    "{agent: a, action: Go, expected_output: Text, context: []}": Step(
        agent=A, action="Go", expected_output="Text", context=[]
    ),
    "{agent: {role: Poet}}": Step(agent=Agent(role="Poet")),
    "{action: Go}": Step(action="Go"),
    "{team: desk, action: Go}": Step(team=DESK, action="Go"),
    "{agent: b, output_json: {type: object, properties: {score: {type: integer, minimum: 0}}, required: [score]}}": (
        Step(agent=B, output_json=SCORE)
    ),
    "{function: 'work.py:count', idempotent: false}": Step(executor="work.py:count", idempotent=False),
    "{shell: [sleep, 1, true, null], stdin: x}": Shell(command=["sleep", "1", "true", "null"], stdin="x"),
    "{shell: echo hi, confirm: Sure}": Shell(command="echo hi", confirm="Sure"),
    "{set: {n: 1, all: [a, {b: 2.5}], none: null}}": Set(values={"n": 1, "all": ["a", {"b": 2.5}], "none": None}),
    "{steps: [a, b], name: both}": Steps(steps=[A, B], name="both"),
    "{route: {yes: a, 404: [{team: desk}], default: []}}": route({"yes": A, "404": [DESK]}, default=[]),
    "{route: {x: a}, by: '{{kind}}', decide: b}": route({"x": A}, by="{{kind}}", decide=B),
    "{route: {x: a}, choose: many}": route({"x": A}, choose="many"),
    "{parallel: [a, b], max_workers: 2, on_failure: fail_fast}": parallel(
        [A, B], max_workers=2, on_failure="fail_fast"
    ),
    "{loop: {over: [1, x], parallel: true, steps: [a, b]}}": loop([A, B], over=[1, "x"], parallel=True),
    "{loop: {from_csv: p.csv, var_name: row}, agent: a, action: Hi, output_variable: all}": Loop(
        steps=[Step(agent=A, action="Hi")], from_csv="p.csv", var_name="row", output_variable="all"
    ),
    "{loop: {over: xs}, agent: a, output_file: '{{item}}.md', condition: '{{go}}'}": loop(
        Step(agent=A, output_file="{{item}}.md"), over="xs", condition="{{go}}"
    ),
    "{repeat: {until: done}, team: desk}": repeat(DESK, until="done", max_iterations=5),
    "{repeat: {max_iterations: 2, review_each: true}, steps: [a]}": repeat(A, max_iterations=2, review_each=True),
    "{if: {condition: '{{n}} > 1', then: [a], else: b}}": when("{{n}} > 1", [A], [B]),
    "{review: true}": Review(),
    "{review: {message: OK, on_reject: skip}, timeout: 5}": Review(message="OK", on_reject="skip", timeout=5),
    "{approve: Go on}": Approve(message="Go on"),
    "{approve: }": Approve(),
    "{ask: {message: Who, fields: {age: integer, tone: {choices: [yes, no]}}}}": Ask(
        message="Who", fields={"age": Input(type="integer"), "tone": Input(choices=["yes", "no"])}
    ),
    "{stop: {status: failed, message: No}}": Stop(status="failed", message="No"),
    "{stop: }": Stop(),
    "{process: workflow, tasks: {w: {agent: a, next_tasks: j}, j: {agent: b, condition: {yes: exit, no: [w]}}}}": (
        AgentTeam(
            process="workflow",
            tasks=[
                Task(name="w", agent=A, next_tasks=["j"]),
                Task(name="j", agent=B, condition={"yes": "exit", "no": ["w"]}),
            ],
        )
    ),
    "{agent: a, name: n, condition: '{{x}}', output_variable: v, output_file: f, timeout: 1.5, max_retries: 2,"
    " retry_delay: 0, on_error: pause, confirm: true, review: {max_retries: 1}, cache: off}": Step(
        agent=A,
        name="n",
        condition="{{x}}",
        output_variable="v",
        output_file="f",
        timeout=1.5,
        max_retries=2,
        retry_delay=0,
        on_error="pause",
        confirm=True,
        review={"max_retries": 1},
        cache=False,
    ),
}


@pytest.mark.parametrize(("written", "built"), KINDS.items(), ids=[text[:40] for text in KINDS])
def test_yaml_and_python_build_the_same_step(written, built):
    assert parse_flow(f"{MEMBERS}steps:\n  - {written}").steps == [built]


def test_yaml_and_python_build_the_same_flow():
    write("child.yaml", "steps: [{action: Go}]")
    flow = parse_flow("""
        name: All
        model: {model: m, temperature: 0.50, fallbacks: [other], prices: {input: 1, output: 2}, options: {seed: 7}}
        input: hello
        inputs: {size: {default: 3}, who: }
        variables: {limit: 80}
        budget: {usd: 2, calls: 10}
        strict: true
        mcp_servers: {files: {command: [serve, 1], env: {PORT: 80}}}
        steps:
          - agent: {llm: small, tools: [read_file, {name: run_command, confirm: false}]}
          - include: {recipe: child.yaml, input: "{{who}}"}
    """)
    assert flow == AgentFlow(
        name="All",
        model=LLM(
            model="m", temperature=0.5, fallbacks=["other"], prices={"input": 1, "output": 2}, options={"seed": 7}
        ),
        input="hello",
        inputs={"size": Input(default=3), "who": Input()},
        variables={"limit": 80},
        budget=Budget(usd=2, calls=10),
        strict=True,
        mcp_servers={"files": McpServer(command=["serve", "1"], env={"PORT": "80"})},
        steps=[
            Agent(llm="small", tools=["read_file", ToolUse(name="run_command", confirm=False)]),
            include(AgentFlow(steps=[Step(action="Go")]), input="{{who}}"),
        ],
    )
    assert [use.waives_confirmation for use in flow.steps[0].agent.tools] == [False, True]


def test_a_file_of_tasks_is_a_task_graph():
    flow = parse_flow(f"{MEMBERS}process: hierarchical\nmanager_llm: boss\ntasks:\n  t: {{agent: a, description: Go}}")
    graph = AgentTeam(process="hierarchical", manager_llm="boss", tasks=[Task(name="t", agent=A, description="Go")])
    assert flow == graph.as_flow()


def test_a_team_file_runs_its_outermost_team_on_the_input():
    path = write("desk.yaml", f"{MEMBERS}  outer: {{members: [desk]}}")
    result = play(load_flow(path), {"outer": ["done"]}, input="the question")
    assert (result.output, prompts_of(result, "outer")) == ("done", ["the question"])


def test_used_files_lend_members_and_servers_and_keep_their_tools_paths():
    write("lib/base.yaml", "agents: {a: {tools: ['kit.py:cut']}}\nmcp_servers: {s: {command: serve}}")
    write("lib/desk.yaml", "uses: base.yaml\nteams: {desk: {members: [a]}}")
    path = write("flow.yaml", "uses: [lib/desk.yaml, lib/base.yaml]\nsteps: [{team: desk}, a]")
    flow = load_flow(path)
    assert flow.steps[0].team.members[0].tools[0].name == flow.steps[1].agent.tools[0].name == "lib/kit.py:cut"
    assert list(flow.mcp_servers) == ["s"]


def test_a_flows_own_agent_wins_over_a_used_one():
    write("lib.yaml", "agents: {a: {role: Theirs}}")
    assert parse_flow("uses: lib.yaml\nagents: {a: {role: Mine}}\nsteps: [a]").steps[0].agent.role == "Mine"


@pytest.mark.parametrize("place", ["recipes/main/part", "recipes/part"])
def test_a_recipe_folder_is_found_beside_the_file_or_beside_its_folder(place):
    write(f"{place}/workflow.yaml", "name: Part\nsteps: [{action: Go}]")
    write("recipes/main/agents.yaml", "steps: [{include: part}]")
    included = load_flow("recipes/main").steps[0].workflow
    assert (included.name, included.folder) == ("Part", Path(place).absolute())


def test_a_saved_flow_is_built_again_without_the_disk():
    write("work/teams.yaml", MEMBERS)
    write("work/part/agents.yaml", "uses: ../teams.yaml\nsteps: [b]")
    flow = load_flow(write("work/flow.yaml", "uses: teams.yaml\nsteps: [desk, {include: part}]"))
    shutil.rmtree("work")
    moved = {name.replace("/work/", "/elsewhere/"): text for name, text in flow.origin.files.items()}
    assert load_saved(flow.origin.path.replace("/work/", "/elsewhere/"), moved) == flow


def test_a_folder_that_is_no_recipe_says_so():
    with pytest.raises(FlowError, match="is a folder with no agents"):
        load_flow(".")


def test_a_python_file_loads_as_python():
    write("flow.py", "from flowdeck.engine import *\nflow = AgentFlow(steps=[Step(action='Go')])")
    assert load_flow("flow.py") == parse_flow("steps: [{action: Go}]")


def test_loading_raises_with_faults_of_form_and_of_meaning_together():
    with pytest.raises(FlowError) as raised:
        parse_flow("steps:\n  - {action: '{{late_output}}', tmeout: 1}\n  - {name: late, agent: nobody}")
    assert [(problem.line, problem.column) for problem in raised.value.problems] == [(2, 15), (2, 33), (3, 25)]
