"""A parallel loop that is spread over two workers means what it means on one machine."""

from itertools import islice
from pathlib import Path

import pytest

from flowdeck.engine import approve, load_flow, reject, resume
from flowdeck.engine.api.client import Client
from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.result import RunResult
from tests.support.generated import World, answer, generated_flow
from tests.support.model_server import KEY, Answer
from tests.support.servers import wait_until

ROOT = Path(__file__).parents[2]


def loop(body, count=24, width=3, policy="partial_ok", beside="", top=""):
    return f"""
        {top}
        variables: {{hold_from: 1000, greeting: Hello}}
        steps:
          - name: all
            loop: {{over: {list(range(count))}, parallel: true, max_workers: {width}, on_failure: {policy}}}
            steps: {body}
            {beside}
    """


def model(server):
    return f"model: {{model: openai/mock, base_url: '{server.url}'}}"


def unfinished(view):
    return [node.address for node in view.nodes["all"].walk() if node.state == "running"]


SAME_ON_ONE_MACHINE = {
    "partial_ok": loop('[{function: "steps.py:fail_at_five"}]'),
    "fail_all": loop('[{function: "steps.py:fail_at_five"}]', policy="fail_all"),
    "stop": loop('[{function: "steps.py:stop_at_five"}]'),
    "skipped items": loop('[{function: "steps.py:square", condition: "{{item}} > 20"}]'),
    "no items": loop('[{function: "steps.py:square"}]', count=0),
    "variables": loop("[{set: {seen: '{{greeting}} {{loop_index}} {{year}}'}}, {shell: [echo, '{{seen}}']}]", count=7),
    "nested": loop("[{loop: {over: [1, 2], parallel: true}, steps: [{function: 'steps.py:square'}]}]", count=4),
}


@pytest.mark.parametrize("case", SAME_ON_ONE_MACHINE)
def test_the_result_is_the_same_as_on_one_machine(cluster, case):
    cluster.submit(SAME_ON_ONE_MACHINE[case])
    spread, local = RunResult.of(cluster.until()), load_flow("flow.yaml").run()
    for field in ("status", "output", "error", "warnings"):
        assert spread[field] == local[field]
    # A run that failed shows whichever item wrote last.
    assert spread.variables == local.variables or local.status == "failed"


def test_items_in_an_included_flow_get_its_input_and_the_outer_model(cluster, model_server):
    cluster.write(
        """
        agents: {echo: {instructions: Echo.}}
        steps:
          - if:
              condition: "{{input}}"
              then: [{loop: {over: [a, b], parallel: true}, agent: echo, action: "{{input}} {{item}}", context: []}]
        """,
        "inner.yaml",
    )
    view = cluster.submit(f"{model(model_server)}\nsteps: [{{include: {{recipe: inner.yaml, input: given}}}}]")
    assert (cluster.until().stopped.output, list(view.warnings)) == ("given a\ngiven b", [])


def test_max_workers_and_the_budget_hold_across_workers(cluster, model_server):
    model_server.script(lambda request: Answer(request.prompt, delay=0.05))
    body = '[{function: "steps.py:square"}, {action: "say {{item}}", context: []}]'
    cluster.write(loop(body, count=60, width=5, top=f"{model(model_server)}\n        budget: {{calls: 37}}"))
    first = cluster.run(code=4)
    assert first["usage"]["calls"] == len(model_server.requests) == 37
    last = cluster.command("resume", first["id"], "--budget", "calls=60", "--json")
    assert last["variables"]["loop_outputs"] == [f"say {number}" for number in range(60)]
    assert last["usage"]["calls"] == len(model_server.requests) == len(cluster.marks()) == 60
    assert 1 < model_server.most_at_once <= 5
    assert {pid for _, pid in cluster.marks()} == set(cluster.workers.processes)

    again = cluster.command("rerun", first["id"], "--json")
    assert (again["output"], len(model_server.requests)) == (last["output"], 60)


