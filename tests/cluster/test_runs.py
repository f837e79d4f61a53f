"""Submitting, answering and cancelling a run that workers host."""

import asyncio
import os
import shutil
import signal
from pathlib import Path

from flowdeck.engine import cancel, get_run
from flowdeck.engine.api.client import Client
from flowdeck.engine.cluster.client import connect
from flowdeck.engine.journal import events as ev
from flowdeck.tui.app import FlowdeckApp
from tests.support.model_server import KEY
from tests.support.servers import free_port, wait_until

TWO_REVIEWS = """
    variables: {item: 3}
    steps:
      - {name: first, function: "steps.py:square", review: true}
      - {name: second, shell: [echo, "got {{first_output}}"], review: true}
"""


async def soon(condition):
    async with asyncio.timeout(90):
        while not condition():
            await asyncio.sleep(0.05)


async def test_reviews_are_answered_from_a_command_and_a_console_after_every_worker_was_restarted(cluster):
    cluster.write(TWO_REVIEWS)
    waiting = cluster.run(code=3)
    cluster.workers.end(by=signal.SIGTERM)
    cluster.command("approve", waiting["reviews"][0]["id"], "--edit", "10")
    assert cluster.command("show", waiting["id"], "--json")["status"] == "running"
    cluster.workers.start(2)
    [second] = cluster.command("resume", waiting["id"], "--json", code=3)["reviews"]
    assert second["content"] == "got 10"

    cluster.workers.end(by=signal.SIGTERM)
    cluster.workers.start(2)
    app = FlowdeckApp(Client(cluster.store), folder=Path.cwd(), run_id=waiting["id"])
    async with app.run_test(size=(120, 36)) as pilot:
        await pilot.pause()
        await pilot.press("r")
        await soon(lambda: type(app.screen).__name__ == "ReviewDialog")
        await pilot.pause()
        await pilot.press("a")
        await soon(
            lambda: cluster.store.runs(waiting["id"])[0][1] and not cluster.store.find_pauses(second["id"])[0][2]
        )
    done = cluster.command("show", waiting["id"], "--json")
    assert (done["status"], done["output"], len(cluster.marks())) == ("completed", "got 10", 1)


def test_temporal_keeps_a_reviews_deadline_while_no_worker_holds_the_run(cluster):
    view = cluster.submit("steps: [{approve: {timeout: 1, on_timeout: approve}}, {shell: [echo, late]}]")
    cluster.until(lambda view: view.status == "completed")
    stops = [event.status for _, event in cluster.store.read(view.id) if isinstance(event, ev.RunStopped)]
    assert (view.stopped.output, stops[0], view.commands[0].action) == ("late", "waiting", "timeout")


def test_functions_see_the_folder_of_their_own_run(cluster):
    flow = """
        variables: {item: 0, hold_from: 0}
        steps: [function: "steps.py:square", function: "steps.py:working_folder"]
    """
    top, ids = Path.cwd(), {}
    # One more than there are workers, so that one must wait for its turn.
    for name in "abc":
        cluster.write((top / "steps.py").read_text(), top / name / "steps.py")
        os.chdir(top / name)
        ids[name] = cluster.submit(flow).id
    wait_until(lambda: len(list(top.glob("*/marks"))) == 2)
    for name in ids:
        (top / name / "go").touch()
    for name, run_id in ids.items():
        assert wait_until(lambda run_id=run_id: get_run(run_id).output) == name


async def test_only_ids_pass_through_temporal(cluster):
    view = cluster.submit("steps: [{loop: {over: [private], parallel: true}, steps: [{shell: [echo, '{{item}}']}]}]")
    assert cluster.until().stopped.output == "private"
    client = await connect(cluster.workers.address)
    name = f"flowdeck-{cluster.store.id[:8]}-{view.id}"
    ids = [name, *(f"{name}-{part}" for (part,) in cluster.store.session.rows(
        "SELECT DISTINCT part FROM flowdeck.events WHERE run = %s AND part <> ''", cluster.store.number(view.id)
    ))]  # fmt: skip
    histories = [await client.get_workflow_handle(workflow_id).fetch_history() for workflow_id in ids]
    sent = b"".join(event.SerializeToString() for history in histories for event in history.events)
    assert len(histories) == 2 and view.id.encode() in sent and b"private" not in sent


async def test_a_queued_run_says_what_it_waits_for_and_is_cancelled_with_no_worker(idle_cluster, monkeypatch):
    monkeypatch.setattr("flowdeck.engine.cluster.following._PATIENCE_SECONDS", 0)
    monkeypatch.setattr("flowdeck.engine.journal.view._START_GRACE_SECONDS", 0)
    view, told = idle_cluster.submit("steps: [{shell: [touch, ran]}]"), []
    following = asyncio.create_task(
        Client(idle_cluster.store).runs.host(view.id, listener=lambda _, new: told.append(new))
    )
    await soon(lambda: told)
    assert "flowdeck worker --temporal" in told[0].text and view.status == "running"
    assert cancel(view.id).status == (await following).status == "cancelled"
    assert not Path("ran").exists()


