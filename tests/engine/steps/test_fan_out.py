import asyncio
from pathlib import Path

import pytest

from flowdeck.engine import AgentFlow, Step, StepResult, load_flow, loop, parallel, rerun, resume
from tests.support.scripted import view_of
from tests.support.yaml_flows import approved, lines, run_yaml, write


def test_branches_join_and_merge_in_file_order_whichever_ends_first():
    second_ended = asyncio.Event()

    async def first(context):
        await second_ended.wait()
        return StepResult(f"first saw {context.variables['shared']}", {"shared": "first"})

    async def second(context):
        second_ended.set()
        return StepResult("second", {"shared": "second"})

    result = AgentFlow(steps=[parallel([first, second])], variables={"shared": "start"}).run()

    assert result.output == "first saw start\n---\nsecond"
    assert result.variables["parallel_outputs"] == ["first saw start", "second"]
    assert result.variables["shared"] == "second"


@pytest.mark.parametrize(
    ("options", "most"), [({}, 1), ({"parallel": True}, 3), ({"parallel": True, "max_workers": 5}, 5)]
)
def test_max_workers_bounds_the_items_at_work(options, most):
    at_work = []

    async def work(context):
        at_work.append(1)
        count = len(at_work)
        await asyncio.sleep(0.002)
        at_work.pop()
        return count

    result = AgentFlow(steps=[loop(work, over=list(range(12)), **options)]).run()

    assert max(result.variables["loop_outputs"]) == most


BRANCHES = """
    steps:
      - name: both
        on_failure: %s
        parallel:
          - {name: bad, shell: "test -e mended && echo mended"}
          - {name: good, shell: "echo good >> log; echo fine"}
"""


def test_partial_ok_leaves_a_null_and_a_warning():
    result = run_yaml(BRANCHES % "partial_ok")

    assert (result.status, result.output) == ("completed", "fine")
    assert result.variables["parallel_outputs"] == [None, "fine"]
    assert "bad_output" not in result.variables
    assert "1 of 2 failed" in result.warnings[0]


def test_a_rerun_tries_again_only_the_branch_that_failed():
    first = run_yaml(BRANCHES % "partial_ok")
    Path("mended").touch()

    assert rerun(first.id).variables["parallel_outputs"] == ["mended", "fine"]
    assert lines() == ["good"]


def test_fail_all_waits_for_every_branch_and_resume_retries_only_the_failed():
    failed = run_yaml(BRANCHES % "fail_all")
    Path("mended").touch()

    assert (failed.status, lines()) == ("failed", ["good"])
    assert (resume(failed.id).output, lines()) == ("mended\n---\nfine", ["good"])


def test_fail_fast_cancels_the_other_branches():
    result = run_yaml("""
        steps:
          - name: both
            on_failure: fail_fast
            parallel: [{name: slow, shell: [sleep, "600"]}, {name: bad, shell: ["false"]}]
        """)

    assert (result.status, result.error) == ("failed", "both/bad: the command exited with 1")
    assert view_of(result).nodes["both/slow"].state == "cancelled"


def test_partial_ok_fails_when_every_branch_does():
    result = run_yaml("steps: [{parallel: [{shell: ['false']}, {shell: ['false']}]}]")

    assert result.status == "failed"
    assert "2 of 2 failed" in result.error


def test_a_loop_keeps_its_outputs_in_item_order_with_their_types():
    async def square(context):
        await asyncio.sleep(0.003 / context.variables["n"])
        return {"square": context.variables["n"] ** 2}

    step = loop(Step(executor=square), over=[1, 2, 3], var_name="n", parallel=True, output_variable="squares")
    result = AgentFlow(steps=[step]).run()

    assert result.variables["squares"] == result.variables["loop_outputs"] == [{"square": n} for n in (1, 4, 9)]
    assert "n" not in result.variables


def test_each_row_of_a_csv_has_its_own_address_and_output(model_server):
    Path("people.csv").write_bytes(b'\xef\xbb\xbfname,note\r\nAda,"a, b\r\nc"\r\nBo,\r\nCy,x\r\n')

    result = run_yaml("""
        agents: {greeter: {instructions: Greet.}}
        steps: [{name: each, loop: {from_csv: people.csv}, agent: greeter, action: "{{item.name}}", context: []}]
        """)

    assert result.variables["loop_outputs"] == ["Ada", "Bo", "Cy"]
    assert result.usage.calls == 3
    assert [item.address for item in view_of(result).nodes["each"].children] == ["each/1", "each/2", "each/3"]


def test_a_resumed_loop_keeps_the_items_that_it_read():
    write("items.txt", "a\nb\n")
    failed = run_yaml("""
        steps:
          - loop: {from_file: items.txt, on_failure: fail_fast}
            steps: [{shell: "test {{item}} = a -o -e mended && echo {{item}}"}]
        """)
    write("items.txt", "other\n")
    Path("mended").touch()

    assert resume(failed.id).variables["loop_outputs"] == ["a", "b"]


def test_a_loop_goes_over_a_field_of_structured_output():
    result = run_yaml("""
        steps:
          - {shell: [echo, '{"items": ["x", "y"]}'], output_json: {type: object}, output_variable: batch}
          - {loop: {over: batch.items}, steps: [{shell: [echo, "{{loop_index}}{{item}}"]}]}
        """)

    assert result.variables["loop_outputs"] == ["0x", "1y"]


