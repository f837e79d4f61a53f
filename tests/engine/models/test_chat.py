"""What is particular to Chat Completions, directly and through LiteLLM."""

import pytest

from tests.support.gateway import SCORE, complete, failure
from tests.support.model_server import Answer, Refusal, unused_url

pytestmark = pytest.mark.usefixtures("transport")


async def test_the_request_holds_the_settings_and_the_named_key(model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", unused_url())
    monkeypatch.setenv("MINE", " my-own-key-123\n")
    settings = {"temperature": 0, "max_tokens": 9, "top_p": 0.5}
    options = {"seed": 7, "parallel_tool_calls": False}
    await complete(
        model="openai/org/m", base_url=f"{model_server.url}/", api_key_env="MINE", options=options, **settings
    )
    [sent] = model_server.requests
    assert (sent.path, sent.headers["authorization"]) == ("/v1/chat/completions", "Bearer my-own-key-123")
    assert sent.body == settings | {
        "model": "org/m",
        "messages": [{"role": "user", "content": "hello"}],
        "seed": 7,
        "stream": True,
        "stream_options": {"include_usage": True},
    }


async def test_a_local_server_needs_no_key_and_its_price_is_unknown(model_server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    reply = await complete(model="smollm2")
    assert (reply.text, reply.usage.tokens, reply.usage.cost) == ("hello", 15, None)


async def test_a_model_takes_its_users_own_prices(model_server):
    reply = await complete(model="openai/mine", prices={"input": 1000, "output": 4000})
    assert reply.usage.cost == pytest.approx(0.03)


async def test_cached_input_costs_less(model_server):
    usage = {"prompt_tokens": 1000, "completion_tokens": 0, "prompt_tokens_details": {"cached_tokens": 800}}
    model_server.script(Answer("hi", usage=usage | {"completion_tokens": 1, "total_tokens": 1001}))
    assert (await complete()).usage.cost == pytest.approx(200 * 0.15e-6 + 800 * 0.075e-6 + 0.6e-6)


@pytest.mark.parametrize("key", ["reasoning", "reasoning_content"])
async def test_reasoning_is_kept_apart(model_server, key):
    model_server.script(Answer("ship", reasoning="maybe refund?", reasoning_key=key))
    reply = await complete()
    assert (reply.text, reply.reasoning) == ("ship", "maybe refund?")


async def test_a_filtered_reply_is_not_an_answer(model_server):
    model_server.script(Answer("First you", finish="content_filter"))
    error = await failure()
    assert (error.fault, error.usage.tokens) == ("request", 15) and "content filter" in str(error)


async def test_a_schema_for_an_object_is_sent(model_server):
    await complete(schema=SCORE)
    await complete(schema={"type": "array"})
    await complete(schema=SCORE, model="openai/gpt-3.5-turbo")
    formats = [request.body.get("response_format") for request in model_server.requests]
    assert formats == [{"type": "json_schema", "json_schema": {"name": "answer", "schema": SCORE}}, None, None]


async def test_a_stream_with_no_finish_reason_is_cut_on_a_local_server_too(model_server):
    model_server.script(Answer("half a", finish=None))
    assert (await failure(model="hosted_vllm/m", base_url=model_server.url)).fault == "cut"


async def test_a_path_that_is_not_there_points_to_the_base_url(model_server):
    model_server.script(Refusal(404, "Not here"))
    error = await failure()
    assert error.fault == "request" and "most end in /v1" in str(error)
