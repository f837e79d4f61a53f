"""Notices and traces from workers."""

from flowdeck.engine.api.client import Client
from tests.support.servers import wait_until

FLOW = """
    name: Notes
    notify: {to: "${HOOK}", on: [waiting, completed]}
    steps:
      - loop: {over: [a, b, c], parallel: true}
        steps: [{name: draft, shell: [echo, "{{item}}"], review: true}]
"""


def test_the_next_worker_sends_what_a_killed_one_had_under_way(idle_cluster, receiver):
    cluster, settings = idle_cluster, {"HOOK": f"json://{receiver.place}/hook?rto=100"}
    receiver.answers.clear()
    [first] = cluster.workers.start(**settings)
    view = cluster.submit(FLOW)
    cluster.until()
    wait_until(lambda: receiver.posts)
    cluster.workers.end(first)
    receiver.posts.clear()
    receiver.answers.set()

    cluster.workers.start(**settings)
    cluster.until(lambda view: len(view.sent.announced) == 3)
    [notice] = receiver.notices
    assert all(pause.id in notice["message"] for pause in view.open_pauses)

    cluster.command("approve", "--run", view.id, "--all")
    cluster.until(lambda view: len(view.sent.announced) == 4)
    assert receiver.titles == ["Notes waits for 3 answers", "Notes has completed"]
    history = Client(cluster.store).history
    assert [(run.status, run.warnings) for run in history.stopped(5)] == [("completed", [])]
    assert history.preview_output(view.id) == view.stopped.output is not None


def test_a_loop_that_workers_share_is_one_trace(idle_cluster, receiver):
    idle_cluster.workers.start(OTEL_EXPORTER_OTLP_ENDPOINT=f"http://{receiver.place}")
    idle_cluster.submit("steps: [{loop: {over: [a, b, c], parallel: true}, steps: [{shell: echo}]}]")
    wait_until(lambda: any(not span["parent"] for span in receiver.spans))

    spans = receiver.spans
    assert (len(spans), len({span["id"] for span in spans}), len({span["trace"] for span in spans})) == (8, 8, 1)
    assert {span["parent"] for span in spans} <= {b"", *(span["id"] for span in spans)}
