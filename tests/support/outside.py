"""Scripts the tests' own outside agent, and reads what it was sent."""

import json
import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psutil

from flowdeck.engine import get_run, load_flow
from flowdeck.engine.api.client import Client
from flowdeck.engine.runner.launch import Launch
from flowdeck.engine.store.base import open_store
from flowdeck.engine.store.reading import load_view
from tests.support.yaml_flows import lines, write


class FakeAgent:
    def __init__(self, *prompts, name="coder", **settings):
        self.name = name
        Path(f"{name}.json").write_text(json.dumps({"prompts": prompts, **settings}))
        self.argv = [sys.executable, "-I", "-S", str(Path(__file__).with_name("acp_agent.py")), name]
        self.command = json.dumps(self.argv)

    def logged(self, key):
        entries = map(json.loads, lines(f"{self.name}.log"))
        return [entry[key] for entry in entries if key in entry]

    @property
    def prompts(self):
        return self.logged("prompt")

    @property
    def survivors(self):
        return [pid for pid in self.logged("pid") if is_alive(pid)]


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(holds, seconds=90):
    give_up = time.monotonic() + seconds
    while not (found := holds()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.03)
    return found


def write_flow(command, *, agent="", step="", flow=""):
    """Writes a flow whose one step, `work`, has this outside agent."""
    agents = f"agents:\n  coder: {{acp: {command}, {agent}}}"
    return write("flow.yaml", f"{agents}\nsteps:\n  - {{name: work, agent: coder, action: Fix it, {step}}}\n{flow}")


def run_agent(fake, **settings):
    return load_flow(write_flow(fake.command, **settings)).run()


@contextmanager
def staying_runner(path):
    """Launches the flow under a runner that stays while the run waits, as one does beside the console."""
    with closing(open_store()) as store:
        run_id = Client(store).runs.launch(load_flow(path), Launch())
    runner = subprocess.Popen([sys.executable, "-m", "flowdeck.engine.runner.main", run_id, str(os.getpid())])
    try:
        yield run_id, runner
    finally:
        runner.kill()
        runner.wait()


def next_review(run_id):
    def found():
        result = get_run(run_id)
        assert result.status in ("running", "waiting"), (result.error, result.output)
        return result.status == "waiting" and result.reviews

    return wait_until(found)[0]


def changes_of(run_id):
    with closing(open_store()) as store:
        return Client(store).changes.of(load_view(store, run_id))


def undo(run_id):
    with closing(open_store()) as store:
        return Client(store).changes.undo(run_id)
