"""Outside agents, checks, file changes, attachments, follow-ups and forks, through the command line."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.documents import binaries_in, image_bytes, pdf_bytes
from tests.support.model_server import call
from tests.support.outside import FakeAgent

FLOW = """
    model: openai/mock
    agents:
      coder: {acp: COMMAND}
      writer: {instructions: You write., tools: [write_file]}
    steps:
      - name: code
        agent: coder
        action: Fix it
        attach: []
        verify: [{shell: [grep, -q, right, code.txt]}]
      - name: pages
        loop: {over: [1, 2, 3], parallel: true}
        steps: [{name: read, action: "Read {{item}}", attach: [scan.pdf]}]
      - {name: write, agent: writer, action: Write it up, verify: [{judge: It is short}]}
"""
VERDICT = '{"approved": true, "reason": "ok"}'
EDIT = [{"edit": "code.txt", "old": "old", "new": "wrong"}, "Done."]
MEND = [{"edit": "code.txt", "old": "wrong", "new": "right", "unasked": True}, "Mended."]


@pytest.fixture(params=["postgres", "temporal"])
def place(request):
    """A project, and the flags that start a run there."""
    if request.param == "postgres":
        return request.getfixturevalue("project"), []
    cluster = request.getfixturevalue("cluster")
    return cluster, ["--temporal", cluster.workers.address]


def test_a_run_with_an_outside_agent_is_followed_up_planned_forked_and_undone(place, model_server):
    project, flags = place
    command = project.command
    # It asks for its edit again once it has been told of the answer.
    coder = FakeAgent(EDIT, EDIT, MEND, ["As I said."])
    project.write(FLOW.replace("COMMAND", coder.command))
    project.write(f"OPENAI_BASE_URL={model_server.url}", ".env")
    Path("code.txt").write_text("old\n")
    Path("photo.png").write_bytes(image_bytes())
    Path("scan.pdf").write_bytes(pdf_bytes("scan"))
    model_server.script(lambda request: VERDICT if "It is short" in str(request.body) else "Seen.")
    model_server.script(call("write_file", path="notes.md", content="note\n" * 999), "Written.", to="You write")

    run = command("run", "flow.yaml", "--attach", "photo.png", "--json", *flags, code=3)
    assert "+wrong" in run["reviews"][0]["diff"]
    command("approve", run["reviews"][0]["id"])
    command("approve", command("watch", run["id"], "--json", code=3)["reviews"][0]["id"])
    run = command("watch", run["id"], "--json")
    assert (run["output"], run["warnings"], Path("code.txt").read_text()) == ("Written.", [], "right\n")
    assert [len(binaries_in(request.body)) for request in model_server.requests[:4]] == [2, 2, 2, 1]
    changed = command("changes", run["id"], "--json")["files"]
    assert [(file["path"], file["state"]) for file in changed] == [("code.txt", "applied"), ("notes.md", "applied")]
    project.write(command("export", run["id"], "--format", "test"), "flow.test.yaml")
    command("test", "flow.yaml")

    assert command("say", run["id"], "Why?", "--to", "code", "--json")["output"] == "As I said."
    assert set(coder.logged("loaded")) == {"session-1"}
    assert command("say", run["id"], "More?", "--to", "write", "--json")["output"] == "Written."
    assert binaries_in(model_server.sent_to("You write")[-1].body) == binaries_in(model_server.requests[3].body)

    forking = ["rerun", run["id"], "--model", "judge=openai/other", "--json"]
    assert [entry["address"] for entry in command(*forking, "--plan")["again"]] == ["code/~verify-2/shell"]
    asked, prompted = len(model_server.requests), len(coder.prompts)
    fork = command(*forking)
    assert [request.body["model"] for request in model_server.requests[asked:]] == ["other"]
    assert (fork["output"], len(coder.prompts)) == ("Written.", prompted)

    assert command("undo", fork["id"], "--json")["undone"] == ["code.txt", "notes.md"]
    assert (Path("code.txt").read_text(), Path("notes.md").exists(), coder.survivors) == ("old\n", False, [])


def test_an_outside_agent_needs_the_folder_and_undo_says_that_a_workers_copy_is_out_of_reach(idle_cluster, monkeypatch):
    project, coder = idle_cluster, FakeAgent(MEND)
    project.write(
        f"agents: {{coder: {{acp: {coder.command}}}}}\nsteps: [{{agent: coder, action: Go}}]", "mine/flow.yaml"
    )
    project.write("wrong\n", "mine/code.txt")
    Path("coder.json").rename("mine/coder.json")
    with monkeypatch.context() as patch:
        patch.chdir("mine")
        view = project.submit()
    copy = Path("mine").rename("copy").absolute()
    project.workers.start()
    assert "mine, is not there" in project.until().stopped.error

    project.workers.end(by=signal.SIGTERM)
    shutil.copytree(copy, "mine")
    project.workers.start(1, "--folder", copy)
    assert project.command("resume", view.id, "--json")["output"] == "Mended."

    assert "git apply --reverse" in project.command("undo", view.id)
    assert (copy / "code.txt").read_text() == "right\n"
    diff = project.command("changes", view.id, "--json")["diff"]
    subprocess.run(["git", "apply", "--reverse"], input=diff, text=True, cwd=copy, check=True)
    assert (copy / "code.txt").read_text() == "wrong\n"
