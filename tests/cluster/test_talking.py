"""Messages and follow-ups reach agents on other workers."""

import threading

from flowdeck import engine
from tests.support.model_server import Answer

FLOW = """
    model: {{model: openai/mock, base_url: '{url}'}}
    steps:
      - name: all
        loop: {{over: {items}, parallel: true, max_workers: 2}}
        steps: [{{name: work, action: "item {{{{item}}}}"}}]
"""


def test_messages_reach_items_of_a_spread_loop_once_and_a_follow_up_runs_on_the_workers(cluster, model_server):
    gate = threading.Event()
    held = {"item 0": Answer("too slow", hold=threading.Event()), "item 2": Answer("half way", hold=gate)}
    model_server.script(lambda request: held.get(request.prompt, request.prompt))
    view = cluster.submit(FLOW.format(url=model_server.url, items=list(range(16))))
    cluster.until(lambda view: sum(bool(node.streamed) for node in view.nodes.values()) == 2)

    assert "all/3/work" in cluster.command("say", view.id, "Hello", code=2)
    engine.say(view.id, "Afterwards", to="all/3/work")
    engine.say(view.id, "Not started", to="all/15/work")
    engine.say(view.id, "At once", to="all/1/work", now=True)
    cluster.until(lambda view: view.nodes["all/1/work"].ended)
    gate.set()
    cluster.until()
    held["item 0"].hold.set()

    result = engine.get_run(view.id)
    assert (result.status, result.warnings) == ("completed", [])
    assert [(message.to, message.turn) for message in result.messages] == [
        ("all/3/work", 2),
        ("all/15/work", 1),
        ("all/1/work", 1),
    ]
    said = [request.prompt for request in model_server.requests if not request.prompt.startswith("item")]
    assert sorted(said) == ["Afterwards", "At once", "Not started"]

    follow_up = cluster.command("say", view.id, "And then?", "--to", "all/3/work", "--json")

    assert (follow_up["follows"], follow_up["output"]) == (view.id, "And then?")
    heard = [message["content"] for message in model_server.requests[-1].messages[1:]]
    assert heard == ["item 2", "half way", "Afterwards", "Afterwards", "And then?"]
