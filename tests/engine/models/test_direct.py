"""The untidy servers that the direct transport copes with."""

import json
import os
import subprocess
import sys
from contextlib import aclosing

import pytest

from flowdeck.engine.models.gateway import Gateway
from tests.support.gateway import ROUTES, complete, failure, request_for
from tests.support.model_server import HANG_UP, Answer, Refusal, Request
from tests.support.sdk_types import problems_with


def raw(body, kind="text/event-stream"):
    return Refusal(200, body=body, headers={"Content-Type": kind})


def chunk(text, finish=None):
    return json.dumps({"choices": [{"delta": {"content": text}, "finish_reason": finish}]})


@pytest.mark.parametrize(
    "body",
    [
        f": ping\r\n\r\nevent: message\r\ndata: {chunk('a')}\r\n\r\ndata:{chunk('b', 'stop')}\r\n\r\n",
        f"data: {chunk('a')}\n\ndata:\n\ndata: {chunk('b', 'stop')}",
    ],
    ids=["comments and carriage returns", "no closing line"],
)
async def test_events_are_read_however_they_are_framed(model_server, body):
    model_server.script(raw(body))
    assert (await complete()).text == "ab"


async def test_a_server_may_answer_in_one_piece(model_server):
    model_server.script(Answer("hi", calls=[("read", {}), ("read", {"path": "b"})], streamed=False))
    reply = await complete()
    assert (reply.text, len(reply.tool_calls), reply.usage.tokens) == ("hi", 2, 15)


@pytest.mark.parametrize(
    ("answer", "fault", "words"),
    [
        (raw("<html>Welcome</html>", "text/html"), "request", "most end in /v1"),
        (raw(f"data: {chunk('a')}\n\ndata: {{broken\n\n"), "cut", "could not be read"),
        (raw('data: {"choices": 7}\n\n'), "unavailable", "could not be read"),
        (raw('{"error": {"message": "slow down", "code": 429}}', "application/json"), "rate_limit", "slow down"),
        (raw(""), "cut", "cut off"),
        (Answer(deltas=[{"refusal": "I cannot."}]), "refusal", "refused: I cannot."),
    ],
    ids=["a web page", "broken JSON", "another shape", "an error under 200", "nothing", "a refusal"],
)
async def test_what_is_no_reply_is_a_fault(model_server, answer, fault, words):
    model_server.script(answer)
    error = await failure()
    assert error.fault == fault and words in str(error)


async def test_only_a_kept_connection_that_the_server_closed_is_replaced_unasked(model_server):
    model_server.script(Answer("one", streamed=False), HANG_UP, "two", HANG_UP)
    async with aclosing(Gateway(os.environ)) as gateway:
        replies = [await gateway.complete(request_for(), lambda *_: None) for _ in range(2)]
    assert [reply.text for reply in replies] == ["one", "two"]
    assert ((await failure()).fault, len(model_server.requests)) == ("unavailable", 4)


def test_a_whole_run_needs_no_import_of_litellm_and_leaves_nothing_open(model_server):
    code = """if True:
        import sys
        from flowdeck.engine import Agent, AgentFlow
        result = AgentFlow(steps=[Agent()]).run("hello")
        print(result.output, result.usage.cost, "litellm" in sys.modules)
    """
    done = subprocess.run([sys.executable, "-Walways::ResourceWarning", "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("hello 3.5e-06 False\n", "")


def test_no_protocol_imports_litellm(model_server):
    code = f"""if True:
        import sys
        from flowdeck.engine import Agent, AgentFlow
        agents = [Agent(llm=model) for model in {[*ROUTES.values(), "groq/m", "azure/d"]}]
        print(AgentFlow(steps=agents).run("hello").status, "litellm" in sys.modules)
    """
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "completed False\n"


def test_the_check_against_the_sdks_types_finds_faults():
    body = {"model": "claude", "stream": True, "seed": 1, "messages": [{"role": "robot", "content": "hi"}]}
    problems = problems_with(Request("/v1/messages", {}, body, 0))
    assert sorted(problems) == ["body has seed", "body lacks max_tokens", "body.messages[].role is 'robot'"]
