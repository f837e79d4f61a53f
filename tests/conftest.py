import os
import re
from contextlib import suppress

import psutil
import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.model_server", "tests.support.servers"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_OUTSIDE = re.compile(r"^FLOWDECK_|^NO_COLOR$|_API_KEY$|_BASE_URL$|_API_BASE$|^ANTHROPIC_|^AWS_")


@pytest.fixture(autouse=True, scope="session")
def no_runner_left():
    """Ends the runners that tests started and that would go on waiting for a review's deadline."""
    yield
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if "flowdeck.engine.runner.main" in child.cmdline():
                child.kill()


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, tmp_path_factory, monkeypatch):
    """Each test has its own store and working folder, and none of this machine's keys."""
    before = dict(os.environ)
    if not request.node.get_closest_marker("live"):
        for name in filter(_OUTSIDE.search, before):
            del os.environ[name]
    os.environ["FLOWDECK_HOME"] = str(tmp_path_factory.mktemp("home"))
    monkeypatch.chdir(tmp_path)
    yield
    os.environ.clear()
    os.environ.update(before)
