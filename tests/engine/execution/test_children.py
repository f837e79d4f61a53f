"""The programs that a step starts end when the step is cut off, and only then."""

import asyncio
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from flowdeck.engine import Agent, cancel, list_runs, resume
from flowdeck.engine.api.client import Client
from tests.support.model_server import call
from tests.support.yaml_flows import run_yaml, write

STEPS = """
    import os, subprocess
    from pathlib import Path

    SLEEP = "echo $$ > new; mv new pid; exec sleep 300"

    def popen(context=None):
        if not Path("pid").exists():
            subprocess.run(SLEEP, shell=True, start_new_session=True, env={"PATH": os.environ["PATH"]})
            subprocess.run(["touch", "went_on"])

    def system(context):
        os.system(SLEEP)

    def server(context):
        return subprocess.Popen(["sleep", "300"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid
"""


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    with suppress(psutil.Error):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def sleeping(function):
    """A runner in a process of its own, and the program that its function waits for."""
    write("steps.py", STEPS)
    write("flow.yaml", f"steps: [{{function: 'steps.py:{function}'}}]")
    runner = subprocess.Popen([sys.executable, "-c", "from flowdeck.engine import *; load_flow('flow.yaml').run()"])
    try:
        eventually(Path("pid").exists)
        yield runner, int(Path("pid").read_text())
    finally:
        runner.kill()
        runner.wait()


@pytest.mark.parametrize("function", ["popen", "system"])
def test_cancel_ends_a_functions_program_and_it_starts_no_more(function):
    with sleeping(function) as (runner, child):
        assert cancel(list_runs()[0].id).status == "cancelled"
        eventually(lambda: not is_running(child))
        runner.wait()
    assert not Path("went_on").exists()


def test_cancel_says_that_it_waits_on_a_suspended_runner():
    def on_wait(text):
        said.append(text)
        runner.send_signal(signal.SIGCONT)

    said = []
    with sleeping("popen") as (runner, child):
        eventually(lambda: Client().history.view(list_runs()[0].id).nodes["popen"].started_at)
        runner.send_signal(signal.SIGSTOP)
        eventually(lambda: psutil.Process(runner.pid).status() == psutil.STATUS_STOPPED)
        asyncio.run(Client().runs.cancel(list_runs()[0].id, on_wait=on_wait))
        eventually(lambda: not is_running(child))
    assert said[0].endswith(f"kill -CONT {runner.pid}")


def prune(_):
    Client().history.prune(0, unfinished=True)
    assert not list_runs()


@pytest.mark.parametrize("command", [cancel, resume, prune])
def test_what_a_killed_runner_left_is_ended(command):
    with sleeping("popen") as (runner, child):
        runner.kill()
        runner.wait()
        assert is_running(child)
        command(list_runs()[0].id)
        eventually(lambda: not is_running(child))


def test_a_tools_timeout_ends_its_program(model_server):
    def slow():
        started.append(subprocess.Popen(["sleep", "300"]))
        started[0].wait()

    started = []
    model_server.script(call("slow"), "Done")
    Agent(tools=[{"function": slow, "timeout": 0.3, "idempotent": True}]).run("Go")
    eventually(lambda: all(child.poll() is not None for child in started))


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_server_that_a_finished_step_started_is_left_alone():
    write("steps.py", STEPS)
    waiting = run_yaml("steps: [{function: 'steps.py:server'}, {approve: Go}]")
    server = waiting.variables["server_output"]
    try:
        cancel(waiting.id)
        assert is_running(server)
    finally:
        psutil.Process(server).kill()
