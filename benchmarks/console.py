"""The console's speed, measured from outside: real processes on a pseudo-terminal of 120×36."""

import fcntl
import json
import os
import pty
import random
import select
import statistics
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice

import psutil

from benchmarks.processes import FLOWDECK, Sandbox, sandbox, verdict

_BARE_APP = """
from textual.app import App
from textual.widgets import Static

class Bare(App):
    def compose(self):
        yield Static("Steps")

Bare().run()
"""
# The command line streams a rehearsal only into a console of its own.
_START_STREAMING = """
from flowdeck.engine import load_flow
from flowdeck.engine.runner import background
from flowdeck.engine.journal import events
from flowdeck.engine.runner import launch
from flowdeck.engine.store import base as store
from flowdeck.engine.testing.cases import rehearsal_script

flow, runs = load_flow("load.yaml"), store.open_store()
options = events.Options(script=rehearsal_script(flow, paced=True))
print(run_id := launch.create_run(runs, flow, launch.Launch(options=options)))
background.spawn(runs, run_id)
"""
_STARTS = 9
_PRESSES = 300
_PAGES = 100
_ITEMS, _STREAMS = 10_000, 50
# The items before this one call no model, so that the tree is near its full size while the keys are timed.
_FIRST_STREAMED = 7_000
_REST_SECONDS = 10
_PATIENCE_SECONDS = 300
_TURNS = 500
_PAGE_UP, _PAGE_DOWN = b"\x1b[5~", b"\x1b[6~"
_SECTION = (
    "## Part {0}\n\nSome **bold** text and `code`, in a paragraph that is long enough to wrap once or so.\n\n"
    "- one\n- two\n\n```python\nprint({0})\n```\n\n"
)


class Terminal:
    def __init__(self, process: subprocess.Popen[bytes], wire: int) -> None:
        self.process, self._wire = process, wire

    def wait_for(self, text: str) -> None:
        seen, give_up = b"", time.monotonic() + _PATIENCE_SECONDS
        while text.encode() not in seen:
            if not select.select([self._wire], [], [], max(0, give_up - time.monotonic()))[0]:
                raise SystemExit(f"The console never showed {text!r}.")
            seen = seen[-len(text) * 4 :] + os.read(self._wire, 1 << 16)

    def rest(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while select.select([self._wire], [], [], max(0, until - time.monotonic()))[0]:
            os.read(self._wire, 1 << 16)

    def press(self, key: bytes, shows: str) -> float:
        """Seconds until the text is drawn."""
        started = time.perf_counter()
        os.write(self._wire, key)
        self.wait_for(shows)
        return time.perf_counter() - started


@contextmanager
def terminal(box: Sandbox, *argv: str) -> Iterator[Terminal]:
    wire, screen = pty.openpty()
    fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("HHHH", 36, 120, 0, 0))
    environment = box.environment | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
    process = subprocess.Popen(argv, cwd=box.folder, env=environment, stdin=screen, stdout=screen, stderr=screen)
    os.close(screen)
    try:
        yield Terminal(process, wire)
    finally:
        process.kill()
        process.wait()
        os.close(wire)


def _write_flow(box: Sandbox, name: str, items: int, output: str = "done") -> None:
    """Two steps to move between, a loop whose later items stream, and a last step with that output."""
    speak = {"name": "speak", "agent": "talker", "action": "Go on", "condition": f"{{{{item}}}} >= {_FIRST_STREAMED}"}
    loop = {"over": "numbers", "parallel": True, "max_workers": _STREAMS, "steps": [speak]}
    first, second, last = ({"name": step, "agent": "talker", "action": "Talk"} for step in ("first", "second", "last"))
    flow = {
        "agents": {"talker": {"instructions": "Talk."}},
        "variables": {"numbers": list(range(items))},
        "steps": [first, second, {"name": "many", "loop": loop}, last],
    }
    # Each mark lies beyond what any panel but the inspector shows.
    replies = {step: [f"{'-' * 70}\n\n{step.upper()}MARK"] for step in ("first", "second")}
    case = {"name": "load", "pace": 50, "replies": replies | {"speak": ["word " * 75], "last": [output]}}
    (box.folder / f"{name}.yaml").write_text(json.dumps(flow))
    (box.folder / f"{name}.test.yaml").write_text(json.dumps([case]))


def _finished_run(box: Sandbox, output: str) -> str:
    _write_flow(box, "short", 3, output)
    return str(json.loads(box.output(FLOWDECK, "run", "short.yaml", "--rehearse", "--json"))["id"])


def _first_frame(box: Sandbox, run_id: str) -> None:
    starts = {"bare": (sys.executable, "-c", _BARE_APP), "console": (FLOWDECK, "watch", run_id)}
    times: dict[str, list[float]] = {name: [] for name in starts}
    for _ in range(_STARTS):
        for name, argv in starts.items():
            started = time.perf_counter()
            with terminal(box, *argv) as screen:
                screen.wait_for("Steps")
                times[name].append(time.perf_counter() - started)
    bare, console = (statistics.median(each) * 1e3 for each in times.values())
    print(f"  first frame    {console:.0f} ms; a bare Textual app {bare:.0f} ms", end="; ")
    print(f"{console / bare:.2f}× {verdict(console <= 2 * bare, '2×')}")


