"""Sends messages at arbitrary points of a nested run, cuts it after arbitrary events, and resumes it."""

import os
import random
import threading
from collections import Counter
from contextlib import suppress

import pytest

from flowdeck import engine
from flowdeck.engine import LLM, Agent, AgentFlow, Gate, Step, Team, ToolUse, UsageError, loop, parallel
from flowdeck.engine.api.client import Client
from flowdeck.engine.base.data import digest
from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.speakers import at_work, find_recipient
from tests.engine.runner.test_replay_properties import journal_of, store_again
from tests.support.model_server import Answer, call

SEEDS = range(int(os.environ.get("PROPERTY_SEEDS", "2")))
CUTS, MOST_MESSAGES = 3, 8
NAMES = ["", "solo", "desk", "inner", "deep", "near", "each", "last"]


def page(number: int) -> str:
    """Reads a page."""
    return f"page {number} ".ljust(900, "~")


def nested_flow(rng):
    def agent(name):
        # The window is small enough for compaction to come between the messages.
        return Agent(
            id=name,
            instructions=f"You are {name} {{{{where}}}}",
            tools=[ToolUse(function=page, idempotent=True)],
            llm=LLM(context_window=900),
        )

    inner = Team(id="inner", members=[agent("deep")], mode=rng.choice(["coordinate", "route"]))
    desk = Step(team=Team(id="desk", members=[inner, agent("near")]), action="Lead", review=Gate())
    each = loop([Step(agent=agent("each"), action="Item {{item}}")], over=["a", "b"], parallel=rng.random() < 0.5)
    steps = [Step(agent=agent("solo"), action="Start"), desk, each]
    rng.shuffle(steps)
    if rng.random() < 0.5:
        steps[:2] = [parallel(steps[:2])]
    return AgentFlow(steps=[*steps, Step(agent=agent("last"), action="End")], variables={"where": "here"})


class Talker:
    """A model whose reply depends only on its request, and a person who now and then speaks during one."""

    def __init__(self, rng, prefix):
        self.rng, self.prefix, self.count, self.lock = rng, prefix, 0, threading.Lock()

    def maybe_speak(self, chance=0.25):
        with self.lock, Client() as client, suppress(UsageError):
            if self.count < MOST_MESSAGES and self.rng.random() < chance:
                self.count += 1
                [run_id] = client.history.ids()
                view = client.history.view(run_id)
                to = self.rng.choice(NAMES + [node.address for node in at_work(view)] * 3)
                # Not through `say`, which would start a follow-up if the run completed just now.
                text, now, address = (
                    f"<{self.prefix}{self.count}>",
                    self.rng.random() < 0.3,
                    find_recipient(view, to).address,
                )
                client.store.send(run_id, ev.MessageSent(id=text, text=text, to=to, address=address, now=now))

    def fall_silent(self):
        with self.lock:
            self.count = MOST_MESSAGES

    def __call__(self, request):
        self.maybe_speak()
        mark, last = digest(request.messages)[:6], request.messages[-1]
        if tool := request.tools.get("delegate_task_to_member"):
            members = tool["parameters"]["properties"]["member_id"]["enum"]
            tasks = [(tool["name"], {"member_id": member, "task": f"task {mark}"}) for member in members]
            return Answer(calls=tasks) if len(request.messages) == 2 or last["content"] == "Lead" else mark
        goes_on = request.tools and int(mark, 16) % 3 and "Call no more tools" not in str(request.messages[-3:])
        return call("page", number=int(mark, 16)) if goes_on else mark


def finish(flow, result, talker):
    rejects = talker.rng.random() < 0.5
    while result.status == "waiting":
        talker.maybe_speak(0.7)
        for review in result.reviews:
            (engine.reject if rejects else engine.approve)(review.id)
        result, rejects = flow.resume(result.id), False
    talker.fall_silent()
    assert result.status == "completed", result.error
    return engine.get_run(result.id)


def check_each_message(result):
    """Reads what the models were sent from the calls' own records, and not from the events of delivery."""
    with Client() as client:
        view = client.history.view(result.id)
    heard = Counter()
    for node in view.nodes.values():
        if calls := [tried for tried in node.attempts if tried.model_request]:
            heard.update((node.address, said.text) for said in node.messages_of(calls[-1]) if said.role == "user")
    events = journal_of(result.id)
    assert {event.id for event in events if isinstance(event, ev.MessageSent)} == {m.id for m in result.messages}
    for message in result.messages:
        places = {address: times for (address, text), times in heard.items() if text == message.text}
        reported = any(message.text in warning for warning in result.warnings)
        assert (places, reported) == (({message.to: 1}, False) if message.status == "delivered" else ({}, True))
    finished = [(end.address, end.name) for end in events if isinstance(end, ev.EffectEnded) and end.error is None]
    assert len(finished) == len(set(finished)), "a finished call was made again"


@pytest.mark.parametrize("seed", SEEDS)
def test_each_message_is_delivered_exactly_once_or_reported_wherever_the_run_is_cut(seed, model_server):
    rng = random.Random(seed)
    flow = nested_flow(rng)
    model_server.script(talker := Talker(random.Random(seed), "first"))
    whole = finish(flow, flow.run(), talker)
    check_each_message(whole)
    events = journal_of(whole.id)
    near_messages = [
        at + step for at, event in enumerate(events) if "Message" in type(event).__name__ for step in (0, 1)
    ]
    for cut in rng.sample(range(1, len(events)), CUTS - 1) + rng.sample(near_messages, min(len(near_messages), 1)):
        store_again(whole.id, events[:cut])
        model_server.script(talker := Talker(random.Random(cut), "later"))
        talker.maybe_speak(0.7)

        resumed = finish(flow, flow.resume(whole.id), talker)

        check_each_message(resumed)
