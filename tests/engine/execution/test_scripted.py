from contextlib import closing

from flowdeck.engine import Agent, AgentFlow, Step, Team, approve, reject
from flowdeck.engine.journal.events import Options, Streamed
from flowdeck.engine.runner.foreground import run_in_foreground
from flowdeck.engine.runner.launch import Launch, create_run
from flowdeck.engine.store.base import open_store
from tests.support.scripted import play, view_of

WRITER = Agent(name="writer", instructions="Write.")


def test_replies_come_in_order_and_the_last_repeats():
    steps = [Step(name=name, agent=WRITER, action="Go") for name in "abc"]
    result = play(steps, {"writer": ["one", {"json": {"n": 2}}]})
    assert [result.variables[f"{name}_output"] for name in "abc"] == ["one", '{"n": 2}', '{"n": 2}']


def test_a_resumed_rehearsal_goes_on_where_its_script_stood():
    flow = AgentFlow(steps=[Step(name="draft", agent=WRITER, action="Go", review=True)])
    result = play(flow, {"writer": ["one", "two", "three"]})
    result = flow.resume(reject(result.reviews[0].id))
    assert flow.resume(approve(result.reviews[0].id)).output == "two"


def test_a_broadcast_leader_takes_either_form_of_delegate():
    team = Team(name="panel", mode="broadcast", members=[WRITER])
    for task in ("Look", {"writer": "Look"}):
        result = play([Step(name="ask", team=team, action="Go")], {"panel": [{"delegate": task}, "Done"]})
        assert view_of(result).nodes["ask/writer"].detail["task"] == "Look" and result.output == "Done"


async def test_a_paced_reply_streams_before_it_ends():
    flow, text, streamed = AgentFlow(steps=[WRITER]), "word " * 200, []

    def listen(view, event):
        if isinstance(event, Streamed):
            streamed.append(event.text)

    with closing(open_store()) as store:
        run_id = create_run(
            store, flow, Launch("x", options=Options(script={"replies": {"writer": text}, "pace": 900}))
        )
        view = await run_in_foreground(store, run_id, flow=flow, listener=listen)
    assert streamed and text.startswith("".join(streamed)) and view.stopped.output == text
