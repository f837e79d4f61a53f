import pytest

from flowdeck.engine.journal.rerun_plan import CallRange, CostRange, RerunPlan
from flowdeck.tui.shared.plan_wording import cost_line
from tests.support.yaml_flows import write

TRIAGE = """\
    model: {model: openai/own, prices: {input: 100, output: 200}}
    steps:
      - name: triage
        loop: {from_file: tickets.txt, parallel: true}
        steps:
          - {name: sort, action: "Sort {{item}} {{how}}"}
          - {name: reply, action: Reply}
      - {name: send, shell: [echo, sent]}
    """


def test_a_plan_as_text_and_as_json(flowdeck, model_server):
    write("tickets.txt", "".join(f"ticket {number}\n" for number in range(6)))
    run_id = flowdeck("run", write("flow.yaml", TRIAGE), "--var", "how=quickly", "--json").json["id"]
    arguments = ("rerun", run_id, "--plan", "--var", "how=well")

    said, data = flowdeck(*arguments), flowdeck(*arguments, "--json").json

    assert (said.code, said.err) == (0, "")
    assert said.out.splitlines() == [
        "Runs again",
        "  triage/*/sort ×6  model call openai/own",
        '    its prompt has changed: "quickly" is now "well"',
        "    - Sort ticket 0 quickly",
        "    + Sort ticket 0 well",
        "",
        "May run again",
        "  triage/*/reply ×6  model call openai/own",
        "    it depends on the new result of triage/*/sort",
        "",
        "Reused",
        "  send (command)",
        "",
        "It makes 6 to 12 model calls, for about $0.0096 to $0.031.",
    ]
    assert [len(data[name]) for name in ("reused", "again", "maybe")] == [1, 6, 6]
    assert data["again"][0].items() >= {"address": "triage/1/sort", "kind": "model"}.items()
    assert data["cost"].keys() == {"low", "high"}
    assert (len(flowdeck("runs", "--json").json), len(model_server.requests)) == (1, 12)
    assert flowdeck(*arguments, "--detach").code == 2


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [(1e-5, 7e-5, "less than $0.0001"), (1e-5, 4e-4, "up to about $0.0004"), (2.9e-4, 3.1e-4, "about $0.0003")],
)
def test_a_small_cost_reads_as_one_figure(low, high, words):
    cost, calls = CostRange(low=low, high=high), CallRange(low=1, high=1)
    plan = RerunPlan(run="", reused=[], again=[], maybe=[], reads=[], cost=cost, calls=calls, unpriced=[])
    assert cost_line(plan) == f"It makes 1 model call, for {words}."
