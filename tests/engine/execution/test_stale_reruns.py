from functools import partial
from pathlib import Path

import pytest

from flowdeck.engine import AgentFlow, Step, UsageError, approve, load_flow, rerun, resume
from flowdeck.engine.language.named_files import files_named_by
from flowdeck.engine.runner.launch import Launch, create_run
from tests.support.model_server import Answer, ModelServer, call
from tests.support.runs import store as store
from tests.support.yaml_flows import approved, lines, rejected, run_yaml, write

CODER = """
    agents: {coder: {instructions: Code., tools: [write_file, read_file]}}
    steps:
      - {agent: coder, action: Fix it}
      - {name: test, shell: "echo ran >> log; grep -c fixed app.tx?  || true", idempotent: %s}
"""


def edit(name, old, new):
    assert old in Path(name).read_text()
    write(name, Path(name).read_text().replace(old, new))


def all_approved(result, **answer):
    while result.status == "waiting":
        for review in result.reviews:
            approve(review.id, **answer)
        result = resume(result.id)
    return result


def writes(*contents):
    calls = [("write_file", {"path": "app.txt", "content": content}) for content in contents]
    return lambda asked: "Done" if asked.tool_results else Answer("", calls)


def test_a_command_runs_again_on_the_file_that_an_edited_prompt_wrote(model_server):
    first = run_yaml("steps: [{action: One, output_file: draft.md}, {shell: cat draft.md}]")
    edit("flow.yaml", "One", "Two")

    again = rerun(first.id)

    assert (again.output, again.warnings, again.reused) == ("Two", [], [])


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("sh 'my script.sh' --config=a.txt", {"my script.sh", "a.txt"}),
        ("cat<a.txt|sort>>sub/b.txt", {"a.txt"}),
        ("bash -lc 'cd sub && cat b.txt'", {"sub/b.txt"}),
        ('echo "$(cat a.txt)" `cat sub/*.txt`', {"a.txt", "sub/b.txt"}),
        ("pytest sub main.py::test_it", {"sub/b.txt", "main.py", "helper.py"}),
        ("python -m main", {"main.py", "helper.py"}),
        ("curl -d @a.txt", {"a.txt"}),
        (f"ls . .. / 'see a.txt' it's {'x' * 300}", set()),
    ],
)
def test_the_files_that_a_command_names(command, named):
    for name in ("my script.sh", "a.txt", "sub/b.txt", "helper.py"):
        write(name, "")
    write("main.py", "import helper")

    found = files_named_by(command, Path.cwd()).names

    assert {str(path.relative_to(Path.cwd())) for path in found if len(path.name) < 99 and path.is_file()} == named


@pytest.mark.parametrize(
    ("step", "changed"),
    [
        ("{shell: sh script.sh}", "script.sh"),
        ("{shell: echo $STAGE}", ".env"),
        ("{function: 'work.py:staged'}", ".env"),
        ("{function: 'work.py:helped'}", "lib/words.py"),
        ("{function: 'named.py:helped'}", "named.py"),
        ("{function: 'work.py:reads'}", "data.txt"),
    ],
)
def test_an_edit_of_what_a_step_depends_on_has_it_run_again(step, changed):
    write("script.sh", "echo old")
    write(".env", "STAGE=old")
    write("data.txt", "old")
    write("lib/__init__.py", "from .words import WORD")
    write("lib/words.py", "WORD = 'old'")
    write("named.py", "import lib\nfrom work import helped\nlib.WORD = 'old'")
    functions = {"staged": "os.environ['STAGE']", "helped": "lib.WORD", "reads": "open('data.txt').read()"}
    write("work.py", "import os, lib\n" + "".join(f"def {name}(_): return {it}\n" for name, it in functions.items()))
    first = run_yaml(f"steps: [{step}]")
    edit(changed, "old", "new")

    assert (first.output, rerun(first.id).output) == ("old", "new")


def test_a_rotated_key_changes_nothing_and_the_summary_lists_the_command():
    write(".env", "SHOP_API_KEY=first-first-first")
    first = run_yaml("steps: [{name: pay, shell: echo paid >> log}]")
    write(".env", "SHOP_API_KEY=second-second-second")

    reused = rerun(first.id).to_dict()["reused"]

    assert (reused, lines()) == ([{"address": "pay", "kind": "shell", "what": "echo paid >> log"}], ["paid"])


@pytest.mark.parametrize("bind", [lambda word: lambda _: word, lambda word: partial(lambda word, _: word, word)])
def test_a_function_runs_again_for_another_captured_value(bind):
    def flow(word):
        return AgentFlow(steps=[Step(name="say", executor=bind(word))])

    assert rerun(flow("old").run().id, flow=flow("new")).output == "new"


def test_a_model_is_asked_again_at_another_address(model_server, monkeypatch):
    first = run_yaml("steps: [{action: Hello}]")
    with ModelServer() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)

        assert (rerun(first.id).usage.calls, len(other.requests)) == (1, 1)


def test_several_writes_to_one_file_count_as_done_while_the_last_is_on_disk(model_server):
    model_server.script(writes("first", "second", "fixed"))
    first = all_approved(run_yaml(CODER % "false"))
    written_at = Path("app.txt").stat().st_mtime_ns

    again = rerun(rerun(first.id).id)

    assert (again.status, again.warnings, lines(), len(again.reused)) == ("completed", [], ["ran"], 4)
    assert Path("app.txt").stat().st_mtime_ns == written_at


