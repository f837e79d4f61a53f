import subprocess
import sys
from pathlib import Path

import pytest

from flowdeck.engine import Agent, AgentFlow, AgentTeam, Step, Steps, Task, UsageError, parallel
from flowdeck.engine.loading.check.report import check_file, check_flow
from tests.support.yaml_flows import write

AGENTS = "agents: {writer: {role: W}, judge: {role: J}}\n"

# In each, » marks where the one problem is.
ERRORS = {
    "»stpes: []\nsteps: [writer]": "Unknown key `stpes` at the top of a flow. Did you mean `steps`?",
    "steps: [{agent: writer, »acton: Go}]": "Did you mean `action`?",
    "steps: [{agent: {»rol: x}}]": "Unknown key `rol` in an agent. Did you mean `role`?",
    "steps: [{agent: {llm: {»api_key: x}}}]": "api_key_env",
    "steps: [{agent: »writr}]": "Unknown agent `writr`. Did you mean `writer`?",
    "steps: [{route: {x: [»nobody]}}]": "The agents and teams are: writer, judge.",
    "steps: [{team: »writer}]": "Write `agent:` in place of `team:`",
    "steps: [{»agent: }]": "`agent` takes the id of an agent, not nothing",
    "teams: {t: {members: [writer, »jduge]}}": "Unknown member `jduge`. Did you mean `judge`?",
    "teams: {t: {members: [writer, »writer]}}": "listed twice",
    "teams: {t: {members: [u]}, u: {members: [»t]}}": "cycle: t -> u -> t",
    "teams: {t: {»members: []}}": "`members` is empty",
    "teams: {»t: {mode: route}}": "`members` is missing",
    "teams: {t: {members: [writer], mode: »cordinate}}": "Did you mean `coordinate`?",
    "teams: {»writer: {members: [judge]}}": "both an agent and a team",
    "steps: [{»paralel: [writer]}, {action: '{{parallel_outputs}}'}]": "kind `paralel`. Did you mean `parallel`?",
    "steps: [{agent: writer, »shell: ls}]": "has `agent` and `shell`",
    "steps: [{shell: ls, »action: Go}]": "`action` does not go beside `shell`",
    "steps: [{repeat: {}, agent: writer, »until: x}]": "Indent it under `repeat`",
    "steps: [{loop: {over: [1]}, agent: writer, »parallel: true}]": "Indent it under `loop`",
    "steps: [»{name: idle}]": "This step does nothing",
    "steps: [»[writer]]": "A step is a map",
    "»steps: []": "`steps` is empty",
    "steps: [{»parallel: []}]": "`parallel` is empty",
    "steps: [{»loop: {over: [1]}}]": "nothing to run",
    "steps: [»{loop: {}, agent: writer}]": "exactly one of `over`, `from_csv`, `from_file`",
    "steps: [{loop: {over: »'a, b'}, agent: writer}]": "a variable's name or a list",
    "steps: [{agent: writer, action: A, »action: B}]": "Duplicate key `action`",
    "steps: [{agent: writer, action: »{a: b}}]": "`action` takes text, not a map. Put quotes around it.",
    "steps: [{agent: writer, max_retries: »many}]": "`max_retries` takes a whole number, not 'many'",
    "steps: [{agent: writer, timeout: »-1}]": "a number greater than 0",
    "steps: [{shell: ls, »confirm: }]": "`confirm` is empty",
    "steps: [{agent: writer, review: {on_reject: »rety}}]": "Did you mean `retry`?",
    "inputs: {»n: {type: integer, default: x}}\nsteps: [writer]": "must be a whole number",
    "steps: [{if: {condition: »'{{x}} = 1', then: writer}}]": "write == to compare",
    "steps: [{agent: writer, condition: »'({{x}} > 1'}]": "a bracket is never closed",
    "steps: [{repeat: {until: »'{{x}} >'}, agent: writer}]": "expected a value",
    "steps: [{action: 'Say »{{ input | uper }}'}]": "uper",
    "steps: [{shell: »'echo $(( {{input}} ))'}]": "cannot be used inside",
    "steps: [{action: Go, output_json: »{type: objet}}]": "type is 'objet'. The types are: object",
    "steps: [{action: Go, output_json: »{score: integer}}]": "it has no `type`",
    "steps: [{action: Go, output_json: »{type: object, required: score}}]": "required: 'score' is not of type 'array'",
    "steps:\n- action: |\n    First.\n    Then »{{judge_output}}\n- judge": "used before anything sets it",
    "steps: [{parallel: [writer, {action: '»{{writer_output}}'}]}]": "in another branch",
    "steps: [writer, {agent: judge, context: [»writr]}]": "Did you mean `writer`?",
    "steps: [{parallel: [{agent: writer, output_variable: v}, {steps: [{agent: judge, output_variable: »v}]}]}]": (
        "branches 1 and 2 both set `v`"
    ),
    "process: workflow\ntasks: {one: {agent: writer, next_tasks: [»tow]}, two: {agent: judge}}": "Did you mean `two`?",
    "process: workflow\ntasks: {one: {agent: judge, condition: {ok: exit, bad: [»zzz]}}}": "Unknown task `zzz`",
    "tasks: {»one: {agent: judge, task_type: decision}}": "decision task needs",
    "steps: [{function: »'nowhere.py:f'}]": "There is no file nowhere.py",
    "steps: [{function: »'work.py:cuont'}]": "Did you mean `count`?",
    "steps: [{function: »count}]": "file.py:name",
    "steps: [{agent: writer, review: {when: »'work.py:zzz'}}]": "work.py has no function `zzz`",
    "steps: [{include: »flwo.yaml}]": "Did you mean `flow.yaml`?",
    "steps: [{include: »work.py}]": "only a YAML file",
    "steps: [{include: »flow.yaml}]": "cycle: flow.yaml -> flow.yaml",
    "uses: [»missing.yaml]\nsteps: [{team: theirs}]": "Cannot use `missing.yaml`",
    "steps: [{agent: writer, »when: x}]": "Did you mean `condition`?",
    "steps: [{action: Go on, »confirm}]": "`confirm` is empty",
    "steps: [{action: Go on, »confrim}]": "Did you mean `confirm`?",
    "steps: [{action: Go on, »confirm:true}]": "Did you mean `confirm`?",
    "steps: [{action: Go on, »timeout 30}]": "Did you mean `timeout`?",
    "steps: [{»run: ls}]": "Did you mean `shell`?",
    "steps: [{agent: {»temperature: 0}}]": "It goes under `llm`",
    "steps: {»first: {agent: writer}}": "start each with a dash",
    "steps: [»Write a poem]": "A prompt goes after `action: `",
    "steps: [{agent: writer, condition: »'{{x}} => 1'}]": "write >= in place of =>",
    "steps: [{agent: writer, condition: »'{{x}} == “ok”'}]": "plain quotes",
    "steps: [{loop: {over: »data/people.csv}, agent: writer}]": "For a file, write `from_csv`",
    "variables: »{a: '{{b}}', b: ['{{a}}!']}\nsteps: [writer]": "circle: a -> b -> a",
    r"steps: [{agent: writer, output_file: »out\a.md}]": "A backslash does not separate folders",
    r'steps: [{agent: writer, output_file: »"out\new.md"}]': "holds a line break",
    r"steps: [{loop: {from_csv: »data\a.csv}, agent: writer}]": "A backslash",
    r"steps: [{include: »parts\a.yaml}]": "A backslash",
    r"steps: [{function: »'lib\work.py:count'}]": "A backslash",
}
WARNINGS = {
    "steps: [{agent: {tools: [»read_fiel]}}]": "Did you mean 'read_file'?",
    "steps: [writer, {action: '»{{writr_output}}'}]": "taken to be an input. Did you mean `writer_output`?",
    "steps: [{function: 'work.py:count'}, {action: '»{{total}}'}]": "unless a function before this does",
    "steps: [{action: 'Say »{{input} now'}]": "is not a placeholder",
    "steps: [{agent: writer, condition: »score > 80}]": "has no {{placeholder}}",
    "steps: [{agent: writer, condition: '»{{judge_output}}'}, judge]": "used before anything sets it",
    "steps: [{agent: judge, output_json: {properties: {score: {}}}}, {action: '»{{judge_output.scroe}}'}]": (
        "has no field `scroe`. Did you mean `score`?"
    ),
    "steps: [{agent: writer, output_variable: »input}]": "reserved",
    "steps: [{loop: {from_csv: »people.csv}, agent: writer}]": "There is no file people.csv",
    "steps: [{parallel: [{agent: writer, output_file: f}, {agent: judge, output_file: »f}]}]": "will be lost",
    "tasks: {one: {agent: writer, next_tasks: »[two]}, two: {agent: judge}}": "Add `process: workflow`",
    "steps: [{action: 'About »{input}, not {other} or ${input}'}]": "For its value, write {{input}}",
    "steps: [writer, {action: '»{{writer}}'}]": "Did you mean `writer_output`?",
    "steps: [{agent: writer, name: d}, {action: '»{{writer_output}}'}]": "The outputs are: previous_output, d_output",
    "steps: [writer, {action: '»{{writer_output.title}}'}]": "is text, so it has no field `title`",
    "steps: [{agent: writer, condition: »'{{x}} == red or blue'}]": "`blue` is compared with nothing",
    "steps: [{agent: writer, condition: »'{{x}} > 1 and y < 2'}]": "`y` is plain text",
    "steps: [{agent: writer, condition: »'{{x}} > 80%'}]": "`80%` is not a number",
    "steps: [{agent: writer, condition: »'{{x}} in [a, b]'}]": "not a list",
    "steps: [{agent: writer, repeat: {until: »score > 8}}]": "this very text is looked for",
    "steps: [»{include: capped.yaml}]": "The included flow's `budget` has no effect",
    "tasks: {one: {agent: writer, max_visits: 2, should_run: »ready}}": "has no {{placeholder}}",
    "steps: [{route: {a: writer, »Default: judge}}]": "The fallback is `default`",
}


