"""Confirmations as diffs, the guards against overwriting, and `changes` and `undo`, in real runs."""

import os
from pathlib import Path

import pytest

from flowdeck.engine import UndoError, UsageError, approve, changes, load_flow, reject, rerun, resume, say, undo
from flowdeck.engine.store.base import home
from tests.support.model_server import Answer, call, delegate

ASKING = "[read_file, write_file, edit_file, {name: run_command, confirm: false}]"
UNASKED = "[read_file, {name: write_file, confirm: false}, {name: edit_file, confirm: false}]"
A = Path("a.txt")


def edit(old, new, path="a.txt"):
    return "edit_file", {"path": path, "old_text": old, "new_text": new}


def write(path, content):
    return "write_file", {"path": path, "content": content}


def turn(*calls):
    return Answer(calls=list(calls))


def after(action, reply):
    """A reply before which a person does something."""
    return lambda _: (action(), reply)[1]


@pytest.fixture
def run(model_server):
    A.write_text("one\ntwo\nthree\n")

    def start(tools, *turns):
        Path("flow.yaml").write_text(f"agents: {{coder: {{tools: {tools}}}}}\nsteps: [agent: coder]")
        model_server.script(*turns, "done")
        return load_flow("flow.yaml").run("go")

    return start


@pytest.fixture
def told(model_server):
    return lambda: model_server.requests[-1].tool_results


def test_a_small_change_to_a_long_file_is_a_small_diff(run):
    A.write_text(text := "".join(f"line {number}\n" for number in range(1062)))
    [review] = run(ASKING, turn(write("a.txt", text.replace("line 500\n", "new\n")))).reviews
    assert review.to_dict()["diff"].splitlines()[1:] == [
        *["--- a/a.txt", "+++ b/a.txt", "@@ -498,7 +498,7 @@", " line 497", " line 498", " line 499"],
        *["-line 500", "+new", " line 501", " line 502", " line 503"],
    ]


def test_an_edit_keeps_each_line_end_the_mark_and_the_mode(run):
    A.write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\nthree\nfour")
    A.chmod(0o751)
    run(UNASKED, turn(edit("one\ntwo", "1\n1.5\n2")))
    assert (A.read_bytes(), A.stat().st_mode & 0o777) == (b"\xef\xbb\xbf1\r\n1.5\r\n2\r\nthree\nfour", 0o751)


@pytest.mark.parametrize(
    ("attempt", "hint"),
    [
        (edit("t", "x"), "matches 2 times (at lines 2, 3)"),
        (edit("  two\nthree", "x"), "only in whitespace from the text at line 2"),
        (edit("thre3", "x"), "nearest text is at line 3:\nthree"),
        (edit("", "x"), "old_text is empty"),
        (edit("one", "x", "b.txt"), "no such file"),
        (write("../b.txt", "x"), "outside the working folder"),
    ],
)
def test_a_call_that_cannot_work_asks_nobody_and_says_how_to_mend_it(run, told, attempt, hint):
    assert run(ASKING, turn(attempt)).status == "completed"
    assert hint in told()[0]


def test_the_person_edits_the_result_or_refuses(run, told):
    A.write_bytes(b"one\r\ntwo\r\n")
    waiting = run(ASKING, turn(edit("one", "1"), write("b.txt", "x")))
    first, second = waiting.reviews
    with pytest.raises(UsageError, match="not both"):
        approve(first.id, edit="x", values={"path": "c.txt"})
    approve(first.id, edit="uno\ntwo\n")
    reject(second.id, note="not needed")
    resume(waiting.id)
    assert (A.read_bytes(), Path("b.txt").exists()) == (b"uno\r\ntwo\r\n", False)
    assert "-1\r\n+uno" in told()[0] and "not needed" in told()[1]


@pytest.mark.parametrize("earlier", [edit("one", "1", "./a.txt"), ("run_command", {"command": "echo 1 two > a.txt"})])
def test_a_diff_waits_for_the_call_that_it_depends_on(run, earlier):
    waiting = run(ASKING, turn(earlier, edit("two", "2")))
    if earlier[0] == "edit_file":
        [first] = waiting.reviews
        waiting = resume(approve(first.id))
    [second] = waiting.reviews
    assert "one" not in second.diff and "two" in second.diff


@pytest.mark.parametrize("path", ["a.txt", "new.txt"])
def test_a_file_that_changed_since_its_diff_is_left_alone(run, told, path):
    waiting = run(ASKING, turn(write(path, "model")))
    Path(path).write_text("person")
    assert resume(waiting.id).reviews == waiting.reviews
    resume(approve(waiting.reviews[0].id))
    assert Path(path).read_text() == "person"
    assert "changed since the diff was shown" in told()[0]
    assert changes(waiting.id).files == []


def test_a_file_that_changed_since_it_was_read_must_be_read_again(run, told):
    read, again = ("read_file", {"path": "a.txt"}), edit("one", "1")
    meddle = after(lambda: A.write_text("one\nmine\n"), turn(write("a.txt", "model"), read, again))
    run(UNASKED, turn(read), meddle, turn(again))
    assert ["changed since you read it" in result for result in told()] == [False, True, False, True, False]
    assert A.read_text() == "1\nmine\n"


