"""Evals on PostgreSQL."""

from flowdeck.engine import evaluate, get_run, list_reviews, list_runs, load_flow
from flowdeck.engine.api.client import Client
from tests.support.yaml_flows import write


def test_an_eval_shares_stays_out_of_lists_and_is_pruned_whole(database, model_server):
    model_server.script(lambda asked: asked.prompt.split()[-1])
    flow = load_flow(write("flow.yaml", "steps: [{action: 'Sum up {{input}}'}, {action: '{{prompt}}', review: true}]"))
    data = write("rows.csv", "input,label\ncase a,a\ncase b,x\n")

    first, again = (evaluate(flow, data, expect="label", variables={"prompt": ["Sort", "Label"]}) for _ in range(2))

    assert ([each.passed for each in again.results], first.paid.calls, again.paid.calls) == ([1, 1], 6, 0)
    assert (list_runs(), list_reviews(), get_run(row := first.cells[0][0].run).output) == ([], [], "a")
    with Client() as client:
        assert [summary.id for summary in client.evals.summaries()] == [again.id, first.id]
        client.evals.prune(0)
        assert (client.evals.summaries(), client.history.ids(row)) == ([], [])
