import json
from collections import Counter
from pathlib import Path

import pytest

from flowdeck.engine import (
    AgentFlow,
    UsageError,
    aevaluate,
    evaluate,
    get_run,
    list_reviews,
    list_runs,
    load_flow,
    rerun,
    resume,
)
from flowdeck.engine.api.client import Client
from tests.support.model_server import Answer, Refusal, call
from tests.support.yaml_flows import lines, write

ROWS = "input,label\ncase a,a\ncase b,b\ncase c,c\n"
TWO_STEPS = """
model: {model: openai/small, prices: {input: 1000, output: 1000}}
steps:
  - {name: summary, action: "On {{now}}, {{uuid}}: {{input}}"}
  - {name: sort, action: "{{prompt}}", review: true, output_file: out.txt}
  - shell: touch acted
"""
MATRIX = {"models": ["openai/small", "openai/large"], "variables": {"prompt": ["Sort", "Label"]}, "expect": "label"}
LABEL = "{type: object, properties: {team: {type: string}}, required: [team]}"


def last_word(asked):
    return asked.prompt.split()[-1]


def run_eval(flow, rows=ROWS, **options):
    data = write("rows.jsonl" if rows.startswith("{") else "rows.csv", rows)
    return evaluate(
        load_flow(write("flow.yaml", flow)), data, **({} if "judge" in options else {"expect": "label"}) | options
    )


def verdicts(evaluation):
    return [[cell.verdict for cell in cells] for cells in evaluation.cells]


def sent_twice(server):
    return [
        body for body, times in Counter(json.dumps(request.body) for request in server.requests).items() if times > 1
    ]


def test_a_matrix_makes_each_shared_call_once_and_the_next_pays_only_for_what_changed(model_server):
    model_server.script(lambda asked: Answer(last_word(asked), delay=0.02))

    first = run_eval(TWO_STEPS, **MATRIX)

    assert [(each.model, each.variables["prompt"], each.passed, each.total) for each in first.results] == [
        (model, prompt, 3, 3) for model in MATRIX["models"] for prompt in ("Sort", "Label")
    ]
    assert (len(model_server.requests), first.paid.calls, sent_twice(model_server)) == (18, 18, [])
    # Each is charged for the step that it shared, in money and in time.
    assert [(each.calls, each.cost) for each in first.results] == [(6, 0.09), (6, 0.09), (6, None), (6, None)]
    assert all(cell.seconds >= 0.04 for cells in first.cells for cell in cells)
    assert (list_runs(), list_reviews(), list(Path().glob("[ao]*"))) == ([], [], [])
    assert (get_run(first.cells[1][0].run).status, get_run(first.cells[1][0].run).output) == ("completed", "b")

    again = run_eval(TWO_STEPS, **MATRIX)
    assert (len(model_server.requests), again.paid.calls, again.results) == (18, 0, first.results)

    changed = run_eval(TWO_STEPS, "label,input\nd,case d\nc,case c\nx,case a\n", **MATRIX)
    assert (changed.paid.calls, [each.passed for each in changed.results]) == (6, [2] * 4)
    assert run_eval(TWO_STEPS, **MATRIX).paid.calls == 0
    assert run_eval(TWO_STEPS, **MATRIX, fresh=True).paid.calls == 18


def test_a_repair_is_shared_and_charged_and_equal_requests_of_one_run_stay_samples(model_server):
    model_server.script(lambda asked: '{"team": "a"}' if len(asked.messages) > 2 else "no JSON")
    flow = f"""
    steps:
      - parallel: [{{name: one, action: Vote}}, {{name: two, action: Vote}}]
      - {{action: "Sort {{{{input}}}}", output_json: {LABEL}}}
    """
    for paid in (4, 0):
        result = run_eval(flow, "input,label\nx,a\n", field="team", variables={"unread": [1, 2]})
        assert (result.paid.calls, [(each.passed, each.calls) for each in result.results]) == (paid, [(1, 4)] * 2)
    assert "No placeholder reads unread" in result.warnings[0]


