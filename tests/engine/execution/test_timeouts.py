import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from flowdeck.engine import Agent, AgentFlow, Step, ToolUse, rerun, resume
from flowdeck.engine.execution import overrunning
from tests.support.model_server import call
from tests.support.yaml_flows import approved, lines, run_yaml, write

SEND = "steps: [{name: send, shell: 'echo sent >> log; test -e mended || sleep 600', timeout: 0.3, %s}]"


@pytest.mark.parametrize("go_on", [resume, rerun])
def test_a_command_that_timed_out_is_not_repeated_unasked(go_on):
    failed = run_yaml(SEND % "idempotent: false")
    sent = lines()
    write("mended", "")

    waiting = go_on(failed.id)

    assert (failed.status, [review.kind for review in waiting.reviews], lines()) == ("failed", ["in_flight"], sent)
    assert (approved(waiting, values={"choice": "skip"}).status, lines()) == ("completed", sent)
    assert [review.kind for review in rerun(waiting.id).reviews] == ["in_flight"]


@pytest.mark.parametrize("leave", ["idempotent: true", "max_retries: 1, retry_delay: 0"])
def test_the_authors_leave_repeats_it_without_a_question(leave):
    failed = run_yaml(SEND % leave)
    write("mended", "")

    assert (failed.status, failed.reviews) == ("failed", [])
    assert bool(resume(failed.id).reviews) == ("max_retries" in leave)


def test_a_rerun_asks_about_a_tool_that_timed_out(model_server):
    released, calls = threading.Event(), []

    def send() -> str:
        calls.append(1)
        return released.wait(60)

    model_server.script(call("send"), "Gave up")
    flow = AgentFlow(steps=[Step(agent=Agent(tools=[ToolUse(function=send, timeout=0.05)]), action="Send")])
    first = flow.run()
    released.set()

    assert ([review.kind for review in rerun(first.id, flow=flow).reviews], calls) == (["in_flight"], [1])


@pytest.mark.parametrize(("first_fails", "expected"), [(False, ["start", "end"]), (True, ["start", "end"] * 2)])
def test_a_retry_waits_for_the_try_before_it_and_takes_its_result(first_fails, expected):
    log = []

    def slow(context):
        log.append("start")
        is_first = len(log) == 1
        time.sleep(0.7 if is_first else 0)
        log.append("end")
        if is_first and first_fails:
            raise RuntimeError("no")
        return "done"

    result = AgentFlow(steps=[Step(executor=slow, timeout=0.2, max_retries=3, retry_delay=0)]).run()

    assert (result.output, log) == ("done", expected)


def test_no_retry_starts_beside_a_try_that_never_ends(monkeypatch):
    monkeypatch.setattr(overrunning, "_PATIENCE_SECONDS", 0.05)
    released, calls = threading.Event(), []

    def stuck(context):
        calls.append(1)
        released.wait(60)

    result = AgentFlow(steps=[Step(executor=stuck, timeout=0.05, max_retries=2, retry_delay=0)]).run()
    released.set()

    assert (result.status, "still running" in result.error, calls) == ("failed", True, [1])


def test_a_command_that_finished_while_its_runner_was_suspended_has_not_timed_out():
    # The command suspends its runner, and leaves a program behind that wakes it after the timeout.
    wake = "(sleep 1.5; kill -CONT $PPID) > /dev/null 2>&1 &"
    command = f"echo sent >> log; {wake} kill -STOP $PPID; echo done"
    write("flow.yaml", f"steps: [{{shell: '{command}', timeout: 1, output_file: result}}]")

    subprocess.run([sys.executable, "-c", "from flowdeck.engine import load_flow; load_flow('flow.yaml').run()"])

    assert (lines(), Path("result").read_text()) == (["sent"], "done")
