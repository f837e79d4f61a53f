from flowdeck.engine.api.client import Client


def test_items_on_other_workers_take_the_lists_around_their_loop(cluster):
    view = cluster.submit("""
        approvers: [ana]
        steps:
          - loop: {over: [a, b, c, d], parallel: true}
            confirm: {approvers: [ben]}
            steps: [parallel: [{shell: echo, review: true}, {shell: exit 1, on_error: pause}]]
    """)
    cluster.until()
    client = Client(cluster.store, by="ben")
    client.reviews.approve(client.reviews.find(view.open_pauses[0].id))
    client.runs.wake(view.id)
    cluster.until(lambda view: view.status == "waiting" and len(view.open_pauses) == 8)

    assert {(pause.kind, *pause.approvers) for pause in view.open_pauses} == {("review", "ana"), ("error", "ben")}
    assert "Only ana may answer" in cluster.command("approve", "--run", view.id, "--all", code=2)
