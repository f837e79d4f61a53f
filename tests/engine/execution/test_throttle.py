import asyncio

import pytest

from flowdeck.engine import LLM, Agent, AgentFlow, Step, list_runs, loop, parallel
from flowdeck.engine.execution import throttle
from flowdeck.engine.execution.throttle import Throttle
from tests.support.model_server import Refusal
from tests.support.scripted import view_of


async def first_wait(pacer, model):
    """Why, and for how long, a request would wait; None if it may go."""
    waits = []
    turn = asyncio.create_task(pacer.wait_turn(LLM.model_validate(model), lambda *wait: waits.append(wait)))
    await asyncio.sleep(0)
    turn.cancel()
    return waits[0] if waits else None


async def test_a_hold_covers_one_provider_at_one_address():
    pacer = Throttle(None, None, {})
    pacer.hold(LLM(model="openai/gpt-4o"), 100)
    pacer.hold(LLM(model="openai/gpt-4o"), 1)
    assert await first_wait(pacer, "gpt-4o-mini") == ("the provider's rate limit", pytest.approx(100, abs=30))
    assert await first_wait(pacer, "claude-sonnet-4-5") is None
    assert await first_wait(pacer, {"model": "openai/m", "base_url": "http://127.0.0.1:1"}) is None


def test_a_429_holds_back_a_branch_that_was_not_refused(model_server):
    async def until_refused(context):
        while not any(node.note("wait") for node in view_of(started[0]).nodes.values()):
            await asyncio.sleep(0.01)
        return "late"

    def refuse(_):
        started.extend(list_runs())
        return Refusal(429, retry_after=0.5)

    async def until_asked(context):
        while not started:
            await asyncio.sleep(0.01)

    started = []
    model_server.script(refuse, "ok")
    result = AgentFlow(steps=[parallel([Agent(), [until_asked, until_refused, Agent()]])]).run("go")
    refused, *later = model_server.requests
    assert result.usage.calls == 2 and all(sent.at - refused.at >= 0.5 for sent in later)


def test_requests_per_minute_spaces_out_a_parallel_loop(model_server, monkeypatch):
    monkeypatch.setattr(throttle, "_MINUTE", 0.3)
    steps = [loop(Step(action="{{item}}"), over=list("abcde"), parallel=True, max_workers=5)]
    result = AgentFlow(steps=steps, requests_per_minute=2).run()
    starts = sorted(tried.started.at for node in view_of(result).nodes.values() for tried in node.attempts)
    assert result.variables["loop_outputs"] == list("abcde")
    assert starts[-1] - result.started_at >= 0.6


def test_the_cap_remembers_what_an_earlier_runner_sent(model_server):
    view = view_of(AgentFlow(steps=[Agent(), Agent()]).run("go"))
    assert asyncio.run(first_wait(Throttle(2, view, {}), "gpt-4o"))[0] == "requests_per_minute"
    assert asyncio.run(first_wait(Throttle(3, view, {}), "gpt-4o")) is None
