"""Whether ten times the steps, items or stored runs costs ten times as much, and one very long loop."""

import json
import resource
import sys
import time
from contextlib import closing
from functools import partial
from typing import Any

from benchmarks.flowdeck_work import nothing, runner, steps_of
from benchmarks.harness import best_seconds
from benchmarks.processes import sandbox, verdict
from flowdeck.engine import AgentFlow, Approve, Step, approve, list_runs, loop, plan_rerun
from flowdeck.engine.journal.events import encode_event
from flowdeck.engine.store.base import open_store

_LONG_LOOP, _PLANNED_ITEMS = 100_000, 1_000


def scale() -> None:
    print("Ten times the work: 1,000, then 10,000.")
    for work, unit in (("steps", "µs a step"), ("items", "µs an item"), ("runs", "µs to list the newest 100")):
        [small], [large] = _measure([work, "1000"]), _measure([work, "10000"])
        ratio = large["time"] / small["time"]
        sizes = f"; {small['bytes']:.0f}, then {large['bytes']:.0f} journal bytes each" if "bytes" in small else ""
        print(f"  {work:6} {small['time']:,.0f}, then {large['time']:,.0f} {unit}{sizes} {verdict(ratio <= 2, '2×')}")
    ran, resumed = _measure(["run"], ["resume"])
    share, most = resumed["time"] / ran["time"], max(ran["megabytes"], resumed["megabytes"])
    print(f"A loop of {_LONG_LOOP:,} items.")
    print(
        f"  runs in {ran['time']:.1f} s, resumes in {resumed['time']:.1f} s: {share:.2f} {verdict(share < 0.5, '0.5')}"
    )
    print(f"  {most:.0f} MB at most {verdict(most < 500, '500 MB')}")
    [planned] = _measure(["plan"])
    print(f"The plan of a rerun of {_PLANNED_ITEMS:,} items, all of them changed: {planned['time']:.2f} s")


def _measure(*commands: list[str]) -> list[dict[str, float]]:
    """Each in a process of its own, and all on one new store."""
    with sandbox() as box:
        return [json.loads(box.output(sys.executable, "-m", "benchmarks.scale", *command)) for command in commands]


def _per_unit(steps: list[Any], count: int) -> dict[str, float]:
    seconds = best_seconds(partial(runner, steps))
    with closing(open_store()) as store:
        size = sum(len(encode_event(event)) for _, event in store.read(store.runs(limit=1)[0][0]))
    return {"time": seconds / count * 1e6, "bytes": size / count}


def _listing(count: int) -> dict[str, float]:
    run = runner([nothing])
    for _ in range(count):
        run()
    return {"time": best_seconds(lambda: list_runs) * 1e6}


def _long_loop(*, resuming: bool) -> dict[str, float]:
    flow = AgentFlow(steps=[loop(nothing, over=list(range(_LONG_LOOP))), Approve()])
    run_id = approve(list_runs()[0].reviews[0].id) if resuming else None
    started = time.perf_counter()
    result = flow.resume(run_id) if run_id else flow.run()
    assert len(result.variables["loop_outputs"]) == _LONG_LOOP
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"time": time.perf_counter() - started, "megabytes": peak / (2**20 if sys.platform == "darwin" else 2**10)}


def _plan() -> dict[str, float]:
    """The earlier run is a rehearsal, so that no model is needed."""
    steps = [Step(action="Sort {{item}} {{how}}"), Step(action="Reply")]
    flow = AgentFlow(steps=[loop(steps=steps, over=list(range(_PLANNED_ITEMS)), parallel=True)])
    run = flow.run(variables={"how": "quickly"}, rehearse=True)
    started = time.perf_counter()
    plan = plan_rerun(run.id, variables={"how": "with care"}, flow=flow)
    assert len(plan.again) == len(plan.maybe) == _PLANNED_ITEMS
    return {"time": time.perf_counter() - started}


def _work(kind: str, count: int) -> dict[str, float]:
    if kind == "plan":
        return _plan()
    if kind == "steps":
        return _per_unit(steps_of(nothing, count), count)
    if kind == "items":
        return _per_unit([loop(nothing, over=list(range(count)))], count)
    return _listing(count) if kind == "runs" else _long_loop(resuming=kind == "resume")


if __name__ == "__main__":
    print(json.dumps(_work(sys.argv[1], int(sys.argv[-1]) if sys.argv[2:] else 0)))