def test_a_follow_up_remembers_what_was_read_and_a_chain_is_undone_as_one(run, told, model_server):
    first = run(UNASKED, call("read_file", path="a.txt"), turn(edit("one", "1")))
    A.write_text("mine")
    model_server.script(turn(write("a.txt", "model"), write("b.txt", "b")), "done")
    second = say(first.id, "go on")
    assert "changed since you read it" in told()[-2]
    A.write_text("1\ntwo\nthree\n")
    assert [file.path for file in changes(second.id).files] == ["b.txt"]
    assert undo(second.id, chain=True) == ["a.txt", "b.txt"]


def test_two_members_never_lose_each_others_work(model_server):
    A.write_text("start\n")
    Path("flow.yaml").write_text(f"""
        agents:
          ann: {{instructions: Be ann, tools: {ASKING}}}
          bob: {{instructions: Be bob, tools: {ASKING}}}
        teams: {{desk: {{members: [ann, bob]}}}}
    """)
    model_server.script(delegate(ann="Add", bob="Add"), "done", to="You lead")
    read = call("read_file", path="a.txt")
    for name in ("ann", "bob"):
        add = turn(edit("start\n", f"start\n{name}\n"))

        def reply(request, add=add):
            last = (request.tool_results or ["Error"])[-1]
            return "done" if last.startswith("Edited") else read if last.startswith("Error") else add

        model_server.script(reply, to=f"Be {name}")
    result = load_flow("flow.yaml").run("go")
    assert len(result.reviews) == 2
    while result.reviews:
        for review in result.reviews:
            approve(review.id)
        result = resume(result.id)
    [file] = changes(result.id).files
    assert (sorted(A.read_text().split()), sorted(file.by), file.added) == (["ann", "bob", "start"], ["ann", "bob"], 2)


def test_undo_removes_new_files_and_folders_and_is_all_or_nothing(run):
    Path("old.bin").write_bytes(b"\xff\0")
    result = run(UNASKED, turn(edit("one", "1"), write("x/y/new.txt", "new"), write("old.bin", "text")))
    Path("x/y/new.txt").write_text("mine")
    with pytest.raises(UndoError) as refused:
        undo(result.id)
    assert (refused.value.paths, A.read_text()[0]) == (["x/y/new.txt"], "1")
    assert [file.state for file in changes(result.id).files] == ["applied", "applied", "changed"]
    assert undo(result.id, force=True) == ["a.txt", "old.bin", "x/y/new.txt"]
    assert (A.read_text()[:3], Path("old.bin").read_bytes(), Path("x").exists()) == ("one", b"\xff\0", False)
    assert undo(result.id) == []


def test_a_change_between_two_writes_is_neither_shown_nor_undone(run):
    result = run(UNASKED, turn(edit("one", "1")), after(lambda: A.write_text("1\ntwo\nmine\n"), turn(edit("two", "2"))))
    assert [(file.added, file.removed) for file in changes(result.id).files] == [(1, 1), (1, 1)]
    with pytest.raises(UndoError, match="between two of the run's writes"):
        undo(result.id)


def test_a_rerun_counts_the_writes_that_it_reuses_and_asks_again_after_an_undo(run, model_server):
    result = run(ASKING, turn(edit("one", "1")), turn(edit("two", "2")))
    while result.reviews:
        result = resume(approve(result.reviews[0].id))
    calls, again = len(model_server.requests), rerun(result.id)
    assert (again.status, len(model_server.requests)) == ("completed", calls)
    assert changes(again.id).diff == changes(result.id).diff
    assert undo(again.id) == ["a.txt"] and A.read_text() == "one\ntwo\nthree\n"
    assert "+1" in rerun(again.id).reviews[0].diff


def test_a_rerun_that_differs_halfway_edits_the_file_as_it_was_there(run, model_server):
    result = run(UNASKED, turn(edit("one", "1")), turn(edit("two", "2")))
    flow = Path("flow.yaml")
    flow.write_text(flow.read_text().replace("tools:", "instructions: Other, tools:"))
    model_server.script(turn(edit("one", "1")), turn(edit("two", "II")), "done")
    again = rerun(result.id)
    assert A.read_text() == "1\nII\nthree\n"
    undo(again.id)
    assert A.read_text() == "one\ntwo\nthree\n"


def test_a_key_in_a_file_is_kept_out_of_the_store_and_survives_an_edit_and_an_undo(run):
    os.environ["SHOP_TOKEN"] = key = "tok-8d1f6c0a9b7e4d23"
    A.write_text(before := f"token={key}\none\n")
    [review] = run(ASKING, turn(edit("one", "1"))).reviews
    result = resume(approve(review.id, edit="token=[key hidden: SHOP_TOKEN]\nuno\n"))
    assert A.read_text() == f"token={key}\nuno\n"
    assert not any(key.encode() in file.read_bytes() for file in home().rglob("*") if file.is_file())
    os.environ["SHOP_TOKEN"] = "tok-0000000000000001"
    with pytest.raises(UndoError, match="SHOP_TOKEN"):
        undo(result.id)
    os.environ["SHOP_TOKEN"] = key
    undo(result.id)
    assert A.read_text() == before
