"""`approvers` on the command line."""

from flowdeck.engine import get_run
from flowdeck.engine.api.runs import Runs
from flowdeck.engine.base.accounts import account_name
from tests.support.yaml_flows import run_yaml


def test_the_list_is_shown_and_holds_for_one_answer_and_for_many(flowdeck, monkeypatch):
    monkeypatch.setattr(Runs, "wake", lambda *_, **__: None)
    flow = "steps: [{loop: {over: people, parallel: true}, steps: [{shell: echo, review: {approvers: '{{item}}'}}]}]"
    waiting = run_yaml(flow, people=[account_name(), "ana"])
    mine, anas = sorted(waiting.reviews, key=lambda review: review.address)
    assert "Only ana may answer." in flowdeck("reviews").out
    assert flowdeck("reviews", anas.id, "--json").json[0]["approvers"] == ["ana"]

    for words in (["approve", anas.id], ["reject", anas.id, "--drop"], ["approve", mine.id, anas.id]):
        said = flowdeck(*words, "--json")
        assert (said.code, said.json["failure"]["code"]) == (2, "not_allowed")
    assert len(get_run(waiting.id).reviews) == 2

    said = flowdeck("approve", "--run", waiting.id, "--all")
    assert (said.code, "Left open: 1 review" in said.err, get_run(waiting.id).reviews) == (0, True, [anas])
    assert flowdeck("approve", "--run", waiting.id, "--all").code == 2
