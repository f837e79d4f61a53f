"""Routes, and the settings that each model is sent."""

import os
from contextlib import aclosing

import pytest

from flowdeck.engine import LLM, Agent, AgentFlow
from flowdeck.engine.models.endpoints import locate
from flowdeck.engine.models.gateway import Gateway
from flowdeck.engine.models.routes import PROTOCOLS, choose_route
from tests.support.gateway import CLAUDE, READ, SCORE, complete, failure, request_for
from tests.support.model_server import KEY, Answer, Refusal, call
from tests.support.scripted import view_of

LOCAL = "http://127.0.0.1:1/v1"
AZURE = {"AZURE_OPENAI_ENDPOINT": "https://mine.example", "AZURE_API_KEY": "k"}


@pytest.mark.parametrize(
    ("llm", "variables", "route", "url"),
    [
        ("gpt-4o", {}, "chat", "https://api.openai.com/v1/chat/completions"),
        ("openai/gpt-6-luna", {}, "responses", "https://api.openai.com/v1/responses"),
        ("gpt-9", {}, "responses", "https://api.openai.com/v1/responses"),
        ("openai/gpt-6-luna", {"OPENAI_BASE_URL": LOCAL}, "chat", f"{LOCAL}/chat/completions"),
        ("openai/gpt-5-pro", {"OPENAI_BASE_URL": LOCAL}, "responses", f"{LOCAL}/responses"),
        ("openai/responses/mine", {"OPENAI_BASE_URL": LOCAL}, "responses", f"{LOCAL}/responses"),
        (CLAUDE, {}, "messages", "https://api.anthropic.com/v1/messages"),
        (CLAUDE, {"ANTHROPIC_BASE_URL": LOCAL}, "messages", f"{LOCAL}/messages"),
        ("groq/any", {}, "chat", "https://api.groq.com/openai/v1/chat/completions"),
        ("scaleway/any", {}, "chat", "https://api.scaleway.ai/v1/chat/completions"),
        ("azure/d", AZURE, "chat", "/openai/deployments/d/chat/completions?api-version=2025-02-01-preview"),
        ("azure/d", AZURE | {"AZURE_API_VERSION": "v1"}, "chat", "https://mine.example/openai/v1/chat/completions"),
        ("azure/responses/d", AZURE, "responses", "https://mine.example/openai/v1/responses"),
        ("ollama/m", {}, "ollama", "http://localhost:11434/api/chat"),
        ("ollama/m", {"OLLAMA_API_BASE": LOCAL}, "ollama", "http://127.0.0.1:1/api/chat"),
        ("ollama/m", {"OLLAMA_HOST": "0.0.0.0"}, "ollama", "http://127.0.0.1:11434/api/chat"),
        ("ollama/m", {"OLLAMA_HOST": "box:7"}, "ollama", "http://box:7/api/chat"),
        ("gemini/gemini-3.8-flash", {}, "litellm", None),
        ("azure/d", {"AZURE_CLIENT_ID": "c"}, "litellm", None),
        ({"model": "gpt-4o", "options": {"web_search_options": {}}}, {}, "litellm", None),
        ("gpt-4o", {"SSL_VERIFY": "false"}, "litellm", None),
    ],
    ids=str,
)
def test_each_model_has_its_route_and_address(llm, variables, route, url):
    llm = LLM.model_validate(llm)
    endpoint = locate(llm, variables)
    assert choose_route(llm, endpoint, variables) == route
    assert url is None or PROTOCOLS[route].address(endpoint, variables)[0].endswith(url)


def test_the_route_is_on_record(model_server, route):
    result = AgentFlow(steps=[Agent(name="a")]).run("hi")
    assert view_of(result).nodes["a"].attempts[0].ended.result["route"] == route


