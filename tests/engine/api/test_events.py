"""Public events, and the async twins of the blocking functions."""

import asyncio
import inspect
import sqlite3
import threading
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

import flowdeck.engine as engine
from flowdeck.engine import Agent, AgentFlow, Approve, Step, Team, UsageError, approve, cancel, events, list_runs
from flowdeck.engine.api.client import Client
from flowdeck.engine.journal import events as ev
from flowdeck.engine.store.base import home
from tests.support.runs import Story, plan
from tests.support.scripted import play, view_of


def of_type(run_id, *types):
    return [event for event in events(run_id) if event.type in types]


def texts(found):
    said = defaultdict(str)
    for event in found:
        if event.type == "text":
            said[event.address] += event.text
        elif event.type == "text_discarded":
            assert said[event.address].endswith(event.text)
            said[event.address] = said[event.address].removesuffix(event.text)
    return dict(said)


def test_a_finished_run_gives_its_steps_and_their_text():
    def count(context):
        yield "one "
        yield "two"

    steps = [Step(name="draft", agent=Agent(instructions="Write.")), count, Step(name="plain", executor=lambda _: "x")]
    result = play(steps, {"draft": ["Hello there"]}, input="a greeting")

    found = list(events(result.id[:5]))

    assert [(event.type, event.address) for event in found] == [
        *[(kind, step) for step in ("draft", "count") for kind in ("step_started", "text", "step_ended")],
        ("step_started", "plain"),
        ("step_ended", "plain"),
        ("run_ended", ""),
    ]
    assert texts(found) == {"draft": "Hello there", "count": "one two"}
    assert {event.run for event in found} == {result.id}
    assert (found[-1].status, found[-1].output, found[-1].usage.calls) == ("completed", "x", 1)


def test_an_unknown_run_is_refused_at_once():
    with pytest.raises(UsageError, match="no run") as refused:
        events("ffff")
    assert refused.value.code == "not_found"


def test_delegations_and_tool_calls_are_events():
    def look_up(word: str) -> str:
        """Looks a word up."""

    team = Team(name="desk", members=[Agent(name="writer", instructions="Write.", tools=[look_up])])
    delegate = {"call": [{"delegate_task_to_member": {"member_id": "writer", "task": "Define tide"}}]}
    replies = {"desk": [delegate, "Done"], "writer": [{"call": [{"look_up": {"word": "tide"}}]}, "The sea moves"]}
    result = play([team], replies, input="go", tools={"look_up": ["a rise"]})

    sent, call, returned, back = of_type(result.id, "delegation", "tool_call", "tool_result", "delegation_ended")

    assert (sent.member, sent.task) == ("writer", "Define tide")
    assert (call.tool, call.arguments, returned.output) == ("look_up", {"word": "tide"}, "a rise")
    assert (back.address, back.status, back.output) == (sent.address, "done", "The sea moves")


def test_a_follower_ends_at_a_wait_and_sees_an_answer_given_meanwhile():
    flow = AgentFlow(steps=[Approve(message="Go?")])
    run_id = flow.run().id
    assert [event.type for event in events(run_id, follow=True)] == ["step_started", "review_opened"]

    seen = []
    for event in events(run_id, follow=True):
        seen.append(event.type)
        if event.type == "review_opened":
            assert event.review.message == "Go?"
            flow.resume(approve(event.id))

    assert seen == ["step_started", "review_opened", "review_answered", "step_ended", "run_ended"]


def test_cancelling_withdraws_a_review():
    waiting = play([Approve()])
    cancel(waiting.id)
    withdrawn, ended = of_type(waiting.id, "review_withdrawn", "run_ended")
    assert (withdrawn.id, ended.status, ended.failure.code) == (waiting.reviews[0].id, "cancelled", "cancelled")


