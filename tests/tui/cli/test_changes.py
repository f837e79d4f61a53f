from pathlib import Path

from flowdeck.engine import list_reviews, resume
from tests.support.model_server import call


def test_a_change_is_reviewed_edited_listed_and_undone(flowdeck, model_server, monkeypatch):
    monkeypatch.setattr("flowdeck.engine.api.runs.Runs.wake", lambda *_: None)
    Path("flow.yaml").write_text("agents: {coder: {tools: [edit_file]}}\nsteps: [agent: coder]")
    (file := Path("a.txt")).write_bytes(b"one\r\ntwo\r\n")
    model_server.script(call("edit_file", path="a.txt", old_text="two", new_text="\x1b[2J"), "done")
    run = flowdeck("run", "flow.yaml", "go", "--json").json["id"]
    [review] = list_reviews()

    assert "│ -two␍\n  │ +␛[2J␍\n" in flowdeck("reviews").out
    assert flowdeck("reviews", "--json").json[0]["diff"].endswith("-two\r\n+\x1b[2J\r\n")
    Path("mine.txt").write_text("one\n2\n")
    assert flowdeck("approve", review.id, "--edit-from", "mine.txt").code == 0
    resume(run)
    listed = flowdeck("changes", run)
    assert "+2" in listed.out and "a.txt: modified by coder, +1 -1" in listed.err and "not what commands" in listed.err
    assert flowdeck("changes", run, "--json").json["files"][0]["state"] == "applied"

    file.write_bytes(b"changed")
    refused = flowdeck("undo", run)
    assert (refused.code, file.read_bytes()) == (1, b"changed") and "a.txt: it has been changed" in refused.err
    file.write_bytes(b"one\r\n2\r\n")
    undone = flowdeck("undo", run)
    assert (undone.code, file.read_bytes()) == (0, b"one\r\ntwo\r\n") and "not what commands" in undone.err