@pytest.mark.parametrize(
    ("model", "name", "value"),
    [
        ("openai/gpt-6-luna", "temperature", 0.2),
        ("openai/responses/gpt-6-luna", "top_p", 0.2),
        ("openai/responses/gpt-4o", "seed", 1),
        (CLAUDE, "temperature", 0.2),
        ("anthropic/claude-sonnet-7", "temperature", 0.2),
        (CLAUDE, "seed", 1),
        (CLAUDE, "num_ctx", 9000),
        (CLAUDE, "tool_choice", "required"),
        ("openai/gpt-4o", "reasoning_effort", "low"),
    ],
)
async def test_a_setting_that_a_model_is_known_not_to_take_is_never_sent(model_server, model, name, value):
    reply = await complete(model=model, tools=[READ], options={name: value})
    [sent], [warning] = model_server.requests, reply.warnings
    assert name not in sent.body and f"{model} does not take `{name}`" in warning


def test_a_run_warns_once_and_a_fallback_is_fitted_for_itself(model_server, transport):
    model_server.script(lambda request: Refusal(402) if request.body["model"] == "gpt-4o" else "ok")
    llm = LLM(model="openai/gpt-4o", temperature=0.2, fallbacks=[CLAUDE])
    result = AgentFlow(steps=[Agent(name="a"), Agent(name="b")], model=llm).run("hi")
    assert [sent.body.get("temperature") for sent in model_server.requests] == [0.2, None] * 2
    assert result.status == "completed" and sum("temperature" in warning for warning in result.warnings) == 1


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("temperature", "Unsupported value: 'temperature' does not support 0.2 with this model."),
        ("response_format", "unknown field response_format"),
        ("stream_options", "unknown field stream_options"),
    ],
)
async def test_what_a_server_refuses_by_name_is_left_out_from_then_on(model_server, transport, name, refusal):
    model_server.script(lambda request: Refusal(400, refusal) if name in request.body else "ok")
    async with aclosing(Gateway(os.environ)) as gateway:
        for _ in range(2):
            request = request_for(model="openai/m", schema=SCORE, temperature=0.2)
            reply = await gateway.complete(request, lambda *_: None)
            assert (reply.text, reply.usage.calls) == ("ok", 1)
    assert [name in sent.body for sent in model_server.requests] == [True, False, False]
    assert [name in warning for warning in reply.warnings] == ([] if name == "stream_options" else [True])


@pytest.mark.parametrize("refusal", ["temperature must be at most 2", "max_tokens is not supported"])
async def test_a_wrong_value_and_a_limit_on_tokens_are_not_dropped(model_server, refusal):
    model_server.script(Refusal(400, refusal))
    error = await failure(model="openai/m", temperature=9, max_tokens=5)
    assert (error.fault, len(model_server.requests)) == ("request", 1)


@pytest.mark.parametrize("model", ["azure/mine", "openai/gpt-6-luna"])
async def test_a_model_that_wants_responses_for_its_tools_gets_it_from_then_on(model_server, model):
    def answer(request):
        if "max_tokens" in request.body:
            return Refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "/responses" not in request.path:
            return Refusal(400, "Function tools with reasoning_effort are not supported here, use /v1/responses.")
        return "ok"

    model_server.script(answer)
    async with aclosing(Gateway(os.environ)) as gateway:
        await gateway.complete(request := request_for(model=model, tools=[READ], max_tokens=9), lambda *_: None)
        model_server.requests.clear()
        reply = await gateway.complete(request, lambda *_: None)
    [sent] = model_server.requests
    assert (reply.route, reply.warnings, sent.body["max_output_tokens"]) == ("responses", [], 9)
    assert sent.body["tools"][0]["strict"] is False and sent.body["store"] is False


def test_a_forced_tool_choice_ends_once_a_tool_has_been_called(model_server):
    def look() -> str:
        return "seen"

    model_server.script(lambda request: call("look") if request.body.get("tool_choice") == "required" else "done")
    llm = LLM(model="openai/gpt-4o", options={"tool_choice": "required"})
    result = AgentFlow(steps=[Agent(llm=llm, tools=[look])]).run("go")
    assert (result.output, result.usage.calls) == ("done", 2)


