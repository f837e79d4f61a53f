"""What every contestant shares. It uses the standard library alone, since the peers have their own environment."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

STEPS = 1_000
CALLS, CALLS_AT_ONCE = 200, 50
CHUNKS, CALL_SECONDS = 100, 0.5
REPLY = "word " * CHUNKS
MODEL, CLAUDE = "gpt-6-luna", "claude-sonnet-5-5"
# Flowdeck's name for a model in each protocol.
MODELS = {"chat": f"openai/{MODEL}", "responses": f"openai/responses/{MODEL}", "messages": f"anthropic/{CLAUDE}"}

# Builds the work outside the clock, and returns what runs it once.
Work = Callable[[], Callable[[], Any]]


def best_seconds(work: Work, tries: int = 5) -> float:
    """The quickest of several runs, since all that slows one down comes from outside it."""
    times = []
    for _ in range(tries):
        run = work()
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
    return min(times)


def protocol() -> str:
    """Gives the protocol that the command line names after `streams`."""
    return sys.argv[2]


def contest(steps: dict[str, Work], streams: Callable[[], list[str]]) -> None:
    """Does the work named on the command line. Streams are timed from outside, as a whole process."""
    if sys.argv[1] == "streams":
        replies = streams()
        assert [reply.strip() for reply in replies] == [REPLY.strip()] * CALLS, "a reply is missing or not whole"
    else:
        print(json.dumps(best_seconds(steps[sys.argv[1]], tries=2) if sys.argv[1] in steps else None))
