"""What a call cost, and what the cache saved."""

from datetime import UTC, datetime

import pytest

from flowdeck.engine import Agent, AgentFlow
from flowdeck.engine.models.catalog import entry_for
from flowdeck.engine.models.prices import Tokens, cost_of, usage_of
from flowdeck.tui.cli.outcome import headline
from tests.support.gateway import CLAUDE, complete
from tests.support.model_server import Answer, events
from tests.support.scripted import view_of

TOKENS = {"prompt_tokens": 10, "completion_tokens": 5}


@pytest.mark.parametrize(
    ("model", "usage", "cost"),
    [
        ("openrouter/unlisted", {"cost": 0.25}, 0.25),
        ("openrouter/deepseek/deepseek-v4-flash", {"cost": 0}, 0),
        ("openrouter/m", {"cost": 0.05, "is_byok": True, "cost_details": {"upstream_inference_cost": 1}}, 1.05),
        ("xai/grok-4.7", {"cost_in_usd_ticks": 2_500_000_000}, 0.25),
        ("openai/m", {"cost": {"total_cost": 0.25}}, 0.25),
        ("openai/m", {"cost": "free"}, None),
    ],
    ids=str,
)
async def test_a_providers_own_figure_wins_over_the_table(model_server, model, usage, cost):
    model_server.script(Answer("hi", usage=TOKENS | usage))
    assert (await complete(model=model)).usage.cost == cost
    assert (await complete(model=model, prices={"input": 0, "output": 1e6})).usage.cost == 5


async def test_tokens_that_show_only_in_the_total_are_counted(model_server):
    model_server.script(Answer("hi", usage=TOKENS | {"total_tokens": 115}))
    assert (await complete(model="openai/gemini-3.8-flash")).usage.output_tokens == 105


async def test_a_deployment_is_priced_as_the_model_that_answered(model_server):
    choice = {"delta": {"content": "hi"}, "finish_reason": "stop"}
    model_server.script(events({"model": "gpt-4o", "choices": [choice], "usage": TOKENS}))
    assert (await complete(model="azure/mine")).usage.cost == pytest.approx(10 * 2.5e-6 + 5 * 10e-6)


@pytest.mark.parametrize(("day", "hour", "share"), [(21, 2, 1), (21, 0, 0.5), (21, 23, 0.5), (21, 6, 1), (26, 2, 0.5)])
def test_off_peak_hours_cost_less(day, hour, share):
    at = datetime(2026, 12, day, hour, tzinfo=UTC)
    cost = cost_of(Tokens(1000, 100), entry_for("deepseek", "deepseek-v4-flash"), None, at)
    assert cost == pytest.approx(share * (1000 * 3e-7 + 100 * 1.2e-6))


def test_writing_the_cache_counts_against_what_it_saves():
    usage = usage_of(Tokens(1000, 0, cache_written=1000), entry_for(*CLAUDE.split("/")), None)
    assert usage.cache_savings == pytest.approx(1000 * (2e-6 - 2.5e-6))


def test_the_cached_share_and_its_saving_are_shown(model_server):
    model_server.script(Answer("hi", usage=(100_000, 5, 80_000)))
    result = AgentFlow(steps=[Agent()], model=CLAUDE).run("go")
    assert (result["usage"]["cached_tokens"], result["usage"]["cache_savings"]) == (80_000, 0.152)
    assert "80% cached, saving $0.152" in headline(view_of(result))