def test_items_that_wait_for_people_hold_no_seat_and_no_worker(cluster):
    body = '[{function: "steps.py:square", review: {when: "{{item}} < 4", on_reject: skip}}]'
    view = cluster.submit(loop(body, width=2))
    reviews = {pause.content: pause.id for pause in cluster.until().open_pauses}
    assert (view.status, sorted(reviews), len(cluster.marks())) == ("waiting", [0, 1, 4, 9], 24)
    wait_until(lambda: not cluster.store.is_leased(view.id))
    approve(reviews[0]), approve(reviews[1], edit=-1), reject(reviews[4]), approve(reviews[9])
    Client(cluster.store).runs.wake(view.id)
    assert cluster.until().stopped.variables["loop_outputs"][:5] == [0, -1, None, 9, 16]
    assert len(cluster.marks()) == 24


def test_an_item_is_answered_while_its_batch_is_still_with_a_worker(cluster):
    body = '[{function: "steps.py:square", review: {when: "{{item}} == 0"}}]'
    view = cluster.submit(loop(body, count=8, width=1), hold_from=1)
    [review] = cluster.until(lambda view: view.open_pauses).open_pauses
    approve(review.id, edit=7)
    Path("go").touch()
    assert cluster.until().stopped.variables["loop_outputs"] == [7, 1, 4, 9, 16, 25, 36, 49]
    assert not unfinished(view)


@pytest.mark.parametrize("ending", ["fail_fast", "timeout", "cancel"])
def test_a_loop_that_ends_early_takes_its_batches_back(cluster, ending):
    body = '[{function: "steps.py:fail_at_five"}, {function: "steps.py:square"}]'
    policy, beside = "fail_fast" if ending == "fail_fast" else "partial_ok", "timeout: 1" * (ending == "timeout")
    view = cluster.submit(loop(body, count=48, width=3, policy=policy, beside=beside), hold_from=6)
    if ending == "cancel":
        wait_until(lambda: any(item > 5 for item, _ in cluster.marks("start")))
        cluster.command("cancel", view.id)
    cluster.until()
    error = {"fail_fast": "ValueError: five", "timeout": "timed out", "cancel": "cancelled by owner"}[ending]
    assert error in view.stopped.error and not unfinished(view)
    assert all(item < 6 for item, _ in cluster.marks())
    assert isinstance(list(cluster.store.read(view.id))[-1][1], ev.RunStopped)


def test_the_debugger_pauses_items_on_other_workers(cluster):
    view = cluster.submit(loop('[{function: "steps.py:square"}]', count=16, width=2), hold_from=0)
    wait_until(lambda: len(cluster.marks("start")) == 2)
    cluster.store.send(view.id, ev.DebuggerCommand(action="pause"))
    Path("go").touch()
    assert cluster.until().status == "paused" and len(cluster.marks()) <= 4
    cluster.store.send(view.id, ev.DebuggerCommand(action="continue"))
    Client(cluster.store).runs.wake(view.id)
    assert cluster.until().stopped.variables["loop_outputs"] == [number * number for number in range(16)]
    assert len(cluster.marks()) == 16


GENERATED = """
from flowdeck.engine import AgentFlow, include, loop
from tests.support.generated import World, generated_flow

body = [include(workflow=generated_flow({seed}, World()))]
flow = AgentFlow(steps=[loop(steps=body, over=list("abcde"), parallel=True, max_workers=1 + {seed} % 2)])
"""


def answer_all(result):
    while result.reviews:
        for review in result.reviews:
            answer(review)
        result = resume(result.id)
    return result.status, result.output, result.variables


def test_generated_flows_with_teams_pauses_and_failures_end_as_on_one_machine(idle_cluster, model_server):
    model_server.script(World().reply_to)
    idle_cluster.workers.start(2, OPENAI_API_KEY=KEY, OPENAI_BASE_URL=model_server.url, PYTHONPATH=str(ROOT))
    # What a timeout or `fail_fast` cuts off depends on timing.
    shapes = ((seed, repr(generated_flow(seed, World()))) for seed in range(1000))
    steady = (seed for seed, shape in shapes if "hangs" not in shape and "fail_fast" not in shape)
    for seed in islice(steady, 2):
        idle_cluster.write(GENERATED.format(seed=seed), name := f"flow_{seed}.py")
        idle_cluster.submit(name=name)
        spread = answer_all(RunResult.of(idle_cluster.until()))
        assert spread == answer_all(load_flow(name).run()), seed
        assert spread[0] == "completed"
