"""How long it takes to answer 1,000 reviews in one command, beside answering one."""

import json

from benchmarks.processes import FLOWDECK, sandbox, verdict

_REVIEWS = 1000
_WAITING = (3,)


def reviews() -> None:
    body = [{"set": {"previous_output": "Reply {{item}}"}, "review": True}]
    flow = {"steps": [{"loop": {"over": list(range(_REVIEWS)), "parallel": True}, "steps": body}]}
    seconds = []
    for answers_all in (False, True):
        with sandbox() as box:
            (box.folder / "flow.yaml").write_text(json.dumps(flow))
            run = json.loads(box.output(FLOWDECK, "run", "flow.yaml", "--json", codes=_WAITING))
            assert len(run["reviews"]) == _REVIEWS
            which = ["--run", run["id"], "--all"] if answers_all else [run["reviews"][0]["id"]]
            seconds.append(box.seconds(FLOWDECK, "approve", *which))
            # This waits for the runner, which would otherwise slow down what is timed next.
            box.output(FLOWDECK, "watch", run["id"], "--json", codes=(0, *_WAITING))
    one, many = seconds
    print(f"Approving, with {_REVIEWS:,} reviews open: one {one:.2f} s, all in one command {many:.2f} s", end=" ")
    print(verdict(many <= 5 * one, "at most 5 times as long"))
