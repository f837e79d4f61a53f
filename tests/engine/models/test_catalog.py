import pytest

from flowdeck.engine.flow.agents import Prices
from flowdeck.engine.models.catalog import entry_for, provider_of
from flowdeck.engine.models.prices import Tokens, cost_of
from flowdeck.engine.models.through_litellm import load_litellm


@pytest.mark.parametrize("model", ["openai/gpt-4o", "anthropic/claude-sonnet-4-5", "gemini/gemini-2.5-pro"])
@pytest.mark.parametrize("tokens", [Tokens(1000, 200), Tokens(5000, 10, cache_read=4000), Tokens(250_000, 900)])
def test_costs_agree_with_litellms_own_sums(model, tokens):
    theirs = load_litellm().cost_per_token(
        model, prompt_tokens=tokens.input, completion_tokens=tokens.output, cache_read_input_tokens=tokens.cache_read
    )
    assert cost_of(tokens, entry_for(*model.split("/")), None) == pytest.approx(sum(theirs))


def test_a_price_in_tiers_goes_by_the_length_of_the_prompt():
    tiers = [
        {"range": [0, 100], "input_cost_per_token": 1, "output_cost_per_token": 2},
        {"range": [100, 900], "input_cost_per_token": 3, "output_cost_per_token": 4},
    ]
    assert [cost_of(Tokens(size, 1), {"tiered_pricing": tiers}, None) for size in (100, 101)] == [102, 307]


@pytest.mark.parametrize("model", ["openai/mine", "openai/claude-sonnet-4-5", "ollama/llama3", "openai/sample_spec"])
def test_an_unknown_price_is_not_zero(model):
    assert cost_of(Tokens(10, 5), entry_for(*model.split("/")), None) is None


def test_a_users_own_price_wins_and_may_be_zero():
    assert cost_of(Tokens(10, 5), entry_for("openai", "gpt-4o"), Prices(input=0, output=0)) == 0


def test_a_bare_name_finds_its_provider():
    names = ["gpt-4o", "claude-sonnet-4-5", "gemini-2.5-pro", "mine"]
    assert list(map(provider_of, names)) == ["openai", "anthropic", "vertex_ai", None]