def test_a_run_carries_its_flow_and_team_files(idle_cluster, model_server):
    idle_cluster.write("agents: {echo: {instructions: From the team file.}}", "project/teams/desk.yaml")
    idle_cluster.write("uses: [teams/desk.yaml]\nsteps: [{agent: echo, action: hello}]", "project/flow.yaml")
    del os.environ["OPENAI_API_KEY"], os.environ["OPENAI_BASE_URL"]
    os.chdir("project")
    view = idle_cluster.submit()
    os.chdir("..")
    shutil.rmtree("project")

    idle_cluster.workers.start()
    assert idle_cluster.until().status == "interrupted"
    assert all(words in view.stopped.error for words in ("The worker on", "OPENAI_API_KEY", f"resume {view.id}"))

    idle_cluster.workers.end(by=signal.SIGTERM)
    idle_cluster.workers.start(OPENAI_API_KEY=KEY, OPENAI_BASE_URL=model_server.url)
    assert idle_cluster.command("resume", view.id, "--json")["output"] == "hello"
    assert "From the team file." in model_server.requests[0].system


def test_a_worker_names_the_folder_and_the_files_that_it_lacks(idle_cluster):
    idle_cluster.write("def shout(context):\n    return context.variables['item'].upper()", "project/words.py")
    idle_cluster.write("one\ntwo", "project/words.txt")
    flow = "steps: [{loop: {from_file: words.txt}, steps: [{function: 'words.py:shout'}], output_file: out.txt}]"
    idle_cluster.write(flow, "project/flow.yaml")
    os.chdir("project")
    view = idle_cluster.submit()
    os.chdir("..")
    copy = Path("project").rename("copy").absolute()

    idle_cluster.workers.start()
    assert "project, is not there" in idle_cluster.until().stopped.error and "--folder" in view.stopped.error

    idle_cluster.workers.end(by=signal.SIGTERM)
    idle_cluster.workers.start(1, "--folder", copy)
    for name in ("words.py", "words.txt"):
        (copy / name).rename("aside")
        assert name in idle_cluster.command("resume", view.id, "--json", code=1)["error"]
        Path("aside").rename(copy / name)
    idle_cluster.command("resume", view.id)
    assert (copy / "out.txt").read_text().split() == ["ONE", "TWO"]


def test_a_batch_that_a_worker_cannot_run_is_run_by_the_one_that_can(idle_cluster, model_server):
    idle_cluster.workers.start(OPENAI_API_KEY=KEY, OPENAI_BASE_URL=model_server.url)
    view = idle_cluster.submit(f"""
        variables: {{item: 0, hold_from: 0}}
        steps:
          - function: steps.py:square
          - {{loop: {{over: {list(range(24))}, parallel: true, max_workers: 6}}, action: "{{{{item}}}}", context: []}}
    """)
    wait_until(lambda: idle_cluster.marks("start"))
    idle_cluster.workers.start()
    Path("go").touch()
    assert idle_cluster.until().stopped.output.split() == [str(number) for number in range(24)]
    [warning] = view.warnings
    assert "OPENAI_API_KEY" in warning and len(model_server.requests) == 24


def test_nothing_is_stored_unless_temporal_and_a_shared_store_are_there(idle_cluster):
    idle_cluster.write("steps: [{shell: [echo]}]")
    for address, words in ((f"127.0.0.1:{free_port()}", "Connection refused"), ("127.0.0.1", "HOST:PORT")):
        assert words in idle_cluster.command("run", "flow.yaml", "--temporal", address, "--json", code=2)["error"]
    assert idle_cluster.store.runs() == []
    del os.environ["FLOWDECK_STORE"]
    assert "FLOWDECK_STORE" in idle_cluster.run(code=2)["error"]
    assert "FLOWDECK_STORE" in idle_cluster.command("worker", "--temporal", idle_cluster.workers.address, code=2)


def test_an_answer_is_kept_when_temporal_cannot_be_told_of_it(cluster):
    view = cluster.submit("steps: [approve: Go on?, shell: [echo, done]]")
    [review] = cluster.until().open_pauses
    wait_until(lambda: not cluster.store.is_leased(view.id))
    os.environ["TEMPORAL_NAMESPACE"] = "not-there"
    assert f"flowdeck resume {view.id}" in cluster.command("approve", review.id)
    assert cluster.until().status == "interrupted"
    del os.environ["TEMPORAL_NAMESPACE"]
    assert cluster.command("resume", view.id, "--json")["output"] == "done"