def test_an_error_is_apart_from_a_wrong_answer_and_is_tried_again(model_server):
    model_server.script(lambda asked: Refusal(400, "away") if "case c" in asked.prompt else "a")
    flow = "steps: [{set: {previous_output: b}}, {action: 'Sort {{input}}', context: [], on_error: POLICY}]"

    for policy in ("fail", "pause"):
        result = run_eval(flow.replace("POLICY", policy), ROWS + "case d,\ncase e,#N/A\n")
        assert verdicts(result) == [["passed"], ["wrong"], ["error"]]
        assert (result.results[0].total, result.results[0].errors, "away" in result.cells[2][0].reason) == (3, 1, True)
    assert result.warnings[0] == "Left out, with no value under label: rows 4, 5."
    assert verdicts(run_eval(flow.replace("POLICY", "skip")))[2] == ["error"]
    with pytest.raises(UsageError, match="row of the eval"):
        resume(result.cells[2][0].run)

    model_server.script("c")
    again = run_eval(flow.replace("POLICY", "fail"))
    assert (verdicts(again), again.paid.calls) == ([["passed"], ["wrong"], ["passed"]], 1)
    ordinary = rerun(again.cells[0][0].run)
    assert ([run.id for run in list_runs()], ordinary.usage.calls) == ([ordinary.id], 0)


def test_a_difference_is_told_from_noise_on_the_same_rows():
    rows = "".join(json.dumps({"n": n, "label": True}) + "\n" for n in range(8))
    flow = "variables: {most: 0}\nsteps: [{set: {previous_output: '{{ n < most }}'}}]"

    result = run_eval(flow, rows, variables={"most": ["2", "8", "7"]})

    assert [(each.label, each.passed, each.best, each.within_noise) for each in result.results] == [
        ("most=2", 2, False, False),
        ("most=8", 8, True, None),
        ("most=7", 7, False, True),
    ]
    assert [result.disagrees(row) for row in (1, 2)] == [False, True]


def test_the_judge_is_the_same_for_all_and_is_paid_once_for_an_answer(model_server):
    model_server.script(last_word)
    model_server.script(
        lambda asked: json.dumps({"approved": "is a\n" in asked.prompt, "reason": "So."}), to="You check"
    )
    options = {"judge": "It is {{label}}", "models": MATRIX["models"]}

    result = run_eval("model: openai/own\nsteps: [{action: 'Sort {{input}}'}]", **options)

    assert verdicts(result) == [["passed"] * 2, ["wrong"] * 2, ["wrong"] * 2]
    assert [request.body["model"] for request in model_server.sent_to("You check")] == ["own"] * 3
    assert (result.model_labelled, result.judge_paid.calls, result.results[0].calls) == (True, 3, 3)
    assert run_eval("model: openai/own\nsteps: [{action: 'Sort {{input}}'}]", **options).paid.calls == 0


def test_commands_need_leave_and_are_shared_within_a_row_while_their_files_stand():
    flow = """
    steps:
      - {name: prepare, shell: "echo {{input}} >> log; sh ./prepare {{input}}"}
      - {name: use, shell: "sh ./use {{way}}"}
    """
    write("prepare", 'echo "$1" > state')
    write("use", "cut -d' ' -f2 state")
    with pytest.raises(UsageError, match=r"(?s)6 runs.*prepare \(a command\); use.*--yes"):
        run_eval(flow, variables={"way": [1, 2]})
    assert lines() == []

    assert verdicts(run_eval(flow, variables={"way": [1, 2]}, yes=True)) == [["passed"] * 2] * 3
    assert lines() == ["case a", "case b", "case c"]
    # The folder now holds the last row's state, so to reuse `prepare` would give the others a wrong answer.
    assert verdicts(run_eval(flow, variables={"way": 3}, yes=True)) == [["passed"]] * 3


def test_a_row_ends_at_its_step_and_a_tools_confirmation_is_never_passed(model_server):
    model_server.script(lambda asked: call("write_file", path="x", content="x") if "case c" in asked.prompt else "a")
    flow = """
    steps:
      - parallel:
          - {shell: touch acted}
          - {name: sort, agent: {tools: [write_file]}, action: "{{input}}", condition: "{{input}} != 'case b'"}
      - shell: touch acted
    """

    result = run_eval(flow, step="sort")

    assert verdicts(result) == [["passed"], ["wrong"], ["error"]]
    assert (result.cells[1][0].reason, list_reviews()) == ("the step sort did not run", [])
    assert not Path("x").exists() and not Path("acted").exists()