@pytest.mark.parametrize(("items", "status"), [([], "completed"), (7, "failed")])
def test_an_empty_list_is_fine_and_a_number_is_not_a_list(items, status):
    assert run_yaml("steps: [{loop: {over: items}, steps: [{shell: ['false']}]}]", items=items).status == status


def test_the_view_gives_the_variables_as_a_branch_saw_them():
    view = view_of(run_yaml("steps: [{name: both, parallel: [{name: a, set: {x: 1}}, {name: b, set: {y: 2}}]}]"))

    assert [set(view.variables(view.nodes[at])) & {"x", "y"} for at in ("both/b", "both")] == [{"y"}, {"x", "y"}]
    assert view.variables()["x"].writer == "both/a"


@pytest.mark.parametrize(
    ("text", "items", "warnings"),
    [
        ('Sure: {"none": [], "topics": ["m", "n"]}', ["m", "n"], 1),
        ('Sure: {"topics": ["m", "n"]}', ["m", "n"], 0),
        ("['m', 'n']", ["m", "n"], 0),
        ("m, n", ["m, n"], 1),
    ],
)
def test_text_gives_the_list_that_is_in_it(text, items, warnings):
    result = run_yaml("steps: [{loop: {over: said}, steps: [{shell: [echo, '{{item}}']}]}]", said=text)

    assert (result.variables["loop_outputs"], len(result.warnings)) == (items, warnings)


def test_an_item_never_gets_the_output_that_a_step_gave_for_the_item_before():
    result = run_yaml("""
        variables: {total: 0}
        steps:
          - loop: {over: [1, 2, 3]}
            steps:
              - {name: reply, shell: [echo, "for {{item}}"], condition: "{{item}} != 2"}
              - set: {total: "{{total + item}}", previous_output: "sent {{reply_output}}"}
        """)

    assert (result.variables["loop_outputs"], result.variables["total"]) == (["sent for 1", "sent ", "sent for 3"], 6)


@pytest.mark.parametrize("review", [", review: true", "}, {review: true"])
def test_an_edit_of_a_loops_output_reaches_its_variable(review):
    waiting = run_yaml(f"steps: [{{loop: {{over: [1, 2]}}, shell: [echo, x], output_variable: all{review}}}]")

    assert approved(waiting, edit="mine").variables["all"] == "mine"


def test_a_default_path_is_beside_the_flow_and_a_given_one_in_the_runs_folder():
    write("items.txt", "given")
    write("sub/items.txt", "beside")
    text = "variables: {path: items.txt}\nsteps: [{loop: {from_file: '{{path}}'}, shell: [echo, '{{item}}']}]"
    flow = load_flow(write("sub/flow.yaml", text))

    assert (flow.run().output, flow.run(variables={"path": "items.txt"}).output) == ("beside", "given")


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize(
    "body",
    [
        "{condition: '{{item}} != 2', shell: [echo, '{{item}}'], output_variable: note}",
        "{name: pick, if: {condition: '{{item}} != 2', then: [{shell: [echo, '{{item}}'], output_variable: note}]}}",
        "{shell: 'test {{item}} != 2 && echo {{item}}', on_error: skip, output_variable: note}",
    ],
)
def test_an_item_that_passes_a_step_over_never_gets_another_items_output(body, parallel):
    each = f"loop: {{over: [1, 2, 3], parallel: {parallel}}}"

    alone = run_yaml(f"steps: [{{shell: [echo, before]}}, {{{each}, steps: [{body}]}}]")
    followed = run_yaml(f"steps: [{{{each}, steps: [{body}, {{shell: [echo, '<{{{{note}}}}>']}}]}}]")

    assert alone.variables["loop_outputs"] == ["1", None, "3"]
    assert followed.variables["loop_outputs"] == ["<1>", "<>", "<3>"]


def test_items_build_up_a_variable_and_the_last_output_that_was_given_outlasts_the_loop():
    result = run_yaml("""
        variables: {best: "0"}
        steps:
          - loop: {over: [5, 7, 2]}
            steps:
              - {shell: [echo, "{{ story | default('') }}{{item}}"], output_variable: story}
              - {condition: "{{item}} > {{best}}", shell: [echo, "{{item}}"], output_variable: best}
              - {name: five, condition: "{{item}} == 5", shell: [echo, found], output_variable: match}
              - shell: [echo, "{{best}}"]
        """)

    wanted = {"story": "572", "match": "found", "five_output": "found", "loop_outputs": ["5", "7", "7"]}
    assert {name: result.variables[name] for name in wanted} == wanted


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize(("policy", "status"), [("partial_ok", "completed"), ("fail_all", "failed")])
def test_a_stop_does_not_hide_an_item_that_failed_before_it(at_once, policy, status):
    def work(context):
        return StepResult(1 / context.variables["item"], stop=True)

    result = AgentFlow(steps=[loop(work, over=[0, 1], parallel=at_once, on_failure=policy)]).run()

    assert result.status == status
    assert "1 of 2 failed" in (result.error or result.warnings[0])
