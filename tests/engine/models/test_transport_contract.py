"""What every protocol, and LiteLLM, must do, against a server on loopback."""

import asyncio
import itertools
import json
import os
import threading
import time
from contextlib import aclosing
from email.utils import formatdate

import pytest

from flowdeck.engine.models.gateway import Gateway
from tests.support.gateway import READ, SCORE, complete, failure, request_for
from tests.support.model_server import KEY, Answer, Refusal, unused_url

pytestmark = pytest.mark.usefixtures("route")


async def test_a_reply_streams_and_is_counted_and_priced(model_server, route):
    model_server.script("Grüße, 世界 🙂")
    pieces = []
    reply = await complete(on_text=lambda text, _: pieces.append(text))
    assert (reply.text, pieces) == ("Grüße, 世界 🙂", ["Grüße,", " 世界", " 🙂"])
    assert (reply.usage.calls, reply.usage.input_tokens, reply.usage.output_tokens) == (1, 10, 5)
    assert reply.usage.cost == {"messages": 35e-6, "ollama": None}.get(route, 4.5e-6)
    assert not reply.truncated and not reply.estimated
    assert ("aiohttp" in model_server.requests[0].headers["user-agent"]) == (route != "litellm")
    assert (reply.route, reply.warnings) == (route, [])


async def test_reasoning_is_kept_apart_and_cached_input_is_counted(model_server, route):
    model_server.script(Answer("ship", reasoning="maybe refund?", usage=(1000, 5, 800)))
    reply = await complete()
    assert (reply.text, reply.reasoning, reply.usage.input_tokens) == ("ship", "maybe refund?", 1000)
    assert reply.usage.cached_tokens == (0 if route == "ollama" else 800)


async def test_a_closing_tag_alone_ends_the_reasoning(model_server):
    model_server.script(Answer(["Could be a refund. No.\n</th", "ink>\n\nship"]))
    reply = await complete()
    assert (reply.text, reply.reasoning) == ("ship", "Could be a refund. No.")


async def test_a_character_may_be_split_between_two_chunks(model_server, route):
    model_server.script(Answer(["a \ud83d", "\ude42"]))
    assert (await complete()).text == "a 🙂"


@pytest.mark.parametrize("reason", ["error", "insufficient_system_resource", "never_heard_of"])
async def test_only_a_known_good_finish_reason_is_a_success(model_server, reason):
    model_server.script(Answer("Half an ans", finish=reason))
    error = await failure()
    assert (error.fault, error.usage.calls) == ("cut", 1)


async def test_a_schema_and_a_limit_reach_the_server(model_server):
    await complete(schema=SCORE, max_tokens=77)
    sent = json.dumps(model_server.requests[0].body)
    assert '"score"' in sent and ": 77" in sent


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


async def test_a_reply_may_repeat_itself(model_server):
    model_server.script(Answer(["0.0,"] * 120))
    assert (await complete()).text == "0.0," * 120


@pytest.mark.parametrize("reason", ["length", "model_length"])
async def test_the_length_limit_is_marked(model_server, reason):
    model_server.script(Answer("and then", finish=reason))
    assert (await complete()).truncated


@pytest.mark.parametrize("ending", [{"finish": None}, {"breaks": "close"}, {"breaks": "error"}], ids=str)
async def test_a_cut_stream_is_a_fault_and_is_billed(model_server, ending):
    model_server.script(Answer("half a", **ending))
    error = await failure()
    assert (error.fault, error.usage.calls, len(model_server.requests)) == ("cut", 1, 1)


@pytest.mark.parametrize(
    "answer",
    [Answer(delay=600), Answer("half", breaks="stall"), Answer(itertools.repeat(""), pace=0.02)],
    ids=["before the headers", "half-way", "chunks that carry nothing"],
)
async def test_silence_times_out(model_server, monkeypatch, answer):
    monkeypatch.setattr("flowdeck.engine.models.silence._THINKING_FACTOR", 1.5)
    model_server.script(answer)
    error = await failure(timeout=0.2)
    assert error.fault in ("unavailable", "stalled") and "timed out" in str(error)
    # On a busy machine, the time may be up before the request has gone out.
    assert not model_server.requests or error.usage.calls == 1


async def test_the_timeout_limits_silence_and_not_the_whole_reply(model_server):
    await complete()
    model_server.script(Answer("w " * 25, pace=0.05))
    assert (await complete(timeout=1)).text == "w " * 25


@pytest.mark.parametrize(
    ("refusal", "fault", "words"),
    [
        (Refusal(400, "Unknown parameter: top_k"), "request", "(HTTP 400: Unknown parameter: top_k). Check"),
        (Refusal(400, "The maximum context length is 8 tokens"), "context", "of which 5 are the prompt"),
        (Refusal(400, "no", code="context_length_exceeded"), "context", "context window"),
        (Refusal(400, "request exceeds the available context size"), "context", "Send less"),
        (Refusal(401, "bad key"), "key", "Check the API key in"),
        (Refusal(403), "key", "may use this model"),
        (Refusal(404, "The model x does not exist"), "gone", "model"),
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
