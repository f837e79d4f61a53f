"""`python -m benchmarks.cluster`: throughput with one worker and with two, on servers of its own.

The servers' CPU time is printed too, as it is what a larger cluster runs out of first.
"""

import os
import statistics
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import psutil

from flowdeck.engine import load_flow
from flowdeck.engine.api.client import Client
from flowdeck.engine.journal.events import Options
from flowdeck.engine.runner.launch import Launch, create_run
from flowdeck.engine.store.base import Store, open_store
from flowdeck.engine.store.reading import load_view
from tests.support.servers import running_postgres, running_temporal, wait_until
from tests.support.workers import Workers

_REPEATS = 3
_STEPS = """
import time

def nothing(context):
    return 1

async def compute(context):
    until = time.thread_time() + 0.01
    while time.thread_time() < until:
        pass
    return 1
"""
_LOOP = "steps: [{{loop: {{over: {}, parallel: true, max_workers: 8}}, steps: [function: 'steps.py:{}']}}]"
# Each is a flow, how many runs of it are submitted at once, and how many effects each has.
_WORK = {
    "loop of 2,000 empty items": (_LOOP.format(list(range(2000)), "nothing"), 1, 2000),
    "loop of 1,000 items, 10 ms of CPU each": (_LOOP.format(list(range(1000)), "compute"), 1, 1000),
    "50 runs of one empty step": ("steps: [function: 'steps.py:nothing']", 50, 1),
}


def _cpu_seconds(workers: Workers) -> Counter[str]:
    used: Counter[str] = Counter()
    for child in psutil.Process().children():
        name = "workers" if child.pid in workers.processes else child.name()
        used[name] += sum(sum(process.cpu_times()[:4]) for process in (child, *child.children(recursive=True)))
    return used


def _time_runs(store: Store, address: str, runs: int) -> float:
    flow, started = load_flow("flow.yaml"), time.perf_counter()
    ids = []
    for _ in range(runs):
        ids.append(create_run(store, flow, Launch(options=Options(temporal=address))))
        Client(store).runs.wake(ids[-1])
    wait_until(lambda: all(summary for _, summary in store.runs(limit=runs)), seconds=600)
    seconds = time.perf_counter() - started
    views = [load_view(store, run_id) for run_id in ids]
    assert all(view.status == "completed" and not view.warnings for view in views)
    return seconds


def _measure(store: Store, workers: Workers) -> None:
    for name, (flow, runs, effects) in _WORK.items():
        Path("flow.yaml").write_text(flow)
        before = _cpu_seconds(workers)
        rates = [runs * effects / _time_runs(store, workers.address, runs) for _ in range(_REPEATS)]
        used = _cpu_seconds(workers) - before
        costs = (used[part] * 1000 / (runs * effects * _REPEATS) for part in ("workers", "postgres", "temporal"))
        rate = f"{statistics.median(rates):.0f} ({min(rates):.0f}-{max(rates):.0f})"
        print(f"| {name} | {len(workers.processes)} | {rate} |", *(f"{cost:.2f} |" for cost in costs), flush=True)


def cluster() -> None:
    print("| Work | Workers | A second | Workers' CPU, ms each | PostgreSQL's | Temporal's |\n" + "|---" * 6 + "|")
    with running_postgres() as postgres, running_temporal() as address, tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("steps.py").write_text(_STEPS)
        os.environ["FLOWDECK_STORE"] = postgres.new_database()
        workers = Workers(address, os.environ["FLOWDECK_STORE"], Path(folder))
        try:
            with closing(open_store()) as store:
                for _ in range(2):
                    workers.start()
                    _measure(store, workers)
        finally:
            workers.end()


if __name__ == "__main__":
    cluster()
