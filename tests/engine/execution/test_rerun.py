from pathlib import Path

import pytest

from flowdeck.engine import UsageError, cancel, load_flow, rerun
from tests.support.model_server import call
from tests.support.scripted import view_of
from tests.support.yaml_flows import approved, lines, rejected, run_yaml, write

CHAIN = """
    model: {model: openai/priced, prices: {input: 1000, output: 2000}}
    agents: {writer: {instructions: Write.}}
    steps:
      - {name: first, agent: writer, action: First}
      - {name: note, shell: "echo ran >> log; echo noted"}
      - {name: second, agent: writer, action: "Second {{first_output}}"}
      - {name: last, agent: writer, action: Last}
"""


def edit(old, new, name="flow.yaml"):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def test_fixing_the_last_prompt_costs_one_call_and_shows_what_was_saved(model_server):
    first = run_yaml(CHAIN)
    edit("action: Last", "action: Final")

    again = rerun(first.id)

    assert (again.usage.calls, again.saved.calls, again.saved.cost, lines()) == (1, 2, 0.04, ["ran"])
    assert again.output.startswith("Final")
    assert [step.reused for step in view_of(again).root.children] == [True, True, True, False]
    assert rerun(again.id).usage.calls == 0


def test_a_change_reaches_only_what_depends_on_it(model_server):
    first = run_yaml(CHAIN)
    edit("action: First", "action: Opening")

    assert (rerun(first.id).usage.calls, lines()) == (3, ["ran"])


def test_from_forces_that_step_and_all_after_it(model_server):
    first = run_yaml(CHAIN)

    assert (rerun(first.id, from_step="note").usage.calls, lines()) == (2, ["ran", "ran"])
    with pytest.raises(UsageError, match="Its steps are: first, note, second, last"):
        rerun(first.id, from_step="frist")


@pytest.mark.parametrize(
    ("start", "ran"),
    [
        ("each/2", "b round round branch last"),
        ("again/2", "round branch last"),
        ("pick/then", "branch last"),
        ("then", "branch last"),
    ],
)
def test_from_an_item_a_round_or_a_branch_forces_it_and_all_after_it(start, ran):
    first = run_yaml("""
        steps:
          - {name: each, loop: {over: [a, b]}, shell: "echo {{item}} >> log"}
          - {name: again, repeat: {max_iterations: 2}, shell: "echo round >> log"}
          - {name: pick, if: {condition: true, then: [{shell: "echo branch >> log"}]}}
          - shell: "echo last >> log"
        """)
    Path("log").write_text("")

    rerun(first.id, from_step=start)

    assert lines() == ran.split()


@pytest.mark.parametrize("start", ["each/3", "each/3/say", "each/0"])
def test_from_an_item_that_the_run_never_had_is_refused(start):
    first = run_yaml("steps: [{name: each, loop: {over: [a, b]}, steps: [{name: say, shell: [echo]}]}]")

    with pytest.raises(UsageError, match=f"no item or round '{start[:6]}'"):
        rerun(first.id, from_step=start)


def test_cache_false_always_runs(model_server):
    first = run_yaml(CHAIN.replace("name: note,", "name: note, cache: false,"))

    assert (rerun(first.id).usage.calls, lines()) == (0, ["ran", "ran"])


def test_a_loops_file_is_read_afresh_and_moved_calls_are_each_used_once(model_server):
    write("items.txt", "a\nb\n")
    first = run_yaml("""
        agents: {writer: {instructions: Write.}}
        steps: [{loop: {from_file: items.txt, parallel: true}, agent: writer, action: "{{item}}"}]
        """)
    write("items.txt", "new\nb\na\na\n")

    again = rerun(first.id)

    assert (again.variables["loop_outputs"], again.usage.calls, again.saved.calls) == (["new", "b", "a", "a"], 2, 2)


def test_a_read_only_tool_reads_afresh(model_server):
    model_server.script(lambda asked: asked.tool_results[0] if asked.tool_results else call("read_file", path="a.txt"))
    write("a.txt", "old")
    first = run_yaml(
        "agents: {reader: {instructions: Read., tools: [read_file]}}\nsteps: [{agent: reader, action: Go}]"
    )
    write("a.txt", "new")

    again = rerun(first.id)

    assert (first.output, again.output, again.usage.calls) == ("old", "new", 1)


def test_a_function_runs_again_if_its_file_or_a_variable_that_it_read_has_changed():
    write("work.py", "def work(context):\n    open('log', 'a').write('ran\\n')\n    return context.variables['used']\n")
    first = run_yaml("variables: {used: a, unused: a}\nsteps: [{function: 'work.py:work'}]")

    assert (rerun(first.id, variables={"unused": "b"}).output, len(lines())) == ("a", 1)
    assert (rerun(first.id, variables={"used": "b"}).output, len(lines())) == ("b", 2)
    edit("['used']", "['used'].upper()", "work.py")
    assert (rerun(first.id).output, len(lines())) == ("A", 3)