@pytest.fixture(autouse=True)
def user_files():
    write("capped.yaml", "budget: {calls: 1}\nsteps: [{action: Go}]")
    write("work.py", "open('imported', 'w')\ndef count(context): ...")


def checked(text):
    return check_file(write("flow.yaml", AGENTS + text))


@pytest.mark.parametrize(("text", "said"), (ERRORS | WARNINGS).items(), ids=[text[:60] for text in ERRORS | WARNINGS])
def test_each_problem_is_reported_once_where_it_is(text, said):
    before = AGENTS + text.partition("»")[0]
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    [problem] = checked(text.replace("»", "")).problems
    assert said in problem.message
    assert (problem.file, problem.line, problem.column) == ("flow.yaml", line, column)
    assert problem.severity == ("error" if text in ERRORS else "warning")
    assert problem.source_line == Path("flow.yaml").read_text().split("\n")[line - 1]


@pytest.mark.parametrize(
    ("text", "needed", "optional"),
    [
        ('steps: [{action: \'{{input}} {{today}} {{previous_output}} {"a": {"b": 1}} { {% x\'}]', [], []),
        ("steps: [{action: '{{b}} {{ a.x | upper }}'}, {shell: [x, '{{c}}']}]", ["b", "a", "c"], []),
        ("steps: [{agent: {goal: '{{g}}'}, confirm: '{{m}}', output_file: '{{f}}'}]", ["m", "g", "f"], []),
        ("steps: [{action: \"{{ tone | default('dry') }}\", condition: 'not {{url}}'}]", [], ["url", "tone"]),
        (
            "variables: {a: '{{ a }}', today: 'It is {{today}}'}\ninput: '{{input}}'\nsteps: [{action: '{{a}}'}]",
            ["a"],
            [],
        ),
        (
            "steps: [{name: code, action: '{{code}}'}, {shell: \"awk '{input}'\", condition: '[x] in {{input}}'}]",
            ["code"],
            [],
        ),
        (
            "steps: [{if: {condition: true, then: {agent: writer, output_json: {type: object}}, else: writer}},"
            " {action: '{{writer_output.title}}'}]",
            [],
            [],
        ),
        ("steps: [{action: '{{url}}', condition: '{{url}}'}]", ["url"], []),
        ("inputs: {a: , b: {default: 1}, input: }\nvariables: {v: '{{w}}'}\nsteps: [writer]", ["a", "w"], ["b"]),
        ("steps: [{action: '{{text}}', output_variable: text}]", ["text"], []),
        (
            "steps: [{set: {a: 1, b: '{{a}}', previous_output: x}}, {ask: {fields: {c: }}}, {action: '{{b}}{{c}}'}]",
            [],
            [],
        ),
        ("steps: [{loop: {over: xs, var_name: x}, action: '{{x}}{{loop_index}}'}, {action: '{{x}}'}]", ["xs", "x"], []),
        ("steps: [{name: First draft, agent: writer, review: '{{First draft_output}}'}]", [], []),
        ("steps: [{repeat: {until: '{{judge_output}} == ok', steps: [{action: '{{judge_output}}'}, judge]}}]", [], []),
        ("steps: [{if: {condition: true, then: writer}}, {action: '{{writer_output}}'}]", [], []),
        ("steps: [{agent: {tools: [{name: read_file, confirm: '{{arguments.path}}'}]}}]", [], []),
    ],
)
def test_a_name_that_nothing_sets_is_an_input(text, needed, optional):
    report = checked(text)
    assert (report.problems, report.needed) == ([], needed)
    assert [name for name in report.inputs if name not in needed] == optional


