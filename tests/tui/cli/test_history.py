from pathlib import Path

from tests.support.yaml_flows import run_yaml, write

GREETINGS = """
    name: Greetings
    agents: {greeter: {instructions: Greet.}}
    steps:
      - name: people
        loop: {from_csv: people.csv, steps: [{name: greet, agent: greeter, action: "{{item.name}}", context: []}]}
      - if: {condition: "1 > 2", then: [{name: never, shell: "true"}]}
"""


def greet(flowdeck):
    Path("people.csv").write_text('\ufeffname,note\nAda,"a, b\nc"\nBo,\nCy,\n', encoding="utf-8")
    return flowdeck("run", write("flow.yaml", GREETINGS), "--json").json["id"]


def test_show_gives_each_row_its_address_agent_status_and_output(flowdeck, model_server):
    shown = flowdeck("show", greet(flowdeck)).out
    rows = [line.strip() for line in shown.splitlines()]
    for number, name in enumerate(("Ada", "Bo", "Cy"), 1):
        at = next(at for at, row in enumerate(rows) if row.startswith(f"✓ people/{number}/greet  agent greeter · done"))
        assert rows[at + 1] == f"output: {name}"
    assert "why: 1 > 2 is false" in rows and "· if/then  branch · not taken" in rows
    assert 'loop_outputs = ["Ada", "Bo", "Cy"]' in rows


def test_show_gives_one_step_in_full(flowdeck, model_server):
    model_server.script("word " * 100)
    run = greet(flowdeck)
    shown = flowdeck("show", run, "people/2/greet").out
    assert "System\n  Greet.\n\nUser\n  Bo\n\nOutput\n  " + "word " * 99 in shown
    assert flowdeck("show", run, "nobody").code == 2


def test_runs_lists_the_newest_first_and_says_when_there_are_more(flowdeck):
    write("flow.yaml", "{name: Quick, steps: [{set: {a: 1}}]}")
    ids = [flowdeck("run", "flow.yaml", "--json").json["id"] for _ in range(3)]
    said = flowdeck("runs", "--limit", "2")
    assert [row.split()[0] for row in said.out.splitlines()] == ["RUN", ids[2], ids[1]] and "--limit" in said.err
    assert [run["id"] for run in flowdeck("runs", "--json").json] == ids[::-1]


def test_exports_in_each_format(flowdeck, model_server):
    run = greet(flowdeck)
    assert flowdeck("export", run).out.startswith("# Greetings\n")
    assert flowdeck("export", run, "--format", "json").json["events"][0]["event"] == "RunCreated"
    write("flow.test.yaml", "- {name: no line end}" + flowdeck("export", run, "--format", "test").out)
    assert "2 passed" in flowdeck("test").out
    assert flowdeck("export", run, "--format", "pdf").code == 2


def test_prune_says_what_it_deleted_and_why_it_kept_the_rest(flowdeck):
    done = flowdeck("run", write("done.yaml", "steps: [{set: {a: 1}}]"), "--json").json["id"]
    flowdeck("run", write("waits.yaml", "steps: [{approve: Go}]"))
    assert "Deleted 0 runs" in flowdeck("prune").err
    assert flowdeck("prune", "--older-than", "nan").out == ""
    assert done in flowdeck("prune", "--older-than", "0", "--dry-run").out and flowdeck("show", done).code == 0
    said = flowdeck("prune", "--older-than", "0")
    assert "Deleted 1 run.\nKept 1 run: going, or waiting" in said.err and flowdeck("show", done).code == 2


def test_runs_are_listed_by_status_and_the_limit_counts_matches(flowdeck):
    steps = ("approve: true", "stop: {status: failed}", "approve: true", "set: {a: 1}")
    old, failed, new, _ = (run_yaml(f"steps: [{step}]").id for step in steps)

    def listed(*words):
        return [run["id"] for run in flowdeck("runs", "--json", *words).json]

    assert listed("--status", "waiting") == [new, old]
    assert listed("--status", "limit, waiting", "--status", "failed", "--limit", 2) == [new, failed]
    said = flowdeck("runs", "--status", "waiting", "--limit", 1)
    assert new in said.out and old not in said.out and "runs --status waiting --limit 10" in said.err
    assert (flowdeck("runs", "--status", "done").code, flowdeck("runs", "--status", "done", "--json").json["id"]) == (
        2,
        None,
    )
