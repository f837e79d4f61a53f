"""What both transports must do, against a server on loopback."""

import asyncio
import itertools
import os
import threading
import time
from contextlib import aclosing
from email.utils import formatdate

import pytest

from flowdeck.engine.models.gateway import Gateway
from tests.support.gateway import READ, SCORE, complete, failure, request_for
from tests.support.model_server import KEY, Answer, Refusal, unused_url

pytestmark = pytest.mark.usefixtures("transport")


async def test_a_reply_streams_and_is_counted_and_priced(model_server, transport):
    model_server.script("Grüße, 世界 🙂")
    pieces = []
    reply = await complete(on_text=lambda text, _: pieces.append(text))
    assert (reply.text, pieces) == ("Grüße, 世界 🙂", ["Grüße,", " 世界", " 🙂"])
    assert (reply.usage.calls, reply.usage.input_tokens, reply.usage.output_tokens) == (1, 10, 5)
    assert reply.usage.cost == pytest.approx(10 * 0.15e-6 + 5 * 0.6e-6)
    assert not reply.truncated and not reply.estimated
    assert ("aiohttp" in model_server.requests[0].headers["user-agent"]) == (transport == "direct")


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


async def test_missing_usage_is_estimated_and_marked(model_server):
    model_server.script(Answer("word " * 20, usage=None))
    reply = await complete()
    assert reply.estimated and reply.usage.output_tokens == 25 and reply.usage.input_tokens > 0


async def test_tool_calls_are_joined_from_their_fragments(model_server):
    model_server.script(Answer("Looking.", calls=[("read", {"path": "a"}), ("read", {"path": "b"})]))
    reply = await complete(tools=[READ])
    assert [(call.id, call.name, call.arguments) for call in reply.tool_calls] == [
        ("call_1_0", "read", '{"path": "a"}'),
        ("call_1_1", "read", '{"path": "b"}'),
    ]
    assert reply.text == "Looking." and list(model_server.requests[0].tools) == ["read"]


@pytest.mark.parametrize("key", ["reasoning", "reasoning_content"])
async def test_reasoning_is_kept_apart(model_server, key):
    model_server.script(Answer("ship", reasoning="maybe refund?", reasoning_key=key))
    reply = await complete()
    assert (reply.text, reply.reasoning) == ("ship", "maybe refund?")


async def test_a_reply_may_repeat_itself(model_server):
    model_server.script(Answer(["0.0,"] * 120))
    assert (await complete()).text == "0.0," * 120


async def test_the_length_limit_is_marked(model_server):
    model_server.script(Answer("and then", finish="length"))
    assert (await complete()).truncated


async def test_a_filtered_reply_is_not_an_answer(model_server):
    model_server.script(Answer("First you", finish="content_filter"))
    error = await failure()
    assert (error.fault, error.usage.tokens) == ("request", 15) and "content filter" in str(error)


@pytest.mark.parametrize("model", ["openai/gpt-4o-mini", "hosted_vllm/m"])
@pytest.mark.parametrize("ending", [{"finish": None}, {"breaks": "close"}, {"breaks": "error"}], ids=str)
async def test_a_cut_stream_is_a_fault_and_is_billed(model_server, model, ending):
    model_server.script(Answer("half a", **ending))
    error = await failure(model=model, base_url=model_server.url)
    assert (error.fault, error.usage.calls, len(model_server.requests)) == ("cut", 1, 1)


@pytest.mark.parametrize(
    "answer",
    [Answer(delay=600), Answer("half", breaks="stall"), Answer(itertools.repeat(""), pace=0.02)],
    ids=["before the headers", "half-way", "chunks that carry nothing"],
)
async def test_silence_times_out(model_server, answer):
    model_server.script(answer)
    error = await failure(timeout=0.2)
    assert error.fault == "unavailable" and "sent nothing for 0.2 s" in str(error)


async def test_the_timeout_limits_silence_and_not_the_whole_reply(model_server):
    await complete()
    model_server.script(Answer("w " * 25, pace=0.1))
    assert (await complete(timeout=2)).text == "w " * 25


