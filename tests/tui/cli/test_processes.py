"""What only a real process can show: signals, pipes, terminals and rivals."""

import fcntl
import os
import pty
import signal
import subprocess
import sys
import termios
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from flowdeck.engine import get_run, list_runs
from flowdeck.engine.runner.background import log_path
from tests.support.model_server import Answer
from tests.support.scripted import view_of
from tests.support.servers import wait_until
from tests.support.yaml_flows import lines, write

# The second step says who it is, and then waits until the file `go` is there.
GATED = """
    steps:
      - {name: first, shell: "echo first >> log"}
      - {name: gate, shell: "echo $$ >> pids; until [ -e go ]; do sleep 0.05; done; echo through"}
"""


@pytest.fixture(autouse=True)
def gate_is_opened_at_the_end(tmp_path):
    yield
    (tmp_path / "go").touch()


def at_the_gate():
    return int(wait_until(lambda: lines("pids"))[-1])


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def own_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


def read_terminal(terminal, until=None):
    seen = b""
    with suppress(OSError):
        while (until is None or until.encode() not in seen) and (chunk := os.read(terminal, 65536)):
            seen += chunk
    return seen.decode(errors="replace")


@pytest.fixture
def on_terminal(start):
    def run(*words):
        terminal, device = pty.openpty()
        termios.tcsetwinsize(terminal, (36, 120))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
        process = start(*words, **streams, preexec_fn=own_terminal, env=os.environ | {"TERM": "xterm-256color"})
        os.close(device)
        return process, terminal

    return run


def test_ctrl_c_stops_everything_and_resume_repeats_no_finished_call(flowdeck, start, model_server):
    model_server.script("one", Answer("slow words", hold=threading.Event()), "two")
    flow = """
        steps:
          - {name: first, action: Begin}
          - parallel:
              - {name: slow, action: Go on}
              - {shell: "echo $$ >> pids; [ -e go ] || sleep 60", idempotent: true}
    """
    process = start("run", write("flow.yaml", flow), "--json")
    child = at_the_gate()
    model_server.wait_for_requests(2)
    process.send_signal(signal.SIGINT)
    said = process.finish()
    run = said.json["id"]
    assert (said.code, said.json["status"], get_run(run).status) == (130, "interrupted", "interrupted")
    assert said.last_line.endswith(f"flowdeck resume {run}") and len(model_server.requests) == 2
    wait_until(lambda: has_ended(child), 10)
    Path("go").touch()
    assert flowdeck("resume", run).code == 0 and len(model_server.requests) == 3


@pytest.mark.parametrize(("kind", "number"), [("def", signal.SIGTERM), ("async def", signal.SIGINT)])
def test_a_function_that_blocks_cannot_hold_up_a_signal_or_leave_a_child(start, kind, number):
    write(
        "steps.py", f"import subprocess\n{kind} stuck(context): subprocess.run('echo $$ > pids; sleep 100', shell=True)"
    )
    process = start("run", write("flow.yaml", "steps: [{function: 'steps.py:stuck'}]"), "--json")
    child = at_the_gate()
    process.send_signal(number)
    said = process.finish()
    assert (said.code, said.json["status"]) == (128 + number, "interrupted") and "flowdeck resume" in said.last_line
    assert get_run(said.json["id"]).status == "interrupted"
    wait_until(lambda: has_ended(child), 10)


def test_after_kill_9_the_run_is_interrupted_and_a_cut_off_command_is_asked_about(flowdeck, start):
    process = start("run", write("flow.yaml", GATED))
    orphan = at_the_gate()
    wait_until(lambda: view_of(list_runs()[0]).nodes["gate"].process)
    process.kill()
    process.finish()
    [run] = flowdeck("runs", "--json").json
    assert run["status"] == "interrupted" and flowdeck("watch", run["id"]).code == 1
    [review] = flowdeck("resume", run["id"], "--json").json["reviews"]
    assert (review["kind"], review["choices"]) == ("in_flight", ["retry", "skip", "abort"])
    wait_until(lambda: has_ended(orphan), 10)
    Path("go").touch()
    flowdeck("approve", review["id"], "--set", "choice=retry")
    assert flowdeck("resume", run["id"]).out == "through\n" and lines() == ["first"]


def test_a_detached_run_is_watched_to_its_end_and_leaving_a_watch_does_not_stop_it(flowdeck, start):
    run = start("run", write("flow.yaml", GATED), "--detach").finish().out.strip()
    at_the_gate()
    for command in ("watch", "resume"):
        leaver = start(command, run)
        leaver.stderr.readline()
        leaver.send_signal(signal.SIGINT)
        said = leaver.finish()
        assert said.code == 130 and said.last_line.endswith(f"flowdeck watch {run}"), said.err
    threading.Timer(0.1, Path("go").touch).start()
    said = flowdeck("watch", run)
    assert (said.code, said.out) == (0, "through\n") and "✓ first" in said.err