def _moves(screen: Terminal) -> list[float]:
    """Each press selects another step, and counts as drawn when the inspector shows that step's output."""
    screen.press(b"gj", "FIRSTMARK")
    gaps, times = random.Random(1), []
    for number in range(_PRESSES):
        screen.rest(gaps.uniform(0.05, 0.15))
        times.append(screen.press(b"k", "FIRSTMARK") if number % 2 else screen.press(b"j", "SECONDMARK"))
    return times


def _at_rest(box: Sandbox, run_id: str) -> float:
    """Returns the usual time of a key press."""
    with terminal(box, FLOWDECK, "watch", run_id) as screen:
        screen.wait_for("Steps")
        idle = statistics.median(_moves(screen))
        screen.rest(2)
        (process := psutil.Process(screen.process.pid)).cpu_percent()
        screen.rest(_REST_SECONDS)
        share = process.cpu_percent()
    print(f"  finished run   {share:.1f}% of a core {verdict(share < 2, 'under 2%')}")
    return idle


def _under_load(box: Sandbox, idle: float) -> None:
    _write_flow(box, "load", _ITEMS)
    run_id = box.output(sys.executable, "-c", _START_STREAMING).strip()
    try:
        with terminal(box, FLOWDECK, "watch", run_id) as screen:
            screen.wait_for("word word")
            times = _moves(screen)
        if json.loads(box.output(FLOWDECK, "show", run_id, "--json"))["status"] != "running":
            raise SystemExit("The loop ended before the last key, so the figures would flatter.")
    finally:
        box.output(FLOWDECK, "cancel", run_id, codes=(0, 2, 5))
    print(
        f"  key presses    idle {idle * 1e3:.1f} ms; with {_STREAMS} streams in a loop of {_ITEMS:,}:",
        _spread(times, idle),
    )


def _long_output(box: Sandbox, idle: float) -> None:
    text = "".join(_SECTION.format(number) for number in range(7_500))
    run_id = _finished_run(box, text)
    with terminal(box, FLOWDECK, "watch", run_id) as screen:
        screen.wait_for("Part 0")
        screen.press(b"2", "Pager")
        times = []
        for _ in range(_PAGES):
            screen.rest(0.05)
            times.append(screen.press(_PAGE_DOWN, "Part "))
        to_end = screen.press(b"G", "Part 7499")
    print(f"  {len(text) / 1e6:.1f} MB output  to its end {to_end * 1e3:.0f} ms; a page:", _spread(times, idle))


def _long_conversation(box: Sandbox, idle: float) -> None:
    """Each turn says something and reads a file. A key counts as drawn when what it brings into sight is."""
    turns = [
        {"text": f"Turn {number}: I will read **one more**.", "call": {"read_file": {"path": f"part{number}.py"}}}
        for number in range(_TURNS)
    ]
    agent = {"instructions": "Read.", "tools": ["read_file"], "max_iter": _TURNS + 1}
    flow = {"agents": {"reader": agent}, "steps": [{"name": "read", "agent": "reader", "action": "Read it all"}]}
    results = ["RESULTMARK\n" + "line\n" * 8]
    case = {"name": "talk", "replies": {"read": [*turns, "LASTMARK"]}, "tools": {"read_file": results * _TURNS}}
    (box.folder / "talk.yaml").write_text(json.dumps(flow))
    (box.folder / "talk.test.yaml").write_text(json.dumps([case]))
    run_id = json.loads(box.output(FLOWDECK, "run", "talk.yaml", "--rehearse", "--json"))["id"]
    with terminal(box, FLOWDECK, "watch", run_id) as screen:
        screen.wait_for("LASTMARK")
        screen.press(b"j2", "Turn 499")
        # Opening and closing a row, moving to the row above, and going a page up and down.
        keys = {
            "open a row": [(b"\r", "RESULTMARK"), (b"\r", "▸")],
            "move": [(b"k", "part")],
            "page": [(_PAGE_UP, "Turn "), (_PAGE_UP, "Turn "), (_PAGE_DOWN, "Turn ")],
        }
        for name, presses in keys.items():
            times = []
            for key, shows in islice(cycle(presses), _PAGES):
                screen.rest(0.08)
                times.append(screen.press(key, shows))
            print(f"  {_TURNS} turns, {name + ':':<11}", _spread(times, idle, 2))


def _spread(times: list[float], idle: float, target: int = 3) -> str:
    most = statistics.quantiles(times, n=20)[-1]
    figures = f"median {statistics.median(times) * 1e3:.1f} ms, 95% within {most * 1e3:.1f} ms, {most / idle:.2f}× idle"
    return f"{figures} {verdict(most <= target * idle, f'{target}×')}"


def console() -> None:
    print("The console at 120×36, from a key or a start to the bytes that draw its result.")
    with sandbox() as box:
        small = _finished_run(box, "done")
        _first_frame(box, small)
        idle = _at_rest(box, small)
        _under_load(box, idle)
        _long_output(box, idle)
        _long_conversation(box, idle)


if __name__ == "__main__":
    console()
