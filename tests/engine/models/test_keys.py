import sys
from pathlib import Path

import pytest

from flowdeck.engine import LLM, Agent, AgentFlow, UsageError, list_runs
from flowdeck.engine.models.api_keys import MissingKeyError, required_keys
from flowdeck.engine.models.faults import hide_keys
from flowdeck.engine.models.providers import PROVIDERS
from flowdeck.engine.models.through_litellm import load_litellm
from flowdeck.engine.store.base import home
from tests.support.model_server import KEY, Answer, Refusal

LOCAL = "http://127.0.0.1:1/v1"


def refusal(llm, **environment):
    with pytest.raises(MissingKeyError, match="--rehearse") as raised:
        required_keys([LLM.model_validate(llm)], environment)
    return str(raised.value)


@pytest.mark.parametrize(
    ("model", "variable"),
    [
        ("openai/gpt-4o-mini", "OPENAI_API_KEY"),
        ("gpt-4o", "OPENAI_API_KEY"),
        ("gpt-99", "OPENAI_API_KEY"),
        ("claude-sonnet-4-5", "ANTHROPIC_API_KEY"),
        ("gemini/gemini-2.5-pro", "GEMINI_API_KEY"),
        ("openrouter/meta-llama/llama-3-8b", "OPENROUTER_API_KEY"),
        ("hosted_vllm/mine", "HOSTED_VLLM_API_BASE"),
        ({"model": "ollama/llama3.2", "api_key_env": "MINE"}, "MINE"),
        ({"model": "ollama/llama3.2", "fallbacks": ["groq/llama"]}, "GROQ_API_KEY"),
    ],
    ids=str,
)
def test_the_variable_to_set_is_named_without_litellm(monkeypatch, model, variable):
    monkeypatch.delattr("flowdeck.engine.models.api_keys.load_litellm")
    assert f"Set {variable}" in refusal(model, OPENAI_API_KEY=" ")


def test_litellm_names_the_variable_of_a_rarer_provider():
    assert "REPLICATE_API_KEY" in refusal("replicate/some-model")
    assert required_keys([LLM(model="replicate/some-model")], {"REPLICATE_API_KEY": "k"}) == ["REPLICATE_API_KEY"]


def test_litellm_knows_every_common_provider():
    assert [name for name in PROVIDERS if name not in load_litellm().provider_list] == []


@pytest.mark.parametrize(
    ("llm", "environment", "names"),
    [
        ("ollama/llama3.2", {}, []),
        ("llamafile/any", {}, []),
        ("bedrock/any", {}, []),
        ("openai/smollm2", {"OPENAI_BASE_URL": LOCAL}, []),
        ({"model": "smollm2", "base_url": LOCAL}, {}, []),
        ("anthropic/claude", {"ANTHROPIC_AUTH_TOKEN": "t"}, []),
        ("gemini/gemini-2.5-pro", {"GOOGLE_API_KEY": "k"}, ["GOOGLE_API_KEY"]),
        ({"model": "gpt-4o", "api_key_env": "MINE"}, {"MINE": "k", "OPENAI_API_KEY": "k"}, ["MINE"]),
    ],
    ids=str,
)
def test_a_usable_model_gives_the_variables_that_a_resume_will_need(llm, environment, names):
    assert required_keys([LLM.model_validate(llm)], environment) == names


def test_openais_own_models_need_a_key_at_any_address():
    assert "any text will do" in refusal("openai/gpt-4o-mini", OPENAI_BASE_URL=LOCAL)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("llama3", "Write PROVIDER/MODEL"),
        ("openai/", "Write PROVIDER/MODEL"),
        ("antropic/claude", "Write anthropic/claude"),
        ("OpenAI/gpt-4o", "Write openai/gpt-4o"),
        ("TheBloke/Mistral-7B", "write openai/TheBloke/Mistral-7B and set OPENAI_BASE_URL"),
    ],
)
def test_a_name_that_cannot_be_placed_says_how_to_write_it(model, words):
    assert words in refusal(model)


@pytest.mark.parametrize("url", ["localhost:8080/v1", "http://", "http://host:port/v1", "http://[::1"])
def test_a_base_url_must_be_an_address(url):
    assert "OPENAI_BASE_URL must be an address" in refusal("openai/m", OPENAI_BASE_URL=url)


def test_a_misplaced_or_damaged_key_is_refused_and_not_quoted():
    messages = [
        refusal({"model": "gpt-4o", "api_key_env": KEY}),
        refusal({"model": "gpt-4o", "options": {"api_key": KEY}}),
        refusal("gpt-4o", OPENAI_API_KEY=f"“{KEY}”"),
    ]
    assert not any(KEY in message for message in messages)


def test_a_run_stops_before_any_step_and_names_every_missing_key():
    flow = AgentFlow(steps=[lambda _: Path("ran").touch(), Agent(), Agent(llm="anthropic/claude")])
    with pytest.raises(UsageError, match=r"(?s)OPENAI_API_KEY.*ANTHROPIC_API_KEY.*--rehearse"):
        flow.run("hi")
    assert not Path("ran").exists() and not list_runs()


def test_a_key_that_the_provider_repeats_never_reaches_the_store(model_server, transport):
    spelt_out = Answer(["It is ", KEY[:9], KEY[9:], " I think"], pace=0.06)
    model_server.script(spelt_out, Refusal(401, f"{KEY} is wrong, as is {KEY[:14]}****"))
    result = AgentFlow(steps=[Agent(name="first"), Agent(name="second")]).run("hi")
    assert result.variables["first_output"] == "It is [key hidden] I think"
    stored = b"".join(path.read_bytes() for path in home().rglob("*") if path.is_file())
    assert b"is wrong" in stored and KEY[:9].encode() not in stored


def test_ordinary_words_are_not_taken_for_a_key():
    said = "The test of max_tokens=4096 failed: none left... see https://example.com/api-keys"
    assert hide_keys(said, ["test-key-of-mine", "none", KEY]) == said


@pytest.mark.parametrize(
    ("model", "environment", "extra"),
    [
        ("vertex_ai/gemini-3.8-flash", {}, "vertex"),
        ("azure/d", {"AZURE_CLIENT_ID": "c", "AZURE_API_BASE": LOCAL}, "azure"),
    ],
)
def test_the_extra_that_a_sign_in_needs_is_named(monkeypatch, model, environment, extra):
    assert required_keys([LLM(model=model)], environment) == []
    monkeypatch.setitem(sys.modules, "google.auth", None)
    monkeypatch.setitem(sys.modules, "azure.identity", None)
    assert f"pip install 'flowdeck[{extra}]'" in refusal(model, **environment)


def test_a_bare_gemini_name_takes_the_key_that_is_set():
    assert required_keys([LLM(model="gemini-3.8-flash")], {"GEMINI_API_KEY": "k"}) == ["GEMINI_API_KEY"]
