from contextlib import chdir
from pathlib import Path

import pytest

from flowdeck.engine import Agent
from flowdeck.engine.tools.base import ToolContext, ToolError
from flowdeck.engine.tools.built_ins import built_in
from tests.support.model_server import call as model_call
from tests.support.web_site import site as site


@pytest.fixture
def asked():
    """The questions that a tool put to a person, all of which were allowed."""
    return []


@pytest.fixture
def context(asked):
    async def confirm(message, content):
        asked.append(message)

    (folder := Path("work").absolute()).mkdir()
    return ToolContext(folder, confirm, run_command=None, stream=lambda _: None)


@pytest.fixture
def use(context, model_server):
    """Calls a built-in tool in the folder `work`. One that changes a file needs a run, so it gets one."""

    async def call(name, /, **arguments):
        if not built_in(name).rewrites_file:
            return await built_in(name).run(arguments, context)
        model_server.script(model_call(name, **arguments), "done")
        with chdir(context.folder):
            await Agent(tools=[{"name": name, "confirm": False}]).arun("Go")
        [told] = model_server.requests[-1].tool_results
        if told.startswith("Error: "):
            raise ToolError(told)
        return told

    return call
