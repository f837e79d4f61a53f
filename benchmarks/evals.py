"""An eval of 2 models, 2 prompts and 200 rows on a mock server: the calls that it makes, and how long it takes."""

import json
import time

from benchmarks.processes import FLOWDECK, sandbox, verdict
from tests.support.model_server import Answer, ModelServer

_ROWS, _CALL_SECONDS = 200, 0.05
# The first step is the same under both prompts.
_FLOW = {"steps": [{"name": "summary", "action": "Sum up: {{input}}"}, {"name": "sort", "action": "{{prompt}}"}]}
_MATRIX = ("--model", "openai/small", "--model", "openai/large", "--var", "prompt=Sort", "--var", "prompt=Label")
_CALLS = _ROWS * 2 * (1 + 2)


def evals() -> None:
    with sandbox() as box, ModelServer() as server:
        server.script(lambda asked: Answer(asked.prompt.split()[-1], delay=_CALL_SECONDS))
        box.environment |= {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "none"}
        (box.folder / "flow.yaml").write_text(json.dumps(_FLOW))
        (box.folder / "rows.csv").write_text("input,label\n" + "".join(f"case t{n},t{n}\n" for n in range(_ROWS)))
        print(f"An eval of {_ROWS} rows × 2 models × 2 prompts, at {_CALL_SECONDS:g} s a call")
        for name, wanted in (("The first time", _CALLS), ("The same again", 0)):
            before, started = len(server.requests), time.perf_counter()
            printed = box.output(
                FLOWDECK, "eval", "flow.yaml", "--data", "rows.csv", "--expect", "label", *_MATRIX, "--json"
            )
            seconds, calls = time.perf_counter() - started, len(server.requests) - before
            assert [result["passed"] for result in json.loads(printed)["results"]] == [_ROWS] * 4
            print(f"  {name}: {calls:,} calls in {seconds:.1f} s", verdict(calls == wanted, f"{wanted:,} calls"))
        assert len({json.dumps(request.body) for request in server.requests}) == len(server.requests)
