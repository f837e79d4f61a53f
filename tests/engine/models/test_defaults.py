"""The default model, and the warnings about models that close."""

from pathlib import Path

import pytest

from flowdeck.engine import Agent, AgentFlow, rerun
from flowdeck.engine.api.flows import check_file, check_models
from flowdeck.engine.journal.events import Definition, Plan, RunCreated
from flowdeck.engine.models.api_keys import providers_with_keys
from flowdeck.engine.models.catalog import model_info, models_of
from flowdeck.engine.models.choice import default_model
from flowdeck.engine.models.providers import PROVIDERS
from tests.support.gateway import CLAUDE


@pytest.mark.parametrize(
    ("environment", "model"),
    [
        ({}, "openai/gpt-6-luna"),
        ({"ANTHROPIC_API_KEY": "k", "OPENAI_API_KEY": " "}, CLAUDE),
        ({"ANTHROPIC_API_KEY": "k", "OPENAI_API_KEY": "k"}, "openai/gpt-6-luna"),
        ({"GOOGLE_API_KEY": "k"}, "gemini/gemini-3.8-flash"),
        ({"GOOGLE_API_KEY": "k", "FLOWDECK_MODEL": "ollama/m"}, "ollama/m"),
    ],
    ids=str,
)
def test_the_default_follows_the_key_that_is_set(environment, model):
    assert default_model(environment) == model


def test_every_default_is_priced_calls_tools_and_has_no_end_in_sight():
    for name, provider in PROVIDERS.items():
        if provider.default_model:
            info = model_info(name, provider.default_model)
            assert info.calls_tools and info.output_price and not info.closes_on, name


def test_a_run_keeps_its_default_when_the_keys_change(model_server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    flow = AgentFlow(steps=[Agent()])
    first = flow.run("hi")
    monkeypatch.setenv("OPENAI_API_KEY", "now-there-is-one")
    assert rerun(first.id, flow=flow).saved.calls == 1
    assert [sent.path for sent in model_server.requests] == ["/v1/messages"]


@pytest.mark.parametrize(
    ("models", "kept"), [(["openai/gpt-4o-mini"], "openai/gpt-4o-mini"), ([], "openai/gpt-6-luna")]
)
def test_a_run_with_no_default_on_record_keeps_the_first_one_if_it_used_it(models, kept):
    earlier = RunCreated(
        name="", plan=Plan(key="", name="", kind=""), definition=Definition(), folder="", models=models
    )
    assert default_model({}, earlier) == kept


def test_check_names_each_closing_model_and_its_successor_where_it_is_written():
    Path("flow.yaml").write_text(
        """model: gpt-4o-mini
agents:
  a:
    instructions: Help.
    llm:
      model: openai/gpt-6-luna
      fallbacks: [anthropic/claude-sonnet-4-5]
steps: [{agent: a}, {action: Hi}, {agent: a}]
"""
    )
    first, second = check_models(check_file("flow.yaml").flow, Path())
    assert (first.line, second.line) == (1, 7)
    assert first.message.endswith("on 2027-01-14. Its successor is openai/gpt-6-luna.")
    assert second.message.endswith(f"on 2026-11-30. Its successor is {CLAUDE}.")


def test_what_is_usable_here_can_be_listed():
    assert providers_with_keys({"GOOGLE_API_KEY": "k", "GROQ_API_KEY": ""}) == {"gemini": "GOOGLE_API_KEY"}
    sonnet = next(info for info in models_of("anthropic") if info.model == CLAUDE)
    assert (sonnet.context_window, sonnet.input_price, sonnet.output_price) == (1_000_000, 2, 10)
