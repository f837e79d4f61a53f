"""Writes the stores that later versions must open: `python -m scripts.store_fixture NAME`, once for each format.

It runs the flow in tests/fixtures/NAME, which starts as a copy of the wide fixture's. It runs from the folder /fixture,
so that the stores name no path of this machine.
"""

import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from flowdeck.engine import approve, load_flow, reject, resume
from tests.support.model_server import Answer, ModelServer, Refusal, call, delegate
from tests.support.released import FIXTURES, WIDE
from tests.support.servers import running_postgres

FOLDER = Path("/fixture")


def after_tools(first, answer):
    return lambda asked: answer if asked.tool_results else first


def assistant(asked):
    if "Does the result do" in asked.prompt:
        return '{"approved": true, "reason": "It does."}'
    if "Pick the next task" in asked.prompt:
        task = "first" if '"completed"' in asked.prompt else "second"
        return f'{{"action": "execute", "task_id": "{task}"}}'
    if asked.prompt.startswith("Polish"):
        return "It is done." if "Rough." in asked.prompt else "Rough."
    return f"Re: {asked.prompt.splitlines()[0]}"


def clerk(asked):
    turns = [call("shout", text="filed"), call("stamp", text="FILED"), "Filed."]
    return turns[len(asked.tool_results)]


def crew(asked):
    turns = [
        call("create_task", title="Write", assignee="writer"),
        call("execute_task", task_id="Write"),
        call("mark_all_complete", summary="The crew is done."),
    ]
    return turns[len(asked.tool_results)]


def script(server: ModelServer) -> None:
    server.script(assistant)
    server.script(after_tools(call("shout", text="notes"), "Written."), to="You write.")
    server.script(clerk, to="You file things")
    server.script("Not a label.", "right", '{"decision": "no", "response": "Longer."}', "yes", to="You sort")
    server.script(after_tools(delegate(writer="Draft"), "The notes."), to="You lead the desk")
    server.script(delegate(writer="Take it"), to="You keep the door")
    server.script(after_tools(call("delegate_task_to_members", task="Weigh"), "Agreed."), to="You chair the panel")
    server.script(crew, to="You run the crew")
    server.script(after_tools(delegate(clerk="File it"), "It is filed."), to="You run the office")


def past_the_review(server: ModelServer, name: str) -> str:
    """The id of a run whose draft was sent back once, and then edited and approved."""
    script(server)
    first = load_flow(FOLDER / "flow.yaml").run(name)
    second = resume(reject(first.reviews[0].id, note="Shorter"))
    return approve(second.reviews[0].id, edit="Edited draft.")


def write_runs(server: ModelServer) -> None:
    resume(approve(resume(past_the_review(server, "completed")).reviews[0].id))

    resume(past_the_review(server, "waiting"))

    waiting = resume(past_the_review(server, "failed"))
    server.script(Refusal(400, "The model is away."), to="You run the office")
    resume(approve(waiting.reviews[0].id))

    waiting = resume(past_the_review(server, "killed"))
    server.script(Answer("Half a reply", hold=(hold := threading.Event())), to="You file things")
    asked = len(server.requests)
    code = f"from flowdeck.engine import resume; resume({approve(waiting.reviews[0].id)!r})"
    with subprocess.Popen([sys.executable, "-c", code]) as runner:
        server.wait_for_requests(asked + 1)
        # Long enough for the runner to store the streamed piece.
        time.sleep(1)
        runner.kill()
    hold.set()


def write_sqlite(server: ModelServer, home: str, target: Path) -> None:
    write_runs(server)
    with closing(sqlite3.connect(f"{home}/flowdeck.db")) as database:
        database.execute("VACUUM")
    shutil.copy(f"{home}/flowdeck.db", target)


def write_postgres(server: ModelServer, target: Path) -> None:
    with running_postgres() as postgres, patch.dict(os.environ, FLOWDECK_STORE=(url := postgres.new_database())):
        write_runs(server)
        subprocess.run(["pg_dump", "--no-owner", "--format=custom", "--file", target, url], check=True)


if __name__ == "__main__":
    fixture = FIXTURES / sys.argv[1]
    if (fixture / "flowdeck.db").exists():
        sys.exit(f"{fixture} has its stores, which must stay as they were written.")
    if not fixture.exists():
        shutil.copytree(WIDE, fixture, ignore=shutil.ignore_patterns("*.db", "*.dump", "__pycache__"))
    shutil.copytree(fixture, FOLDER)
    try:
        with (
            tempfile.TemporaryDirectory() as home,
            ModelServer() as server,
            patch.object(socket, "gethostname", lambda: "host"),
        ):
            os.chdir(FOLDER)
            os.environ.update(FLOWDECK_HOME=home, OPENAI_BASE_URL=server.url, OPENAI_API_KEY="none", LOGNAME="user")
            write_sqlite(server, home, fixture / "flowdeck.db")
            write_postgres(server, fixture / "postgres.dump")
    finally:
        shutil.rmtree(FOLDER)
