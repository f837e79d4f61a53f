import pytest

from tests.support.yaml_flows import run_yaml

WIDE = """
    budget: {%s}
    model: {model: openai/priced, prices: {input: 1, output: 1}}
    steps: [{loop: {over: [1, 2, 3, 4, 5, 6], parallel: true, max_workers: 6}, steps: [{action: "Item {{item}}"}]}]
"""


@pytest.mark.parametrize(("budget", "calls"), [("tokens: 30", 2), ("usd: 0.000001", 1)])
def test_a_small_budget_holds_a_wide_loop_from_its_first_call(model_server, budget, calls):
    assert (run_yaml(WIDE % budget).status, len(model_server.requests)) == ("limit", calls)


def test_a_run_that_ends_past_its_budget_says_so(model_server):
    result = run_yaml(WIDE % "tokens: 80")

    assert (result.status, result.warnings) == (
        "completed",
        [
            "The last calls took the run to 90 tokens, past its budget of 80. "
            "Calls that were sent still finish, so leave room for them in `budget`."
        ],
    )
