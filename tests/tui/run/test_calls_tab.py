from types import SimpleNamespace

from flowdeck.tui.panels.exchanges import call_blocks
from tests.support.outside import FakeAgent, run_agent
from tests.support.scripted import view_of


def test_an_outside_agents_replies_and_calls_are_listed_in_turn():
    view = view_of(run_agent(FakeAgent(["Before.", {"run": "echo between", "unasked": True}, "After."])))
    feed = SimpleNamespace(view=view, seconds_of=lambda node: 0)

    shown = "\n".join(block.text for block in call_blocks(feed, view.nodes["work"]))

    assert shown.index("Before.") < shown.index("Result\nbetween") < shown.index("After.")
