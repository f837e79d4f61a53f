from pathlib import Path

from flowdeck.engine import approve

FLOW = "steps: [{parallel: [{name: a, action: A, confirm: true}, {name: b, action: B, confirm: true}]}]"


def test_say_queues_for_a_waiting_run_and_follows_up_on_a_completed_one(flowdeck, model_server):
    Path("flow.yaml").write_text(FLOW)
    waiting = flowdeck("run", "flow.yaml", "--json").json

    several = flowdeck("say", waiting["id"], "Hello")
    assert several.code == 2 and "/a\n" in several.err and "/b" in several.err
    queued = flowdeck("say", waiting["id"][:4], "Hello", "--to", "a", "--json")
    assert (queued.code, queued.json["status"], queued.json["messages"][0]["status"]) == (0, "waiting", "queued")

    for review in waiting["reviews"]:
        approve(review["id"])
    assert "read a message" in flowdeck("resume", waiting["id"]).err
    follow_up = flowdeck("say", waiting["id"], "And now?")

    assert (follow_up.code, follow_up.out.strip()) == (0, "And now?")
    assert [run["follows"] for run in flowdeck("runs", "--json").json] == [waiting["id"], None]
    [_, row] = flowdeck("runs").out.splitlines()
    assert "conversation of 2 runs" in row
