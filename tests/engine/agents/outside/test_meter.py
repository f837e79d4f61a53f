import pytest

from flowdeck.engine.agents.outside.connection import PromptResponse
from flowdeck.engine.agents.outside.replies import Meter


@pytest.mark.parametrize(
    ("parts", "expected"), [({}, (120, 0)), ({"inputTokens": 100}, (100, 20)), ({"outputTokens": 20}, (100, 20))]
)
def test_the_total_makes_up_for_a_count_that_an_agent_leaves_out(parts, expected):
    meter = Meter(0)
    meter.take(PromptResponse.model_validate({"stopReason": "end_turn", "usage": {"totalTokens": 120, **parts}}))
    assert (meter.usage().input_tokens, meter.usage().output_tokens) == expected
