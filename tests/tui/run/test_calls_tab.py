from types import SimpleNamespace

from flowdeck.tui.panels.exchanges import call_blocks
from tests.support.outside import FakeAgent, run_agent
from tests.support.scripted import view_of


def test_an_outside_agents_replies_and_calls_are_listed_in_turn():
    view = view_of(run_agent(FakeAgent(["Before.", {"run": "echo between", "unasked": True}, "After."])))

    shown = [block.text.strip() for block in call_blocks(SimpleNamespace(view=view), view.nodes["work"])]

    assert [text for text in shown if text in ("Before.", "between", "After.")] == ["Before.", "between", "After."]
