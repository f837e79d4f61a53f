import json
import threading
from pathlib import Path

from flowdeck.engine import approve, reject, resume
from flowdeck.engine.api.client import Client
from tests.support.model_server import Answer, Refusal, delegate
from tests.support.yaml_flows import write

EVAL = ("eval", "flow.yaml", "--data", "rows.csv", "--expect", "label")


def write_cases():
    write("flow.yaml", "steps: [{action: 'Sum up {{input}}'}, {action: Sort}]")
    write("rows.csv", "input,label\ncase a,a\ncase b,b\ncase c,x\n")


def last_word(asked):
    return asked.prompt.split()[-1]


def test_one_budget_covers_the_matrix_and_the_score_gives_an_exit_code(flowdeck, model_server):
    write_cases()
    model_server.script(last_word)
    matrix = (*EVAL, "--model", "openai/small", "--model", "openai/large")

    short = flowdeck(*matrix, "--budget", "calls=5", "--json")
    assert (short.code, short.json["status"], len(model_server.requests)) == (4, "limit", 5)
    assert "6 runs (3 rows × 2 combinations)" in short.err.splitlines()[0]

    whole = flowdeck("resume", eval_id := short.json["id"], "--budget", "calls=12")
    assert (whole.code, len(model_server.requests), whole.out.count(" 2/3 ")) == (0, 12, 2)
    assert "within the noise" in whole.out
    assert [flowdeck(*matrix, "--min-score", least).code for least in ("0.6", "0.7", "90")] == [0, 1, 2]
    assert "'c', and not 'x'" in flowdeck("show", eval_id).out
    assert flowdeck("rerun", eval_id, "--json").json["paid"]["calls"] == 0

    row = flowdeck("show", eval_id, "--json").json["cells"][0][0]["run"]
    assert (flowdeck("runs", "--json").json, eval_id in flowdeck("runs", "--evals").out) == ([], True)
    assert (flowdeck("prune").code, flowdeck("show", row).code) == (0, 0)
    assert "Deleted 4 evals" in flowdeck("prune", "--older-than", "0").err
    assert (flowdeck("show", row).code, flowdeck("show", eval_id).code) == (2, 2)


def test_after_a_kill_only_the_call_in_flight_is_made_again(flowdeck, start, model_server):
    write_cases()
    model_server.script(last_word, last_word, last_word, Answer("held", hold=(hold := threading.Event())), last_word)
    process = start(*EVAL, "--workers", "1")
    model_server.wait_for_requests(4)
    process.kill()
    process.wait()
    hold.set()

    with Client() as client:
        [killed] = client.evals.summaries()
    again, resumed = flowdeck(*EVAL, "--json"), flowdeck("resume", killed.id, "--json")

    assert (killed.status, again.json["paid"]["calls"], len(model_server.requests)) == ("interrupted", 3, 7)
    assert [said.json["results"][0]["passed"] for said in (again, resumed)] == [2, 2]


def test_the_export_of_a_reviewed_batch_is_a_data_set_as_it_is(flowdeck, model_server):
    def sort(asked):
        kind = "spam" if "backlinks" in asked.prompt else "request"
        return Refusal(400) if "broken" in asked.prompt else json.dumps({"kind": kind, "urgency": "high"})

    model_server.script(sort, to="You sort")
    model_server.script(delegate(billing="Answer"), to="Hand the message")
    model_server.script("A draft.", to="You draft")
    subjects = ["-5 dollars", "Edit me", "Drop me", "Reject me", "broken", "backlinks"]
    write("tickets.csv", "subject,status\n" + "".join(f"{subject},new\n" for subject in subjects))
    run = flowdeck("run", "ticket-batch", "tickets.csv", "--json").json
    kept, edited, dropped, rejected = (
        review["id"] for review in sorted(run["reviews"], key=lambda one: one["address"])
    )
    approve(kept)
    approve(edited, edit="A better reply.")
    reject(dropped, drop=True)
    resume(reject(rejected))
    flowdeck("export", run["id"], "--output", "audit.csv")
    prompts, files = {request.prompt for request in model_server.requests}, set(Path().iterdir())

    def scored(column):
        said = flowdeck("eval", "ticket-batch", "--data", "audit.csv", "--expect", column, "--json")
        return {
            row["number"]: cell["verdict"] for row, [cell] in zip(said.json["rows"], said.json["cells"], strict=True)
        }, said.err

    assert scored("classify.kind")[0] == {1: "passed", 2: "passed", 6: "passed"}
    verdicts, told = scored("reply")
    assert verdicts == {1: "passed", 2: "wrong"}
    assert "1 dropped, 1 rejected, 1 failed" in told
    # The prompts are those of the batch, so no output leaked, and each item was rebuilt as it had been.
    assert {request.prompt for request in model_server.requests} == prompts
    assert (flowdeck("reviews", "--json").json, set(Path().iterdir())) == ([], files)