@pytest.mark.parametrize(
    ("text", "uses_input"),
    [
        ("steps: [{action: '{{input}}'}]", True),
        ("steps: [writer]", True),
        ("steps: [{action: Go}, writer]", False),
        ("steps: [{include: child.yaml}]", True),
        ("steps: [{include: {recipe: child.yaml, input: fixed}}]", False),
    ],
)
def test_the_report_says_whether_the_input_is_read(text, uses_input):
    write("child.yaml", "steps: [{action: '{{input}}'}]")
    assert checked(text).uses_input is uses_input


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("agents:\n  writer:\n  role: Poet", "Indent it under an id"),
        ("agents:\n  writer: {}\n  steps:\n    - writer", "Start it at the left edge"),
        ("agents:\n  writer: You write poems", "`instructions: Be brief`"),
        ("steps:\n  - action: 'Don't stop'", "An apostrophe ends text"),
        ("steps:\n  - action: |\n    One\n    Two", "Indent the lines after |"),
    ],
)
def test_a_slip_in_the_layout_is_named(text, said):
    [problem] = check_file(write("flow.yaml", text)).problems
    assert said in problem.message


@pytest.mark.parametrize("text", ["Write it, then check it.", "Fast, cheap, good", "Count to 1,000, null or not"])
def test_a_comma_does_not_end_text_in_braces(text):
    report = checked(f"inputs: {{age: integer, city}}\nsteps: [{{action: {text}, name: go}}]")
    assert (report.problems, report.needed) == ([], ["age", "city"])
    assert (report.flow.steps[0].action, report.flow.steps[0].name) == (text, "go")


