import json
import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path
from textwrap import dedent

import pytest

from flowdeck.engine import load_flow
from flowdeck.engine.api.client import Client
from flowdeck.engine.journal.events import Options
from flowdeck.engine.runner.launch import Launch, create_run
from flowdeck.engine.store.base import open_store
from flowdeck.engine.store.reading import Follower
from tests.support.servers import PASSWORD, wait_until
from tests.support.workers import FLOWDECK, Workers


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.cluster)
    item.add_marker(pytest.mark.timeout(400))


class Project:
    """The test's folder, with steps.py in it, and ways to run its flow.yaml."""

    def __init__(self, store, workers=None):
        self.store, self.workers = store, workers
        shutil.copy(Path(__file__).with_name("steps.py"), "steps.py")

    def write(self, text, name="flow.yaml"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(dedent(text))

    def submit(self, text=None, name="flow.yaml", **variables):
        """Gives the run's view, which `until` keeps up to date."""
        if text:
            self.write(text)
        launch = Launch(variables=variables, options=Options(temporal=self.workers.address))
        run_id = create_run(self.store, load_flow(name), launch)
        self._follower = Follower(self.store, run_id)
        Client(self.store).runs.wake(run_id)
        return self.until(lambda view: True)

    def until(self, condition=lambda view: view.status != "running"):
        view = self._follower.view

        def holds():
            self._follower.poll()
            assert view.status != "interrupted" or condition(view), view.stopped
            return condition(view)

        wait_until(holds, what="the run")
        return view

    def command(self, *arguments, code=0):
        """Runs `flowdeck` in a process of its own. Gives its JSON, or else all that it printed."""
        done = subprocess.run([FLOWDECK, *arguments], capture_output=True, text=True, stdin=subprocess.DEVNULL)
        printed = done.stdout + done.stderr
        assert done.returncode == code, printed
        assert PASSWORD not in printed and "Traceback" not in printed
        return json.loads(done.stdout) if "--json" in arguments else printed

    def run(self, *arguments, code=0):
        return self.command("run", "flow.yaml", "--temporal", self.workers.address, "--json", *arguments, code=code)

    def marks(self, kind="end"):
        """(item, process id) for each line of this kind that steps.py has logged."""
        lines = Path("marks").read_text().splitlines() if Path("marks").exists() else []
        return [(int(item), int(pid)) for found, item, pid in map(str.split, lines) if found == kind]


@pytest.fixture(scope="session")
def shared_workers(postgres, temporal, tmp_path_factory):
    workers = Workers(temporal, postgres.new_database(), tmp_path_factory.mktemp("workers"))
    yield workers
    workers.end()


@pytest.fixture
def cluster(shared_workers, isolated):
    """A project whose store has two workers. They are shared between tests, as starting them takes seconds."""
    os.environ["FLOWDECK_STORE"] = shared_workers.store_url
    shared_workers.start(2 - len(shared_workers.processes))
    logged = len(shared_workers.log)
    with closing(open_store()) as store:
        yield Project(store, shared_workers)
    print(log := shared_workers.log[logged:])
    assert PASSWORD not in log and "Traceback" not in log


@pytest.fixture
def idle_cluster(database, temporal, tmp_path_factory):
    """A project whose store has no workers yet."""
    workers = Workers(temporal, database, tmp_path_factory.mktemp("workers"))
    with closing(open_store()) as store:
        yield Project(store, workers)
    workers.end()
    print(workers.log)


@pytest.fixture
def project(database):
    """A project on PostgreSQL alone."""
    with closing(open_store()) as store:
        yield Project(store)
