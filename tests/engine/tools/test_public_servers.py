"""Several writes in one turn, on the public MCP servers that `make test-mcp` installs."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from flowdeck.engine import Agent, AgentFlow, approve
from tests.support.model_server import Answer

pytestmark = pytest.mark.mcp


def installed(program, *arguments, **more):
    return {"command": [str(Path(os.environ["MCP_SERVERS"], program)), *arguments], **more}


@pytest.fixture
def one_turn(model_server):
    """Makes the calls in one turn, approves each confirmation from the last to the first, and gives the results."""

    def run(server, tools, calls, confirmations=0):
        model_server.script(Answer(calls=calls), "done")
        flow = AgentFlow(steps=[Agent(tools=tools)], mcp_servers={"public": server})
        result = flow.run("go")
        assert len(result.reviews) == confirmations
        for review in reversed(result.reviews):
            approve(review.id)
            result = flow.resume(result.id)
        assert (result.status, result.warnings) == ("completed", [])
        return model_server.requests[-1].tool_results

    return run


@pytest.fixture
def filesystem():
    return installed("node_modules/.bin/mcp-server-filesystem", str(Path.cwd()))


def test_three_edits_of_one_file_all_hold(one_turn, filesystem):
    (path := Path("notes.txt").absolute()).write_text("one\ntwo\nthree\n")
    edits = [{"oldText": word, "newText": word.upper()} for word in ("one", "two", "three")]
    calls = [("edit_file", {"path": str(path), "edits": [edit]}) for edit in edits]
    results = one_turn(filesystem, ["public"], [*calls, ("read_text_file", {"path": str(path)})])
    assert path.read_text() == results[-1] == "ONE\nTWO\nTHREE\n"


def test_the_servers_write_file_asks_and_the_last_write_stands(one_turn, filesystem):
    path = Path("notes.txt").absolute()
    one_turn(filesystem, ["write_file"], [("write_file", {"path": str(path), "content": text}) for text in "abc"], 3)
    assert path.read_text() == "c"


def test_three_memories_are_all_kept(one_turn):
    path = Path("memory.jsonl").absolute()
    server = installed("node_modules/.bin/mcp-server-memory", env={"MEMORY_FILE_PATH": str(path)})
    people = [{"name": name, "entityType": "person", "observations": []} for name in ("Ada", "Bo", "Cy")]
    one_turn(server, ["public"], [("create_entities", {"entities": [person]}) for person in people])
    assert [json.loads(line)["name"] for line in path.read_text().splitlines()] == ["Ada", "Bo", "Cy"]


def test_three_commits_each_hold_their_own_file(one_turn):
    def git(*arguments):
        return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout

    git("init")
    git("config", "user.name", "Ada")
    git("config", "user.email", "ada@example.com")
    calls, repository = [], {"repo_path": str(Path.cwd())}
    for name in "abc":
        Path(name).write_text(name)
        calls += [("git_add", repository | {"files": [name]}), ("git_commit", repository | {"message": f"add-{name}"})]
    one_turn(installed("python/bin/mcp-server-git"), ["public"], calls)
    assert git("log", "--reverse", "--format=%s", "--name-only").split() == ["add-a", "a", "add-b", "b", "add-c", "c"]