def test_a_long_chain_of_defaults_is_refused_by_its_limit():
    chain = {f"v{number}": f"{{{{v{number + 1}}}}}" for number in range(500)} | {"v500": "end"}
    with pytest.raises(UsageError, match="32 levels"):
        AgentFlow(variables=chain, steps=[Step(action="Go")]).run()


def test_names_pass_into_and_out_of_an_included_flow():
    write("child.yaml", "inputs: {a: , b: integer}\nvariables: {c: 1}\nsteps: [{name: kid, action: '{{a}}{{c}}{{d}}'}]")
    report = checked("variables: {a: 1}\nsteps: [{include: child.yaml}, {action: '{{kid_output}}{{c}}'}]")
    assert (report.problems, report.needed, report.inputs["b"].type) == ([], ["b", "d"], "integer")


def test_problems_of_other_files_name_those_files_and_a_cycle_its_chain():
    write("parts/a.yaml", "steps:\n  - agent: nobody\n  - include: b.yaml")
    write("parts/b.yaml", "steps: [{include: ../flow.yaml}]")
    report = checked("steps: [{include: parts/a.yaml}, {include: parts/a.yaml}]")
    assert [(problem.file, problem.line) for problem in report.problems] == [("parts/a.yaml", 2), ("parts/b.yaml", 1)]
    assert "flow.yaml -> parts/a.yaml -> parts/b.yaml -> flow.yaml" in report.problems[1].message
    assert report.flow is None


def test_faults_inside_a_faulty_step_are_found_too():
    report = checked("steps:\n- loop: {over: [1], max_workers: 0}\n  steps:\n  - agent: x\n  - function: 'no.py:f'")
    assert [problem.line for problem in report.problems] == [3, 5, 6]


@pytest.mark.parametrize("path", ["missing.yaml", ".", "missing.py", "a\0b", "x" * 5000], ids=lambda path: path[:12])
def test_a_path_that_is_no_file_is_a_problem(path):
    assert [problem.severity for problem in check_file(path).problems] == ["error"]


def test_a_flow_built_in_python_is_checked_and_its_steps_are_named():
    clash = parallel([Step(name=name, action="{{x}}", output_variable="v") for name in "ab"])
    graph = AgentTeam(process="workflow", tasks=[Task(name="t", agent=Agent(tools=["zzz"]), next_tasks=["u"])])
    report = check_flow(AgentFlow(steps=[clash, graph]))
    assert [str(problem)[:38] for problem in report.problems] == [
        "error: Step `b`: Parallel branches 1 a",
        "error: Step `t`: Unknown task `u`. The",
        "warning: There is no tool 'zzz'. Defin",
    ]
    assert (report.needed, report.missing_tools) == (["x"], report.problems[2:])


@pytest.mark.parametrize(("levels", "fits"), [(32, True), (33, False)])
def test_depth_is_limited_in_yaml_and_in_python(levels, fits):
    step = Step(action="Go")
    for _ in range(levels):
        step = Steps(steps=[step])
    written = "steps: " + "[{if: {condition: true, then: " * levels + "[writer]" + "}}]" * levels
    for report in (check_flow(AgentFlow(steps=[step])), checked(written)):
        assert ["32 levels" in problem.message for problem in report.problems] == ([] if fits else [True])


def test_a_check_imports_no_user_code_and_nothing_heavy():
    checked("steps: [{function: 'work.py:count'}, {action: '{{input}}', output_json: {type: object}}]")
    script = (
        "import sys; from flowdeck.engine.loading.check.report import check_file;"
        "print(check_file('flow.yaml').problems, check_file('work.py').problems[0].severity,"
        "      sys.modules.keys() & {'litellm', 'jsonschema', 'jinja2', 'mcp', 'textual'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[] warning set()\n"
    assert not Path("imported").exists()