@pytest.mark.parametrize(
    ("refusal", "fault", "words"),
    [
        (Refusal(400, "Unknown parameter: top_k"), "request", "(HTTP 400: Unknown parameter: top_k). Check"),
        (Refusal(400, "The maximum context length is 8 tokens"), "context", "of which 5 are the prompt"),
        (Refusal(400, "no", code="context_length_exceeded"), "context", "context window of 128,000 tokens"),
        (Refusal(400, "request exceeds the available context size"), "context", "Send less"),
        (Refusal(401, "bad key"), "key", "Check the API key in OPENAI_API_KEY"),
        (Refusal(403), "key", "may use this model"),
        (Refusal(404, "no such model"), "request", "most end in /v1"),
        (Refusal(429), "rate_limit", "rate limit"),
        (Refusal(429, code="insufficient_quota"), "quota", "no credit"),
        (Refusal(429, retry_after=3600), "quota", "60 more minutes"),
        (Refusal(500, "oops"), "unavailable", "HTTP 500: oops"),
        (Refusal(502, body="<html><h1>Bad gateway</h1></html>"), "overloaded", "(HTTP 502: Bad gateway)"),
        (Refusal(503), "overloaded", "HTTP 503"),
    ],
    ids=lambda value: str(value.status) if isinstance(value, Refusal) else value,
)
async def test_a_refusal_is_classified_and_never_retried_here(model_server, capfd, refusal, fault, words):
    model_server.script(refusal)
    error = await failure()
    assert (error.fault, error.usage, len(model_server.requests)) == (fault, None, 1)
    assert words in str(error)
    assert capfd.readouterr() == ("", "")


async def test_retry_after_is_read_in_each_of_its_forms(model_server):
    model_server.script(
        Refusal(429, retry_after=2),
        Refusal(503, headers={"retry-after-ms": 1500}),
        Refusal(429, retry_after="soon"),
        Refusal(429, retry_after=formatdate(time.time() + 200, usegmt=True)),
    )
    assert [(await failure()).retry_after for _ in range(4)] == [2, 1.5, None, pytest.approx(150, abs=50)]


async def test_a_refused_connection_names_the_address(model_server):
    error = await failure(base_url=(url := unused_url()))
    assert error.fault == "unavailable" and f"no answer from {url} (connection refused" in str(error)


@pytest.mark.parametrize("quoted", [KEY, f"{KEY[:12]}...", f"{KEY[:8]}******{KEY[-4:]}", f"ending in {KEY[-4:]}"])
async def test_an_error_never_quotes_the_key(model_server, quoted):
    model_server.script(Refusal(401, f"Incorrect key {quoted}, see the docs"))
    message = str(await failure())
    assert "[key hidden], see the docs" in message.replace("]...", "]")
    assert KEY[:8] not in message and KEY[-4:] not in message


async def test_a_schema_for_an_object_is_sent(model_server):
    await complete(schema=SCORE)
    await complete(schema={"type": "array"})
    await complete(schema=SCORE, model="openai/gpt-3.5-turbo")
    formats = [request.body.get("response_format") for request in model_server.requests]
    assert formats == [{"type": "json_schema", "json_schema": {"name": "answer", "schema": SCORE}}, None, None]


@pytest.mark.parametrize("part", ["response_format", "stream_options"])
async def test_a_server_that_does_not_know_an_extra_is_asked_without_it_from_then_on(model_server, part):
    model_server.script(lambda request: Refusal(400, f"unknown field {part}") if part in request.body else "ok")
    async with aclosing(Gateway(os.environ)) as gateway:
        for _ in range(2):
            reply = await gateway.complete(request_for(model="openai/m", schema=SCORE), lambda *_: None)
            assert reply.text == "ok"
    assert [part in request.body for request in model_server.requests] == [True, False, False]


async def test_cancelling_a_call_hangs_up_on_the_server(model_server):
    hung_up, streaming = threading.Event(), asyncio.Event()

    def endless():
        try:
            yield from itertools.repeat("more ")
        finally:
            hung_up.set()

    model_server.script(lambda _: Answer(endless(), pace=0.01))
    async with aclosing(Gateway(os.environ)) as gateway:
        call = asyncio.create_task(gateway.complete(request_for(), lambda *_: streaming.set()))
        await streaming.wait()
        call.cancel()
        await asyncio.wait([call])
        assert call.cancelled() and await asyncio.to_thread(hung_up.wait, 30)


async def test_an_endless_reply_is_stopped(model_server, monkeypatch):
    monkeypatch.setattr("flowdeck.engine.models.assembler.MAX_OUTPUT_BYTES", 1 << 20)
    model_server.script(Answer(itertools.repeat("x" * 100_000)))
    error = await failure()
    assert error.fault == "length" and "past 1 MB" in str(error)


async def test_closing_one_gateway_leaves_anothers_call_alone(model_server):
    model_server.script(Answer("one two", hold=(hold := threading.Event())), "other")
    streaming = asyncio.Event()
    slow = asyncio.create_task(complete(on_text=lambda *_: streaming.set()))
    await streaming.wait()
    assert (await complete()).text == "other"
    hold.set()
    assert (await slow).text == "one two"
