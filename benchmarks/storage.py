"""How the store grows with conversations and large outputs, and how much memory it takes to list large runs."""

import json
import os
import sqlite3
import sys
from contextlib import closing

import psutil

from benchmarks.console import terminal
from benchmarks.processes import FLOWDECK, Sandbox, sandbox, verdict
from tests.support.model_server import ModelServer, call

_RUNS, _OUTPUT_BYTES = 30, 5_000_000
_STEPS = f"""
import os

def large(context):
    return os.urandom({_OUTPUT_BYTES // 2}).hex()

def die(context):
    os._exit(0)
"""
_TOOLS = '''
import os

def look_up(page: int) -> str:
    """Gives a page."""
    return os.urandom(1000).hex()
'''
_LARGE = {"function": "steps.py:large"}
# A run that completes, one that waits for a review, and one whose runner dies.
_LARGE_FLOWS = ([_LARGE], [_LARGE | {"review": True}], [_LARGE, {"function": "steps.py:die"}])


def storage() -> None:
    print("Stored bytes for each unit of work.")
    with ModelServer() as server:
        server.script(lambda _: os.urandom(100).hex())
        sizes = [_stored_bytes(server, _history_flow(items)) / items for items in (10, 100, 1000)]
        _report("history: true, 10, 100 and 1,000 items with 200-byte replies", sizes)
        sizes = [_tool_conversation(server, turns) / turns for turns in (10, 100)]
        _report("one conversation, 10 and 100 tool calls with 2 kB results", sizes)
    with sandbox() as box:
        _large_runs(box)


def _report(work: str, sizes: list[float]) -> None:
    figures = ", ".join(f"{size:,.0f}" for size in sizes)
    print(f"  {work}: {figures} {verdict(sizes[-1] <= 1.2 * sizes[0], 'linear')}")


def _history_flow(items: int) -> dict[str, object]:
    step = {"loop": {"over": list(range(items))}, "agent": {"history": True}, "action": "Do {{item}}"}
    return {"steps": [step]}


def _tool_conversation(server: ModelServer, turns: int) -> int:
    server.script(*(call("look_up", page=page) for page in range(turns)), "Done.")
    agent = {"instructions": "Read.", "tools": ["look_up"], "max_iter": turns + 1}
    return _stored_bytes(server, {"steps": [{"agent": agent, "action": "Read it all"}]})


def _stored_bytes(server: ModelServer, flow: dict[str, object]) -> int:
    """Counts the bytes of the run's events, summary and blobs."""
    with sandbox() as box:
        (box.folder / "flow.yaml").write_text(json.dumps(flow))
        (box.folder / "tools.py").write_text(_TOOLS)
        box.output(FLOWDECK, "run", "flow.yaml", "--json", OPENAI_BASE_URL=server.url, OPENAI_API_KEY="none")
        server.requests.clear()
        columns = (("events", "data"), ("chunks", "data"), ("runs", "summary"))
        totals = " + ".join(f"(SELECT total(length({column})) FROM {table})" for table, column in columns)
        with closing(sqlite3.connect(box.folder / "home/flowdeck.db")) as database:
            return int(database.execute(f"SELECT {totals}").fetchone()[0])


def _large_runs(box: Sandbox) -> None:
    print(f"{_RUNS} runs with an output of {_OUTPUT_BYTES / 1e6:g} MB each: completed, waiting and killed.")
    (box.folder / "steps.py").write_text(_STEPS)
    for number in range(_RUNS):
        (box.folder / "large.yaml").write_text(json.dumps({"steps": _LARGE_FLOWS[number % len(_LARGE_FLOWS)]}))
        box.output(FLOWDECK, "run", "large.yaml", "--json", codes=(0, 3))
    copies = sum(path.stat().st_size for path in box.folder.glob("home/flowdeck.db*")) / (_RUNS * _OUTPUT_BYTES)
    print(f"  on disk               {copies:.2f}× the outputs {verdict(copies < 1.5, 'once')}")
    peaks = {
        "flowdeck runs": _peak_megabytes(box, FLOWDECK, "runs"),
        "flowdeck runs --json": _peak_megabytes(box, FLOWDECK, "runs", "--json"),
        "the home screen": _home_megabytes(box),
    }
    for name, peak in peaks.items():
        print(f"  {name:21} {peak:.0f} MB {verdict(peak < 100, '100 MB')}")


def _peak_megabytes(box: Sandbox, *argv: str) -> float:
    """Measures from a small process, since a child's peak starts at its parent's."""
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = int(box.output(sys.executable, "-c", measure, *argv))
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def _home_megabytes(box: Sandbox) -> float:
    """Samples the console's memory as the cursor moves down the runs and the reviews."""
    with terminal(box, FLOWDECK) as screen:
        screen.wait_for("completed")
        samples = []
        for key in "3jjjjjj2jjj":
            screen.press(key.encode(), "")
            screen.rest(0.3)
            samples.append(psutil.Process(screen.process.pid).memory_info().rss)
    return float(max(samples) / 1e6)
