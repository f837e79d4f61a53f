"""Anthropic's own words on both transports, and what only LiteLLM carries."""

import os
import subprocess
import sys
from contextlib import aclosing

import pytest

from flowdeck.engine.models.base import ModelError
from flowdeck.engine.models.gateway import Gateway
from tests.support.gateway import READ, block, complete, failure, request_for
from tests.support.model_server import KEY, Refusal, events

CLAUDE = "anthropic/claude-sonnet-4-5"


ANTHROPIC_STREAM = [
    {
        "type": "message_start",
        "message": {"id": "m", "usage": {"input_tokens": 10, "cache_read_input_tokens": 100, "output_tokens": 1}},
    },
    *block(0, {"type": "thinking", "thinking": ""}, {"type": "thinking_delta", "thinking": "Hm."}),
    *block(1, {"type": "text", "text": ""}, {"type": "text_delta", "text": "Looking."}),
    *block(
        2,
        {"type": "tool_use", "id": "toolu_1", "name": "read", "input": {}},
        {"type": "input_json_delta", "partial_json": '{"path":'},
        {"type": "input_json_delta", "partial_json": ' "a"}'},
    ),
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 5}},
    {"type": "message_stop"},
]


async def test_anthropic_gives_reasoning_text_a_call_and_its_cost(model_server, transport):
    model_server.script(events(*ANTHROPIC_STREAM))
    reply = await complete(model=CLAUDE, tools=[READ])
    assert (reply.reasoning, reply.text) == ("Hm.", "Looking.")
    assert [(call.id, call.name, call.arguments) for call in reply.tool_calls] == [("toolu_1", "read", '{"path": "a"}')]
    assert (reply.usage.input_tokens, reply.usage.output_tokens, reply.estimated) == (110, 5, False)
    assert reply.usage.cost == pytest.approx(10 * 3e-6 + 100 * 0.3e-6 + 5 * 15e-6)
    assert (model_server.requests[0].path, model_server.requests[0].headers["x-api-key"]) == ("/v1/messages", KEY)


@pytest.mark.parametrize(
    ("answer", "fault", "words"),
    [
        (events(*ANTHROPIC_STREAM[:6]), "cut", "cut off"),
        (Refusal(401, "invalid x-api-key"), "key", "(HTTP 401: invalid x-api-key). Check the API key in ANTHROPIC"),
        (Refusal(400, "prompt is too long: 250000 tokens > 200000 maximum"), "context", "250000 tokens"),
        (Refusal(400, "Your credit balance is too low"), "quota", "no credit"),
        (Refusal(529, "Overloaded"), "overloaded", "Overloaded"),
    ],
    ids=["cut", "key", "context", "quota", "overloaded"],
)
async def test_anthropics_faults_are_classified(model_server, transport, answer, fault, words):
    model_server.script(answer)
    error = await failure(model=CLAUDE)
    assert (error.fault, len(model_server.requests)) == (fault, 1) and words in str(error)


async def test_anthropics_retry_after_is_read(model_server, transport):
    model_server.script(Refusal(429, retry_after=7))
    assert (await failure(model=CLAUDE)).retry_after == 7


async def test_gemini_finishes_and_is_told_from_a_cut_stream(model_server):
    def part(text, **more):
        return {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, **more}]}

    usage = {"usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}}
    model_server.script(events(part("one "), part("two", finishReason="STOP") | usage), events(part("one ")))
    reply = await complete(model="gemini/gemini-2.5-pro")
    assert (reply.text, reply.usage.tokens, reply.estimated) == ("one two", 15, False)
    assert (await failure(model="gemini/gemini-2.5-pro")).fault == "cut"


async def test_geminis_bad_key_comes_as_a_400(model_server):
    model_server.script(Refusal(400, "API key not valid. Please pass a valid API key."))
    error = await failure(model="gemini/gemini-2.5-pro")
    assert error.fault == "key" and "GEMINI_API_KEY" in str(error)


async def test_a_setting_that_the_model_does_not_take_is_dropped(model_server, transport):
    reply = await complete(model=CLAUDE, options={"presence_penalty": 1})
    assert "presence_penalty" not in model_server.requests[0].body
    assert ["`presence_penalty`" in warning for warning in reply.warnings] == [True]


async def test_a_reasoning_models_request_is_rewritten(model_server, transport):
    await complete(model="openai/o3-mini", max_tokens=50)
    assert model_server.requests[0].body["max_completion_tokens"] == 50


def test_runs_on_two_event_loops_print_nothing_and_shut_down_cleanly(model_server, through_litellm):
    model_server.script(Refusal(401), "hello")
    code = """if True:
        from flowdeck.engine import Agent, AgentFlow
        print(*(AgentFlow(steps=[Agent()]).run("hi").status for _ in range(2)))
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("failed completed\n", "")


async def test_a_clouds_credentials_come_from_the_runs_variables_and_claude_gets_a_limit_and_a_cache(model_server):
    model_server.script(Refusal(403))
    before = dict(os.environ)
    variables = {
        "AWS_BEARER_TOKEN_BEDROCK": KEY,
        "AWS_REGION_NAME": "eu-west-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    request = request_for(model="bedrock/eu.anthropic.claude-sonnet-5-5", base_url=model_server.url, tools=[READ])
    async with aclosing(Gateway(variables)) as gateway:
        with pytest.raises(ModelError, match="credentials were refused"):
            await gateway.complete(request, lambda *_: None)
    [sent] = model_server.requests
    assert sent.headers["authorization"] == f"Bearer {KEY}" and dict(os.environ) == before
    assert sent.body["inferenceConfig"]["maxTokens"] > 4096 and "cachePoint" in sent.messages[-1]["content"][-1]