def test_cancel_ends_a_running_run_and_its_command(flowdeck, start):
    process = start("run", write("flow.yaml", GATED))
    child = at_the_gate()
    assert flowdeck("cancel", list_runs()[0].id).code == 0
    assert process.finish().code == 5
    wait_until(lambda: has_ended(child), 10)


def test_two_resumes_at_one_moment_run_a_step_once(flowdeck, start):
    write("flow.yaml", GATED.replace("echo first >> log", "test -e ready"))
    run = flowdeck("run", "flow.yaml", "--json").json["id"]
    Path("ready").touch()
    rivals = [start("resume", run) for _ in range(2)]
    for rival in rivals:
        rival.stderr.readline()
    at_the_gate()
    Path("go").touch()
    assert [(said.code, said.out) for said in (rival.finish() for rival in rivals)] == [(0, "through\n")] * 2
    assert len(lines("pids")) == 1


def test_nothing_that_user_code_prints_reaches_stdout(start):
    code = """
        import atexit, os, subprocess, sys, time
        print("at import")
        atexit.register(print, "at exit")
        def noisy(context):
            print("printed"); print("direct", file=sys.__stdout__); os.write(1, b"raw")
            subprocess.run(["echo", "child"])
            return "result"
        def endless(context):
            while True:
                print("on and on"); time.sleep(0.001)
    """
    write("steps.py", code)
    flow = "steps: [{function: 'steps.py:endless', timeout: 0.05, on_error: skip}, {function: 'steps.py:noisy'}]"
    said = start("run", write("flow.yaml", flow), "--json").finish()
    assert (said.code, said.json["output"]) == (0, "result")
    assert all(word in said.err for word in ("at import", "at exit", "printed", "direct", "raw", "child"))


def test_a_run_finishes_with_nobody_reading_its_pipes(start):
    reader, writer = os.pipe()
    os.close(reader)
    write("steps.py", "def noisy(context): print('printed', flush=True); return 'result'")
    process = start("run", write("flow.yaml", "steps: [{function: 'steps.py:noisy'}]"), stdout=writer, stderr=writer)
    os.close(writer)
    assert process.finish().code == 0 and list_runs()[0].output == "result"


def test_with_stderr_closed_progress_does_not_stray_into_stdout(start):
    process = start("run", write("flow.yaml", "steps: [{shell: echo text}]"), preexec_fn=lambda: os.close(2))
    assert process.finish().out == "text\n"


def test_a_full_disk_behind_stdout_is_not_a_success(start):
    if not Path("/dev/full").exists():
        pytest.skip("needs /dev/full")
    with Path("/dev/full").open("wb") as full:
        said = start("run", write("flow.yaml", "steps: [{shell: echo text}]"), stdout=full).finish()
    assert said.code == 1 and "No space left" in said.err


def test_a_headless_run_outlives_its_terminal(on_terminal):
    process, terminal = on_terminal("run", write("flow.yaml", GATED), "--headless")
    at_the_gate()
    os.close(terminal)
    Path("go").touch()
    assert process.finish().code == 0 and list_runs()[0].output == "through"
    assert log_path(list_runs()[0].id).read_text().endswith("through\n")


def test_output_cannot_command_a_terminal(on_terminal):
    process, terminal = on_terminal("run", write("flow.yaml", r"steps: [{shell: [printf, 'a\033[2Jb']}]"), "--headless")
    shown = read_terminal(terminal)
    os.close(terminal)
    assert process.finish().code == 0 and "a�[2Jb" in shown and "\x1b" not in shown


def test_on_a_terminal_a_run_opens_in_the_console_and_outlives_it(flowdeck, on_terminal):
    process, terminal = on_terminal("run", write("flow.yaml", GATED))
    read_terminal(terminal, until="Variables")
    at_the_gate()
    os.write(terminal, b"\x11")
    shown = read_terminal(terminal)
    os.close(terminal)
    run = list_runs()[0].id
    assert process.finish().code == 0 and f"flowdeck watch {run}" in shown
    Path("go").touch()
    assert flowdeck("watch", run).out == "through\n"


def test_quick_commands_import_nothing_heavy(flowdeck):
    flowdeck("run", write("flow.yaml", "steps: [{shell: echo hi, review: true}]"))
    script = """
import sys
from flowdeck.tui.cli.app import invoke
print([invoke(words.split()) for words in ("--help", "check flow.yaml", "reviews", "approve zz", "runs")])
print({"textual", "rich.console", "litellm", "jinja2", "aiohttp", "mcp", "jsonschema"} & sys.modules.keys())
"""
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert shown.splitlines()[-2:] == ["[0, 0, 0, 2, 0]", "set()"]