@pytest.mark.parametrize(
    ("first_try", "reply", "discarded"),
    [("Hel", "Hello", []), ("\nHel", "Hello", []), ("Hello\n", "Hello", []), ("Good", "Hello", ["Good"])],
)
def test_streamed_text_is_never_given_twice(first_try, reply, discarded):
    with Client() as client:
        story = Story(client.store, "abc123", "Story", plan("draft"))
        reader = client.history.events(story.id, follow=True)
        story.start("draft")
        story.ask_model("draft", "Greet")
        story.add(ev.Streamed(address="draft", text=first_try))
        found = reader.next_batch()
        assert texts(found) == {"draft": first_try}
        # The call is cut off, and made again.
        story.ask_model("draft", "Greet")
        story.add(ev.Streamed(address="draft", text=reply[:2]))
        found += reader.next_batch()
        story.reply("draft", reply)
        story.end("draft", output=reply)
        story.stop("completed", output=reply)
        found += reader

    assert texts(found)["draft"].strip() == reply
    assert [event.text for event in found if event.type == "text_discarded"] == discarded


async def test_text_arrives_while_the_step_still_runs():
    heard, started = asyncio.Event(), asyncio.Event()

    async def speak(context):
        started.set()
        yield "early "
        await heard.wait()
        yield "late"

    running = asyncio.create_task(AgentFlow(steps=[speak]).arun())
    await started.wait()
    pieces = []
    async for event in engine.aevents((await engine.alist_runs())[0].id, follow=True):
        if event.type == "text":
            pieces.append(event.text)
            heard.set()

    assert pieces == ["early ", "late"] and (await running).status == "completed"


def test_each_blocking_function_has_a_twin_with_the_same_arguments():
    from flowdeck.engine.api import functions

    blocking = [name for name in engine.__all__ if getattr(functions, name, None) is getattr(engine, name)]
    pairs = [(getattr(engine, name), getattr(engine, f"a{name}")) for name in blocking if name.islower()]
    assert len(pairs) >= 9
    for plain, twin in [*pairs, (AgentFlow.resume, AgentFlow.aresume)]:
        assert inspect.iscoroutinefunction(twin) or inspect.isasyncgenfunction(twin)
        assert inspect.signature(plain).parameters == inspect.signature(twin).parameters


async def test_the_twins_answer_resume_rerun_and_cancel():
    Path("flow.yaml").write_text("steps: [{approve: 'Go?'}, {set: {done: 1}}]")
    first = await engine.load_flow("flow.yaml").arun()
    [review] = await engine.alist_reviews()

    assert (await engine.aresume(await engine.aapprove(review.id))).variables["done"] == 1
    second = await engine.arerun(first.id, from_step="approve")
    assert (second.status, second.rerun_of) == ("waiting", first.id)
    assert (await engine.acancel(second.id)).status == (await engine.aget_run(second.id)).status == "cancelled"


async def test_a_twin_that_waits_for_a_locked_store_leaves_the_loop_free():
    flow = AgentFlow(steps=[Approve()])
    waiting = await flow.arun()
    other = sqlite3.connect(home() / "flowdeck.db", isolation_level=None)
    for request in (engine.areject(waiting.reviews[0].id), flow.aresume(waiting.id)):
        other.execute("BEGIN IMMEDIATE")
        task = asyncio.create_task(request)
        await asyncio.sleep(0.05)
        assert not task.done()
        other.execute("ROLLBACK")
        result = await task
    other.close()
    assert result.status == "cancelled"


def test_one_client_serves_several_people_on_threads_and_the_first_answer_wins():
    waiting = play([Approve()])
    woken, refused = [], []

    def answer(client, review):
        try:
            client.reviews.approve(review)
        except UsageError as error:
            refused.append((client.by, error.code))

    with Client(on_work=woken.append) as shared:
        [review] = shared.reviews.pending()
        threads = [threading.Thread(target=answer, args=(replace(shared, by=by), review)) for by in ("ann", "bo")]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    [(loser, code)] = refused
    assert {loser, view_of(waiting).commands[0].by} == {"ann", "bo"} and code == "review_closed"
    assert woken == [list_runs()[0].id]
