"""Runs flows on the scripted model, through the real store and runner."""

from contextlib import closing

from flowdeck.engine import AgentFlow
from flowdeck.engine.base.blocking import blocking
from flowdeck.engine.journal.events import Options
from flowdeck.engine.journal.result import RunResult
from flowdeck.engine.runner.foreground import run_in_foreground
from flowdeck.engine.runner.launch import Launch, create_run
from flowdeck.engine.store.base import open_store
from flowdeck.engine.store.reading import load_view


def play(flow, replies=None, *, input=None, variables=None, tools=None):
    """`flow` is a flow or a list of steps. Functions run; models, commands and tools come from the script."""
    flow = AgentFlow(steps=flow) if isinstance(flow, list) else flow.as_flow()
    options = Options(script={"replies": replies or {}, "tools": tools or {}}, testing=True)
    with closing(open_store()) as store:
        run_id = create_run(store, flow, Launch(input, variables or {}, options))
        return RunResult.of(blocking(run_in_foreground(store, run_id, flow=flow)))


def view_of(result):
    with closing(open_store()) as store:
        return load_view(store, result.id)


def prompts_of(result, address):
    """The last message of each model call that a node made."""
    attempts = view_of(result).nodes[address].attempts
    calls = (tried.started for tried in attempts if tried.started and tried.started.kind == "model")
    return [call.request["messages"][-1]["content"] for call in calls]
