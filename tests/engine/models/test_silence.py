"""A model that thinks in silence is waited for, and whatever a provider took is counted."""

import itertools
import subprocess
import sys
import time

import pytest

from flowdeck.engine import LLM, Agent, AgentFlow, Step, list_runs
from flowdeck.engine.models.assembler import Assembler
from flowdeck.engine.models.base import Progress
from flowdeck.engine.models.endpoints import locate
from flowdeck.engine.models.silence import Watch
from tests.support.gateway import CLAUDE, READ, complete, failure
from tests.support.model_server import Answer
from tests.support.scripted import view_of


async def patience(llm, *, keep_alive_at=None, reply=None):
    """The seconds after which a request that was taken at 0 is given up."""
    llm = LLM.model_validate(llm)
    now = [0]
    watch = Watch(llm, locate(llm, {}), reply or Assembler(lambda *_: None), clock=lambda: now[0])
    watch.is_taken = True
    if keep_alive_at:
        now[0] = keep_alive_at
        watch.heard()
    return watch.deadline()


async def test_the_wait_depends_on_what_the_model_may_be_doing():
    thinking, answering = Assembler(lambda *_: None), Assembler(lambda *_: None)
    thinking.start_thinking()
    answering.add_text("So")
    assert await patience("openai/gpt-4o") == await patience("openai/gpt-4o", keep_alive_at=100) == 120
    assert await patience(CLAUDE) == await patience("ollama/any") == 1200
    assert await patience(CLAUDE, reply=answering) == 120
    assert await patience(CLAUDE, reply=thinking, keep_alive_at=1000) == 2200
    assert await patience(CLAUDE, reply=thinking, keep_alive_at=3500) == 3600
    written = {"model": CLAUDE, "timeout": 30}
    assert (await patience(written), await patience(written, keep_alive_at=100)) == (30, 130)
    assert await patience(written, reply=thinking) == await patience(written, keep_alive_at=290) == 300


@pytest.mark.parametrize("model", [CLAUDE, "openai/responses/gpt-6-luna"])
async def test_hidden_thinking_may_outlast_the_timeout(model_server, monkeypatch, model):
    monkeypatch.setattr("flowdeck.engine.models.silence._THINKING_FACTOR", 1000)
    model_server.script(Answer("done", reasoning=[""] * 24, signature="s", pace=0.05))
    assert (await complete(model=model, timeout=1)).text == "done"


def test_a_long_silence_is_counted_and_not_paid_for_again(model_server, monkeypatch):
    monkeypatch.setattr("flowdeck.engine.models.silence._THINKING_FACTOR", 1)
    model_server.script(Answer(delay=600))
    result = AgentFlow(steps=[Agent()], model=LLM(model=CLAUDE, timeout=1)).run("go")
    assert (result.status, result.usage.calls, len(model_server.requests)) == ("failed", 1, 1)
    assert result.usage.cost > 0 and "timed out" in result.error


async def test_empty_fragments_of_a_call_do_not_keep_it_alive(model_server):
    empty = {"tool_calls": [{"index": 0, "function": {"arguments": ""}}]}
    model_server.script(Answer(deltas=itertools.repeat(empty), pace=0.02))
    assert "timed out" in str(await failure(timeout=0.2))


def test_calls_that_a_steps_timeout_drops_use_up_the_budget(model_server):
    model_server.script(Answer("half a", breaks="stall"))
    step = Step(agent=Agent(), timeout=0.5, max_retries=7, retry_delay=0)
    result = AgentFlow(steps=[step], budget={"calls": 2}).run("go")
    model_server.wait_for_requests(2)
    assert (result.status, result.usage.calls, len(model_server.requests)) == ("limit", 2, 2)


@pytest.mark.parametrize("model", [CLAUDE, "openai/responses/gpt-6-luna"])
async def test_thinking_and_the_writing_of_arguments_are_reported(model_server, model):
    model_server.script(Answer(signature="s", calls=[("read", '{"path": "a"}')]))
    seen = []
    await complete(model=model, tools=[READ], on_progress=seen.append)
    assert (seen[0], seen[-1]) == (Progress("thinking"), Progress("calling", "read", 13))


def test_a_call_that_a_kill_cut_off_is_counted_on_resume(model_server):
    model_server.script(Answer("half a reply", breaks="stall"), "whole")
    code = "from flowdeck.engine import Agent, AgentFlow; AgentFlow(steps=[Agent(name='a')]).run('go')"
    with subprocess.Popen([sys.executable, "-c", code]) as runner:
        try:
            model_server.wait_for_requests(1)
            [run] = list_runs()
            while not any(node.streamed for node in view_of(run).nodes.values()):
                time.sleep(0.02)
        finally:
            runner.kill()
    result = AgentFlow(steps=[Agent(name="a")]).resume(run.id)
    assert (result.output, result.usage.calls) == ("whole", 2)
