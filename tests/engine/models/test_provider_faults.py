"""Each provider's own ways to fail."""

import json

import pytest

from flowdeck.engine import LLM, Agent, AgentFlow, Step
from flowdeck.engine.agents.retries import Retries
from flowdeck.engine.journal.events import EffectEnded
from tests.support.gateway import CLAUDE, SCORE, complete, failure
from tests.support.model_server import Answer, Refusal, events

GEMINI, RESPONSES = "gemini/gemini-3.8-flash", "openai/responses/gpt-6-luna"


def error(status, /, **fields):
    return Refusal(status, body=json.dumps({"error": fields}))


def gemini_429(*details):
    return error(429, code=429, message="You exceeded your quota.", status="RESOURCE_EXHAUSTED", details=details)


def failed(code, message):
    return events({"type": "response.failed", "response": {"error": {"code": code, "message": message}}})


MALFORMED = {"content": {"parts": [{"text": "Let me look."}]}, "finishReason": "MALFORMED_FUNCTION_CALL"}
REFUSING = {"type": "message", "content": [{"type": "refusal", "refusal": "I cannot."}]}
MASKED = {"delta": {"content": "Let me"}, "finish_reason": "stop", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}


@pytest.mark.parametrize(
    ("model", "answer", "fault", "words"),
    [
        (GEMINI, events({"candidates": [MALFORMED]}), "slip", "MALFORMED_FUNCTION_CALL"),
        ("openrouter/m", events({"choices": [MASKED]}), "slip", "MALFORMED_FUNCTION_CALL"),
        ("groq/m", events({"error": {"code": "tool_use_failed", "status_code": 400}}), "slip", "could not read"),
        ("groq/m", error(400, code="tool_use_failed", message="Failed to call"), "slip", "Failed to call"),
        (CLAUDE, Answer("No", finish="refusal"), "refusal", "refused"),
        (RESPONSES, events({"type": "response.completed", "response": {"output": [REFUSING]}}), "refusal", "I cannot"),
        (RESPONSES, failed("insufficient_quota", "Pay"), "quota", "no credit"),
        (CLAUDE, Refusal(400, "You have reached your specified API usage limits."), "quota", "spend limit"),
        (
            "anthropic/claude-sonnet-4-5",
            Refusal(404, "model: it"),
            "gone",
            f"2026-11-30 (HTTP 404: model: it). Name {CLAUDE}",
        ),
        ("ollama/m", Refusal(404, "model 'm' not found"), "gone", "ollama pull m"),
        ("openrouter/m", Refusal(403, "m requires moderation. Your input was flagged"), "request", "content filter"),
        ("azure/d", Refusal(400, "Filtered", code="content_filter"), "request", "content filter"),
        ("gpt-4o", Refusal(429, "Request too large for gpt-4o on tokens per min (TPM)"), "quota", "Send less"),
        (GEMINI, gemini_429({"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}), "quota", "the day"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_fault_is_named_with_its_remedy(model_server, model, answer, fault, words):
    model_server.script(answer)
    raised = await failure(model=model)
    assert raised.fault == fault and words in str(raised)
    assert (raised.usage is not None) == (fault in ("slip", "refusal"))


@pytest.mark.parametrize(
    ("model", "answer", "seconds"),
    [
        (GEMINI, gemini_429({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "34s"}), 34),
        (RESPONSES, failed("rate_limit_exceeded", "Please try again in 11.054s. Visit the docs"), 11.054),
        ("groq/m", Refusal(429, "Please try again in 1m2.5s. Need more tokens?"), 62.5),
        ("gpt-4o", Refusal(429, "Please try again in 20ms."), 0.02),
        ("azure/d", Refusal(429, "Please retry after 6 seconds."), 6),
        ("gpt-4o", Refusal(429, "Please try again in a moment."), None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_wait_that_is_named_in_the_body_is_kept(model_server, model, answer, seconds):
    model_server.script(answer)
    raised = await failure(model=model)
    assert (raised.fault, raised.retry_after, raised.usage) == ("rate_limit", seconds, None)


@pytest.mark.parametrize("fault", ["rate_limit", "overloaded"])
def test_the_default_waits_span_a_minute_unless_there_is_another_way(fault):
    def waits(**settings):
        retries, seconds = Retries(LLM(model="m", **settings), []), []
        while True:
            retries.add(EffectEnded(address="a", name="call-1", kind="model", fingerprint="", error="", fault=fault))
            if not retries.number:
                return seconds
            seconds.append(retries.backoff(fault))

    assert 60 <= sum(waits()) < 80
    assert len(waits(retries=3)) == len(waits(fallbacks=["other"])) == 3


@pytest.mark.parametrize("answer", [Answer("No", finish="refusal"), Refusal(404, "model: x", code="not_found_error")])
def test_a_refusal_and_a_model_that_is_gone_go_straight_to_the_fallback(model_server, answer):
    model_server.script(answer, "yes")
    result = AgentFlow(steps=[Agent()], model=LLM(model=CLAUDE, fallbacks=["openai/gpt-6-luna"])).run("go")
    assert (result.output, [sent.body["model"] for sent in model_server.requests][1:]) == ("yes", ["gpt-6-luna"])


def test_groqs_slips_are_retried_and_its_bad_json_is_repaired(model_server):
    bad_json = error(400, code="json_validate_failed", message="Failed", failed_generation='{"score": "high"}')
    model_server.script(error(400, code="tool_use_failed"), bad_json, '{"score": 9}')
    result = AgentFlow(steps=[Step(action="Rate", output_json=SCORE)], model="groq/openai/gpt-oss-120b").run()
    assert (result.output, result.usage.calls) == ({"score": 9}, 3)
    assert model_server.requests[-1].messages[-2]["content"] == '{"score": "high"}'


@pytest.mark.parametrize(
    ("prompt", "tokens", "is_cut"),
    [
        ("The bees have left the hive again. " * 1000, 4096, True),
        ("Extraordinarily complicated vocabulary. " * 1000, 4096, True),
        ("The bees have left the hive again. " * 1000, 8000, False),
        (f"{'-' * 200}\n{' ' * 40}x\n" * 200, 1024, False),
    ],
    ids=["short words", "long words", "whole", "rules and indents"],
)
async def test_a_prompt_that_a_server_cut_is_flagged(model_server, prompt, tokens, is_cut):
    model_server.script(Answer("ok", usage=(tokens, 1)))
    reply = await complete(prompt, model="openai/m")
    assert any("seems to have cut it" in warning for warning in reply.warnings) == is_cut
