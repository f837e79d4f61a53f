import gc
import os
import re
import signal
from contextlib import suppress

import psutil
import pytest
from hypothesis import HealthCheck, settings

from tests.support.isolation import nothing_to_find

pytest_plugins = [
    "tests.support.model_server",
    "tests.support.model_lists",
    "tests.support.receivers",
    "tests.support.servers",
]

# As in the command itself. With LiteLLM and Textual loaded, the default spends a tenth of the suite on collections.
gc.set_threshold(100_000)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_OUTSIDE = re.compile(r"^FLOWDECK_|^NO_COLOR$|^COLUMNS$|_API_KEY$|_BASE_URL$|_API_BASE$|^ANTHROPIC_|^AWS_|^OTEL_")


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """Adds a worker, since the tests of the console and of processes spend much of their time waiting."""
    return (yield) + 1


@pytest.fixture(autouse=True, scope="session")
def no_runner_left():
    """Ends the runners that tests started and that would go on waiting for a review's deadline."""
    yield
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if "flowdeck.engine.runner.main" in child.cmdline():
                child.kill()


@pytest.fixture(autouse=True, scope="session")
def _isolated_session(tmp_path_factory):
    """Covers the servers and workers that outlive one test."""
    # A shell's background job ignores Ctrl+C, and would pass that on to the commands under test.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name, value in nothing_to_find().items():
        # A live test keeps the address that was named for it.
        os.environ.setdefault(name, value)
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, tmp_path_factory, monkeypatch):
    """Each test has its own store and working folder, and none of this machine's keys or model servers."""
    before = dict(os.environ)
    if not request.node.get_closest_marker("live"):
        for name in filter(_OUTSIDE.search, before):
            del os.environ[name]
        os.environ.update(nothing_to_find())
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))
    os.environ["FLOWDECK_HOME"] = str(tmp_path_factory.mktemp("home"))
    monkeypatch.chdir(tmp_path)
    yield
    os.environ.clear()
    os.environ.update(before)
