import asyncio
from pathlib import Path

from flowdeck.engine import load_flow
from flowdeck.engine.api.client import Client
from flowdeck.engine.api.launching import Launch
from tests.support.model_server import KEY
from tests.support.yaml_flows import write

FLOW = """
    name: Release notes
    model: openai/gpt-4o-mini
    agents: {scout: {instructions: Look.}, writer: {instructions: Write.}}
    steps:
      - {name: gather, agent: scout, action: Gather}
      - {name: draft, agent: writer, action: "Draft in a {{tone}} way"}
"""


def test_forks_are_told_apart_in_the_list_and_compared(flowdeck, model_server, monkeypatch):
    model_server.script(lambda request: f"{request.body['model']}: {request.prompt.splitlines()[0]}")
    first = flowdeck("run", write("flow.yaml", FLOW), "--var", "tone=formal", "--json").json["id"]
    forks = [
        flowdeck("rerun", first, "--model", model, "--var", f"tone={tone}", "--json").json
        for model, tone in (("openai/gpt-4o-mini", "casual"), ("openai/gpt-4o", "formal"), ("openai/gpt-4o", "casual"))
    ]
    assert [fork["usage"]["calls"] for fork in forks] == [1, 2, 2]
    monkeypatch.setenv("COLUMNS", "80")
    lines = flowdeck("runs").out.splitlines()
    assert max(map(len, lines)) <= 80
    assert [line.split("Release notes")[1].strip() for line in lines[1:]] == [
        "gpt-4o tone=casual",
        "gpt-4o tone=formal",
        "gpt-4o-mini tone=casual",
        "gpt-4o-mini tone=formal",
    ]

    Path("flow.yaml").write_text(Path("flow.yaml").read_text().replace("Write.", "Write well."))
    fork = flowdeck("rerun", first, "--model", "writer=openai/gpt-4o", "--var", "tone=warm", "--json").json["id"]
    listed = flowdeck("runs", "--json").json[0]
    assert (listed["models"], listed["agent_models"], listed["given_variables"]) == (
        ["openai/gpt-4o-mini", "openai/gpt-4o"],
        {"writer": "openai/gpt-4o"},
        {"tone": "warm"},
    )
    text = flowdeck("compare", first[:6], fork).out
    for part in (
        "≠ model: openai/gpt-4o-mini → openai/gpt-4o-mini, writer=openai/gpt-4o",
        "≠ tone: formal → warm",
        "≠ flow text: flow.yaml +1 -1",
        "counting what was reused",
        "Steps: 1 of 2 differ, 1 reused",
        "+ gpt-4o: Draft in a warm way",
    ):
        assert part in text
    data = flowdeck("compare", first, fork, "--json").json
    assert [each["what"] for each in data["differences"]] == ["model", "variable", "file"]
    assert [(step["address"], step["change"]) for step in data["steps"][1:]] == [
        ("gather", "reused"),
        ("draft", "changed"),
    ]
    assert "are the same" in flowdeck("compare", first, first, "--headless").out
    assert flowdeck("compare", first, "nothing").code == 2
    for words in (["--model", "a", "--model", "b"], ["--model", "writer="], ["--model", "=a"], ["--model", "writr=a"]):
        assert flowdeck("rerun", first, *words).code == 2


def test_a_list_stays_small_and_shows_no_key_whatever_was_given(flowdeck, model_server, store):
    write("flow.yaml", "steps: [{set: {a: 1}}]")
    texts = [f"{'x' * 65} {KEY} {'y' * 50_000}{end}" for end in "12"]
    ids = [flowdeck("run", "flow.yaml", "--var", f"text={text}", "--json").json["id"] for text in texts]
    saved = store.saved_summary(ids[0])
    listed, as_json = flowdeck("runs").out, flowdeck("runs", "--json")
    assert len(saved) < 2000 and len({line.split("text=")[1] for line in listed.splitlines()[1:]}) == 2
    assert as_json.json[0]["given_variables"]["text"].endswith("y2")
    assert KEY[:10] not in saved.decode() + listed + as_json.out + flowdeck("compare", *ids).out


def test_a_run_with_no_saved_summary_is_listed_alike(store):
    flow = load_flow(write("flow.yaml", f"steps: [{{set: {{a: 1}}}}]\n# {'long ' * 300}"))
    given = Launch(variables={"text": "word " * 1000})
    client = Client(store)
    done, unstarted = client.runs.launch(flow, given), client.runs.launch(flow, given)
    asyncio.run(client.runs.host(done))
    one, other = client.history.summary(done), client.history.summary(unstarted)
    assert (one.given_variables, one.flow_version) == (other.given_variables, other.flow_version)
    assert other.given_variables["text"].startswith("word word") and other.flow_version