async def test_settings_take_each_protocols_own_form(model_server):
    choice = {"type": "function", "function": {"name": "read"}}
    options = {"reasoning_effort": "low", "tool_choice": choice, "parallel_tool_calls": False, "user": "ann"}
    for model in ("openai/responses/gpt-6-luna", "anthropic/claude-sonnet-4-6", "anthropic/claude-haiku-4-5"):
        assert not (await complete(model=model, tools=[READ], schema=SCORE, options=options)).warnings
    await complete(model="mistral/mistral-small-latest", options={"seed": 3})
    responses, adaptive, budgeted, mistral = (sent.body for sent in model_server.requests)
    assert (responses["reasoning"], responses["tool_choice"]["name"]) == ({"effort": "low"}, "read")
    assert (adaptive["thinking"], adaptive["output_config"]["effort"]) == ({"type": "adaptive"}, "low")
    assert adaptive["tool_choice"] == {"type": "tool", "name": "read", "disable_parallel_tool_use": True}
    assert (budgeted["thinking"]["budget_tokens"], budgeted["max_tokens"]) == (1024, 64_000)
    assert adaptive["messages"] == [{"role": "user", "content": "hello"}]
    assert mistral.keys() == {"model", "messages", "stream", "random_seed"}


async def test_each_provider_gets_its_own_headers(model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "project")
    await complete()
    await complete(model="azure/d", options={"extra_headers": {"X-Team": "a"}})
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "token")
    await complete(model=CLAUDE)
    openai, azure, claude = (sent.headers for sent in model_server.requests)
    assert (openai["openai-organization"], openai["openai-project"]) == ("org", "project")
    assert (azure["api-key"], azure["x-team"], "openai-project" in azure) == (KEY, "a", False)
    assert (claude["authorization"], claude["anthropic-version"]) == ("Bearer token", "2023-06-01")


@pytest.mark.parametrize("model", [CLAUDE, "openrouter/anthropic/claude-sonnet-5.5"])
async def test_claudes_cache_is_on_only_where_a_conversation_will_go_on(model_server, model):
    await complete(model=model)
    await complete(model=model, tools=[READ])
    assert [sent.body.get("cache_control") for sent in model_server.requests] == [None, {"type": "ephemeral"}]


async def test_ollamas_context_fits_the_request_and_never_shrinks(model_server):
    model_server.script("ok")
    async with aclosing(Gateway(os.environ)) as gateway:
        for prompt in ("hi", "word " * 12_000, "hi"):
            await gateway.complete(request_for(prompt, model="ollama/m"), lambda *_: None)
    await complete(model="ollama/m", options={"num_ctx": 512})
    assert [sent.body["options"]["num_ctx"] for sent in model_server.requests] == [8192, 32_768, 32_768, 512]
    assert {(sent.body["truncate"], sent.body["shift"]) for sent in model_server.requests} == {(False, False)}


async def test_ollama_is_asked_once_for_more_context_and_then_the_overflow_is_named(model_server):
    model_server.script(Refusal(400, body='{"error": "the input length exceeds the context length"}'))
    error = await failure("1," * 5000, model="ollama/m")
    assert error.fault == "context"
    assert [sent.body["options"]["num_ctx"] for sent in model_server.requests] == [8192, 16_384]


def test_a_reply_that_fills_ollamas_context_is_tried_again_with_more(model_server, short_backoff):
    model_server.script(Answer("and", finish="length", usage=(192, 8000)), "whole")
    result = AgentFlow(steps=[Agent()], model="ollama/m").run("go")
    assert (result.output, model_server.requests[1].body["options"]["num_ctx"]) == ("whole", 16_384)


async def test_a_server_with_only_ollamas_openai_address_is_reached_there(model_server):
    model_server.script(Refusal(404, body="404 page not found"), "ok")
    assert (await complete(model="ollama/m")).text == "ok"
    assert [sent.path for sent in model_server.requests] == ["/api/chat", "/v1/chat/completions"]
