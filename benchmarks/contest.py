"""Flowdeck beside Agno, PraisonAI and LangGraph, on the same work."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.harness import CALL_SECONDS, CALLS, CALLS_AT_ONCE, MODELS, REPLY, STEPS
from benchmarks.processes import FLOWDECK, ROOT, Sandbox, sandbox, verdict

_PEERS = str(ROOT / ".venv/peers/bin/python")
_CONTESTANTS = {
    "Flowdeck": (sys.executable, "-m", "benchmarks.flowdeck_work"),
    "LangGraph": (_PEERS, "-m", "benchmarks.peers.langgraph_work"),
    "Agno": (_PEERS, "-m", "benchmarks.peers.agno_work"),
    "PraisonAI": (_PEERS, "-m", "benchmarks.peers.praisonai_work"),
}
_LEADS = {"chain-sync": 10, "chain-async": 10, "wide-async": 4, "wide-sync": None}
# The contestants take turns, so that a slow minute of the machine falls on all alike.
_ROUNDS = 3
_STREAMS_FLOW = f"""
agents: {{writer: {{instructions: Write.}}}}
steps:
  - loop: {{over: {list(range(CALLS))}, parallel: true, max_workers: {CALLS_AT_ONCE}}}
    agent: writer
    action: "Item {{{{item}}}}"
"""


def steps() -> None:
    print(f"{STEPS:,} steps that do nothing, µs a step. Agno saves only at the end, and PraisonAI never.")
    for work, wanted in _LEADS.items():
        with sandbox() as box:
            rounds = [_step_seconds(box, work) for _ in range(_ROUNDS)]
        times = {name: min(each[name] for each in rounds) / STEPS * 1e6 for name in rounds[0]}
        lead = times["LangGraph"] / times["Flowdeck"]
        figures = "  ".join(f"{name} {time:,.0f}" for name, time in times.items())
        target = verdict(lead >= wanted, f"{wanted}×") if wanted else ""
        print(f"  {work:12} {figures}; {lead:.1f}× ahead of LangGraph {target}")


def _step_seconds(box: Sandbox, work: str) -> dict[str, float]:
    """Times each contestant that can do this work."""
    said = {name: json.loads(box.output(*argv, work).splitlines()[-1]) for name, argv in _CONTESTANTS.items()}
    return {name: seconds for name, seconds in said.items() if seconds}


def streams() -> None:
    ideal = CALLS / CALLS_AT_ONCE * CALL_SECONDS
    print(f"{CALLS} streamed calls, {CALLS_AT_ONCE} at a time, whole process. The ideal is {ideal:.1f} s.")
    with _stream_server() as url, sandbox() as box:
        box.environment |= {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "none"}
        box.environment |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "none"}
        (box.folder / "streams.yaml").write_text(_STREAMS_FLOW)
        for protocol, model in MODELS.items():
            print(f"  {protocol}: {model}", flush=True)
            times = _stream_times(box, protocol)
            for name, seconds in times.items():
                share = seconds / times["Agno, from Python"]
                target = verdict(share <= 0.7, "0.7× Agno") if name.lower().startswith("flowdeck") else ""
                print(f"    {name:26} {seconds:5.2f} s  {share:.2f}× Agno  {seconds / ideal:.2f}× the ideal {target}")


def _stream_times(box: Sandbox, protocol: str) -> dict[str, float]:
    command = (FLOWDECK, "run", "streams.yaml", "--json", "--model", MODELS[protocol])
    assert json.loads(box.output(*command))["variables"]["loop_outputs"] == [REPLY] * CALLS
    names = list(_CONTESTANTS) if protocol == "chat" else ["Flowdeck", "Agno"]
    runs = {"flowdeck run": command} | {
        f"{name}, from Python": (*_CONTESTANTS[name], "streams", protocol) for name in names
    }
    rounds = [{name: box.seconds(*argv) for name, argv in runs.items()} for _ in range(_ROUNDS)]
    times = {name: min(each[name] for each in rounds) for name in runs}
    return times | {"... through LiteLLM, once": box.seconds(*command, FLOWDECK_TRANSPORT="litellm")}


@contextmanager
def _stream_server() -> Iterator[str]:
    command = [sys.executable, "-m", "benchmarks.stream_server"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.terminate()