SORT = f"steps: [{{name: sort, action: '{{{{input}}}}', output_json: {LABEL}}}]"


@pytest.mark.parametrize(
    ("flow", "options", "message"),
    [
        (SORT, {"expect": "lable"}, "no column 'lable'. Did you mean 'label'"),
        (SORT, {"step": "srot"}, "no step 'srot'. Did you mean 'sort'"),
        (SORT, {"field": "teem"}, "no field 'teem'. Did you mean 'team'"),
        (SORT, {}, "Give --field one of: team"),
        (SORT, {"judge": "Fine", "expect": "label"}, "either --expect"),
        (SORT, {"judge": "It is {{lable}}"}, "row 1.*lable"),
        (SORT, {"variables": {"input": "x"}}, "also given with --var"),
        (SORT, {"variables": dict.fromkeys("abc", tuple(range(100)))}, "limit of 100,000 runs"),
        ("steps: [{action: '{{input}} {{label}}'}]", {}, "expected column"),
        ("steps: [{action: '{{subject}}'}]", {}, "no such column. It has: input, label"),
        ("steps: [{action: '{{input}}', review: true}, {name: b, action: b}]", {"step": "b"}, "never passes a pause"),
        ("steps: [{loop: {over: '{{input}}'}, steps: [{name: b, action: b}]}]", {"step": "b"}, "once for each item"),
        ("steps: [{agent: {tools: [{name: run_command, allow: [ls]}]}}]", {}, "the tool run_command"),
        ("steps: [{agent: {tools: [{name: write_file, confirm: false}]}}]", {}, "the tool write_file"),
        ("steps: [{action: '{{input}}', review: {when: '{{input}} == x'}}, {shell: ls}]", {}, "a command"),
    ],
)
def test_what_could_only_score_zero_or_act_unasked_is_refused_with_nothing_stored(flow, options, message, model_server):
    with pytest.raises(UsageError, match=message):
        run_eval(flow, **options)

    with Client() as client:
        assert (client.evals.summaries(), model_server.requests) == ([], [])


async def test_a_python_flow_never_sees_the_expected_column():
    seen = []

    def sort(context):
        seen.append(set(context.variables))
        return context.input[-1]

    result = await aevaluate(AgentFlow(steps=[sort]), write("rows.csv", "Input,Label,n\ncase a,a,1\n"), expect="label")

    assert (result["results"][0]["passed"], "n" in seen[0], seen[0] & {"Label", "label"}) == (1, True, set())


def test_a_row_is_a_loops_item_only_where_the_flow_has_no_other_use_for_it():
    body = "steps: [{function: 'steps.py:echo', output_variable: said}, {set: {previous_output: '{{item.input[-1]}}'}}]"
    write("steps.py", "def echo(context): return 'x'\ndef split(context): return [{'input': context.input + '!'}]")

    fed = run_eval(f"steps: [{{loop: {{from_csv: '{{{{input}}}}'}}, {body}}}]")
    own = run_eval(f"steps: [{{function: 'steps.py:split'}}, {{loop: {{over: previous_output}}, {body}}}]")

    assert [[cell.output for [cell] in result.cells] for result in (fed, own)] == [["a", "b", "c"], ["!"] * 3]


def test_it_warns_where_a_rows_values_do_not_reach_the_prompt(model_server):
    model_server.script(last_word)

    unfilled, unread = run_eval("steps: [{action: '{{prompt}}'}]", variables={"prompt": ["Sort {{input}}"]}).warnings

    assert unfilled.startswith("A value of prompt holds {{input}}, which is sent as written")
    assert unread.startswith("The flow reads no column of rows.csv (input)")
    assert run_eval("steps: [{action: '{{prompt}} {{input}}'}]", variables={"prompt": ["As {{x}}"]}).warnings == []
    assert run_eval("agents: {sorter: {instructions: Sort.}}").warnings == []