def test_an_approval_and_its_edit_carry_over_only_for_identical_content():
    first = approved(run_yaml("steps: [{shell: [echo, draft], review: true}]"), edit="mine")

    assert rerun(first.id).output == "mine"
    edit("draft", "changed")
    assert rerun(first.id).reviews[0].content == "changed"


def test_a_final_rejection_never_carries_over():
    first = rejected(run_yaml("steps: [{shell: [echo, draft], review: true}]"))

    assert (first.status, rerun(first.id).status) == ("cancelled", "waiting")


@pytest.mark.parametrize(
    "steps",
    [
        "{name: pay, shell: 'echo paid >> log', confirm: true}",
        "{approve: Pay?}, {name: pay, shell: 'echo paid >> log'}",
    ],
)
def test_a_confirmation_carries_over_only_with_the_effect_that_it_guarded(steps):
    first = approved(run_yaml(f"steps: [{steps}]"))
    assert (rerun(rerun(first.id).id).status, lines()) == ("completed", ["paid"])

    forced = rerun(first.id, from_step="pay")
    assert (forced.status, lines()) == ("waiting", ["paid"])
    assert (approved(forced).status, lines()) == ("completed", ["paid", "paid"])


def test_a_rehearsal_is_never_reused_by_a_real_run(model_server):
    rehearsal = load_flow(write("flow.yaml", CHAIN)).run(rehearse=True)

    again = rerun(rehearsal.id)

    assert (again.rehearsal, model_server.requests, lines()) == (True, [], [])


def test_a_row_that_is_added_does_not_repeat_the_commands_of_the_rows_below_it():
    write("items.txt", "a\nb\n")
    first = run_yaml("steps: [{loop: {from_file: items.txt}, steps: [{shell: 'echo {{item}} >> log'}]}]")
    write("items.txt", "new\na\nb\nb\n")

    assert (rerun(first.id).status, lines()) == ("completed", ["a", "b", "new", "b"])


def test_a_rerun_that_stopped_short_does_not_forget_what_the_run_before_it_paid_for(model_server):
    first = run_yaml(CHAIN)
    edit("- {name: note,", "- approve: Go?\n  - {name: note,")
    short = cancel(rerun(first.id).id)
    edit("- approve: Go?\n  - {name: note,", "- {name: note,")

    again = rerun(short.id)

    assert (again.output, again.usage.calls, again.saved.calls, lines()) == (first.output, 0, 3, ["ran"])


def test_a_function_that_listed_the_variables_runs_again_for_a_new_one():
    write("work.py", "def names(context):\n    return [name for name in context.variables if name == 'extra']\n")
    first = run_yaml("steps: [{function: 'work.py:names'}]")

    assert (first.output, rerun(first.id, variables={"extra": 1}).output) == ([], ["extra"])


def test_a_tool_that_is_described_anew_costs_a_rerun_its_calls_and_a_resume_nothing(model_server):
    write("tools.py", 'def note(text: str) -> str:\n    """Old words."""\n    return text\n')
    first = run_yaml(
        "agents: {writer: {instructions: W., tools: [note]}}\nsteps: [{agent: writer}, {approve: Go?}]", "x"
    )
    edit("Old words", "Some other words", "tools.py")

    assert (approved(first).status, len(model_server.requests)) == ("completed", 1)
    assert rerun(first.id).usage.calls == 1


def test_a_new_step_does_not_take_the_result_of_a_later_step_with_the_same_command():
    steps = "{name: work, shell: 'echo work >> log', cache: false}, {name: after, shell: 'wc -l < log'}"
    first = run_yaml(f"steps: [{steps}]")
    write("log", "a\nb\nc\n")
    write("flow.yaml", f"steps: [{{name: before, shell: 'wc -l < log'}}, {steps}]")

    again = rerun(first.id)

    assert [int(again.variables[name]) for name in ("before_output", "after_output")] == [3, 4]


def test_a_from_that_was_never_reached_still_holds_for_the_next_rerun(model_server):
    first = run_yaml(CHAIN)
    edit("- {name: note,", "- approve: Go?\n  - {name: note,")
    short = cancel(rerun(first.id, from_step="last").id)
    edit("- approve: Go?\n  - {name: note,", "- {name: note,")

    again = rerun(short.id)

    assert ([step.reused for step in view_of(again).root.children], lines()) == ([True, True, True, False], ["ran"])


def test_from_a_step_in_a_branch_that_is_not_taken_forces_all_after_it():
    first = run_yaml("""
        steps:
          - shell: "echo first >> log"
          - if: {condition: false, then: [{name: untaken, shell: "echo untaken >> log"}]}
          - shell: "echo last >> log"
        """)

    rerun(first.id, from_step="untaken")

    assert lines() == ["first", "last", "last"]
