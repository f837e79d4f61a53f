"""The time from a key in an eval's grid to the bytes that draw its result, while it fills and once it is full."""

import json
import statistics
from itertools import cycle, islice

from benchmarks.console import Terminal, terminal
from benchmarks.processes import FLOWDECK, sandbox, verdict
from tests.support.model_server import Answer, ModelServer

_ROWS, _PRESSES, _CALL_SECONDS = 200, 100, 0.2
_MATRIX = ("--model", "openai/small", "--model", "openai/large", "--var", "prompt=Sort", "--var", "prompt=Label")
_TARGET_SECONDS = 0.05


def grid() -> None:
    with sandbox() as box, ModelServer() as server:
        server.script(Answer("yes", delay=_CALL_SECONDS))
        box.environment |= {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "none"}
        (box.folder / "flow.yaml").write_text(json.dumps({"steps": [{"action": "{{prompt}} {{input}}"}]}))
        # Each mark lies beyond what the grid shows, so it is drawn only with its row's text.
        rows = "".join(f"{'-' * 60} ROW{number}MARK,yes\n" for number in range(_ROWS))
        (box.folder / "rows.csv").write_text(f"input,label\n{rows}")
        asked = ("eval", "flow.yaml", "--data", "rows.csv", "--expect", "label", *_MATRIX, "--detach")
        eval_id = box.output(FLOWDECK, *asked).strip()
        with terminal(box, FLOWDECK, "watch", eval_id) as screen:
            screen.wait_for("ROW0MARK")
            filling = _moves(screen)
            if len(server.requests) == _ROWS * 4:
                raise SystemExit("The eval ended before the last key, so the figures would flatter.")
            screen.wait_for("completed")
            full = _moves(screen)
    print(f"A key in the grid of {_ROWS} rows × 4 combinations")
    for name, times in (("While it fills", filling), ("Once it is full", full)):
        median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(f"  {name}: median {median * 1e3:.0f} ms, 95th percentile {slow * 1e3:.0f} ms", end=" ")
        print(verdict(median <= _TARGET_SECONDS, f"a median of {_TARGET_SECONDS * 1e3:.0f} ms"))


def _moves(screen: Terminal) -> list[float]:
    times = []
    for key, shows in islice(cycle([(b"j", "ROW1MARK"), (b"k", "ROW0MARK")]), _PRESSES):
        screen.rest(0.05)
        times.append(screen.press(key, shows))
    return times
