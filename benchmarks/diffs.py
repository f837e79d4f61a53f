"""How a 5,000-line diff scrolls in the review dialog, from a key to the bytes that draw its result."""

import json
import statistics

import psutil

from benchmarks.console import terminal
from benchmarks.processes import FLOWDECK, sandbox, verdict
from tests.support.model_server import ModelServer, call

_LINES = 2_500
_PRESSES = 100
_KEYS = {"a page down": b"\x1b[6~", "a line up": b"k"}
_FLOW = "agents: {coder: {tools: [write_file]}}\nsteps: [{agent: coder, action: Rename}]"


def _source(word: str) -> str:
    return "".join(f'{word}_{line} = compute("{word}", {line}) + other[{line}]  # row\n' for line in range(_LINES))


def diffs() -> None:
    print(f"A diff of {2 * _LINES:,} lines at 120×36, from a key to the bytes that draw its result.")
    with sandbox() as box, ModelServer() as server:
        server.script(call("write_file", path="big.py", content=_source("after")))
        model = {"model": "openai/local", "base_url": server.url}
        (box.folder / "big.py").write_text(_source("before"))
        (box.folder / "flow.yaml").write_text(f"model: {json.dumps(model)}\n{_FLOW}")
        run_id = json.loads(box.output(FLOWDECK, "run", "flow.yaml", "--json", codes=(3,)))["id"]
        with terminal(box, FLOWDECK, "watch", run_id) as screen:
            screen.wait_for("Steps")
            screen.rest(1)
            print(f"  to open        {screen.press(b'r', '/ find') * 1e3:.0f} ms")
            process = psutil.Process(screen.process.pid)
            for label, key in _KEYS.items():
                times, spent = [], sum(process.cpu_times()[:2])
                for _ in range(_PRESSES):
                    screen.rest(0.05)
                    times.append(screen.press(key, "other["))
                most = statistics.quantiles(times, n=20)[-1]
                figures = f"median {statistics.median(times) * 1e3:.1f} ms, 95% within {most * 1e3:.1f} ms"
                cpu = (sum(process.cpu_times()[:2]) - spent) / _PRESSES
                print(f"  {label:<14} {figures}, {cpu * 1e3:.1f} ms of CPU each {verdict(most < 0.05, '50 ms')}")
            print(f"  to its end     {screen.press(b'G', f'after_{_LINES - 1}') * 1e3:.0f} ms")


if __name__ == "__main__":
    diffs()