def test_a_read_between_two_reused_writes_sees_what_it_saw(model_server):
    written = [call("write_file", path="app.txt", content=text) for text in ("first", "fixed")]
    model_server.script(written[0], call("read_file", path="app.txt"), written[1], "Done")
    first = all_approved(run_yaml(CODER % "false"))

    again = rerun(first.id)

    assert (again.status, again.usage.calls, lines("app.txt"), lines()) == ("completed", 0, ["fixed"], ["ran"])


@pytest.mark.parametrize(
    ("idempotent", "choice", "runs"), [("true", "", 2), ("false", "retry", 2), ("false", "keep", 1)]
)
def test_writes_that_were_undone_are_made_again_and_the_tests_are_not_reused_unseen(
    model_server, idempotent, choice, runs
):
    model_server.script(writes("fixed"))
    write("app.txt", "broken")
    first = approved(run_yaml(CODER % idempotent))
    write("app.txt", "broken")

    waiting = rerun(first.id)
    assert ([review.kind for review in waiting.reviews], lines("app.txt")) == (["confirm"], ["broken"])
    again = approved(waiting)
    if choice:
        assert "this rerun has changed app.txt" in again.reviews[0].message
        again = approved(again, values={"choice": choice})

    assert (again.output, lines("app.txt"), len(lines())) == ("1", ["fixed"], runs)


def test_a_write_that_the_rerun_no_longer_makes_is_undone(model_server):
    first = run_yaml("steps: [{action: One, output_file: a.md}, {action: Two, output_file: a.md}]")
    write("flow.yaml", "steps: [{action: One, output_file: a.md}]")

    assert (rerun(first.id).status, lines("a.md")) == ("completed", ["One"])


def test_a_file_that_an_edited_script_changed_puts_a_later_command_in_doubt():
    write("make.sh", "echo old > made")
    write("send.sh", "cat made")
    first = run_yaml("steps: [{shell: sh make.sh}, {shell: sh send.sh}]")
    edit("make.sh", "old", "new")

    assert approved(rerun(first.id), values={"choice": "retry"}).output == "new"


def test_a_command_whose_file_is_gone_is_a_question():
    first = run_yaml("steps: [{shell: echo paid > receipt}]")
    assert rerun(first.id).status == "completed"
    Path("receipt").unlink()

    assert "receipt no longer holds" in rerun(first.id).reviews[0].message


def test_a_command_on_a_file_that_a_later_command_changed_is_flagged():
    first = run_yaml("steps: [{shell: echo a > f}, {shell: cat f}, {shell: echo b > f}]")
    assert (rerun(first.id).warnings, len(rerun(first.id).reused)) == ([], 3)
    edit("flow.yaml", "cat f", "sort f")

    assert "holds what a later step of the earlier run left" in rerun(first.id).warnings[0]


@pytest.mark.parametrize("parallel", ["true", "false"])
@pytest.mark.parametrize(
    "steps",
    [
        "{shell: 'echo {{item}}', review: true}",
        "{shell: 'echo {{item}} >> log', confirm: true}",
        "{shell: 'true'}, {approve: Go?}, {shell: 'echo {{item}} >> log'}",
    ],
)
@pytest.mark.parametrize("inserted", ["new", "b"])
def test_a_row_inserted_above_three_approved_ones_is_one_review(steps, parallel, inserted):
    write("items.txt", "a\nb\nc\n")
    first = all_approved(
        run_yaml(f"steps: [{{loop: {{from_file: items.txt, parallel: {parallel}}}, steps: [{steps}]}}]")
    )
    write("items.txt", f"{inserted}\na\nb\nc\n")

    again = approved(rerun(first.id))

    assert (again.status, rerun(again.id).status) == ("completed", "completed")


def test_a_form_stays_with_its_item_when_the_items_move():
    write("items.txt", "a\nb\n")
    steps = "[{ask: {fields: {price: integer}}}, {shell: 'echo {{item}} {{price}}'}]"
    first = run_yaml(f"steps: [{{loop: {{from_file: items.txt, parallel: true}}, steps: {steps}}}]")
    for price, review in enumerate(sorted(first.reviews, key=lambda review: review.address)):
        approve(review.id, values={"price": price})
    resume(first.id)
    write("items.txt", "b\na\n")

    assert rerun(first.id).output == "b 1\na 0"


def test_a_carried_approve_step_asks_again_before_another_file_is_written(model_server):
    first = approved(run_yaml("steps: [{approve: Go?}, {action: One, output_file: a.md}]"))
    assert rerun(first.id).status == "completed"
    edit("flow.yaml", "One", "Two")

    assert (rejected(rerun(first.id)).status, lines("a.md")) == ("cancelled", ["One"])


def test_a_command_moves_although_its_old_place_holds_one_that_begins_alike():
    start = f": {'x' * 90}; echo"
    first = run_yaml(f"steps: [{{name: a, shell: '{start} one >> log'}}]")
    write("flow.yaml", f"steps: [{{name: b, shell: '{start} one >> log'}}, {{name: a, shell: '{start} two >> log'}}]")

    assert (rerun(first.id).status, lines()) == ("completed", ["one", "two"])


def test_a_rerun_of_a_run_that_is_going_is_refused(store):
    run_id = create_run(store, load_flow(write("flow.yaml", "steps: [{shell: 'true'}]")), Launch())
    lease = store.lease(run_id)

    with pytest.raises(UsageError, match=f"still going.*flowdeck cancel {run_id}"):
        rerun(run_id)
    lease.release()


def test_a_rerun_of_a_waiting_run_says_that_its_reviews_are_still_open():
    first = run_yaml("steps: [{approve: Go?}]")

    [warning] = rerun(first.id).warnings

    assert "still open" in warning and f"flowdeck cancel {first.id}" in warning
