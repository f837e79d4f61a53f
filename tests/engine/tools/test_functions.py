import asyncio
import threading
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from flowdeck.engine import Agent, AgentFlow, ToolUse
from flowdeck.engine.tools.base import ToolError
from flowdeck.engine.tools.function_tools import function_tool
from flowdeck.engine.tools.toolbox import Toolbox


class Guest(BaseModel):
    name: str


def book(
    day: date,
    guests: list[Guest],
    room: Annotated[Literal["small", "large"], Field(description="Its size")] = "small",
    hours: int = Field(default=1, ge=1, description="How long"),
):
    """Book a room.

    It is held for a day.
    """
    return f"{room} for {guests[0].name} on {day:%A}, {hours} h"


def test_the_schema_comes_from_the_hints_and_the_description_from_the_docstring():
    tool = function_tool("book", book)
    assert tool.description == "Book a room.\n\nIt is held for a day."
    assert tool.parameters["required"] == ["day", "guests"]
    assert tool.parameters["properties"] == {
        "day": {"type": "string", "format": "date"},
        "guests": {"type": "array", "items": {"$ref": "#/$defs/Guest"}},
        "room": {"type": "string", "enum": ["small", "large"], "default": "small", "description": "Its size"},
        "hours": {"type": "integer", "minimum": 1, "default": 1, "description": "How long"},
    }


async def test_arguments_arrive_as_their_types_or_not_at_all(context):
    tool = function_tool("book", book)
    assert (
        await tool.run({"day": "2030-01-01", "guests": [{"name": "Ada"}]}, context) == "small for Ada on Tuesday, 1 h"
    )
    with pytest.raises(ToolError, match="bad arguments: day: "):
        await tool.run({"day": "soon", "guests": []}, context)


async def test_any_signature_works(context):
    def odd(first, /, _id, schema: int, *rest, model_config="kept", **more):
        return [first, _id, schema, rest, model_config, more]

    arguments = {"first": 1, "_id": 2, "schema": 3, "extra": 4}
    assert await function_tool("odd", odd).run(arguments, context) == [1, 2, 3, (), "kept", {"extra": 4}]


async def test_any_kind_of_callable_works(context):
    async def later(text: str, times: int):
        return text * times

    def pieces(text: str):
        yield from (text, text)

    class Twice:
        async def __call__(self, text: str):
            return text * 2

    for function in (partial(later, times=2), pieces, Twice(), lambda text: text * 2):
        assert await function_tool("twice", function).run({"text": "a"}, context) == "aa"


async def test_a_blocking_function_does_not_stall_the_loop(context):
    released = threading.Event()
    asyncio.get_running_loop().call_soon(released.set)
    assert await function_tool("wait", lambda: released.wait(30)).run({}, context)


def takes_a_lock(lock: threading.Event): ...
def takes_an_unknown(value: "Unknown"): ...  # noqa: F821


@pytest.mark.parametrize(("function", "cause"), [(takes_a_lock, "threading.Event"), (takes_an_unknown, "Unknown")])
def test_a_parameter_that_a_model_cannot_give_is_named(function, cause):
    with pytest.raises(ToolError, match=f"the tool 'odd' cannot be described to a model: .*{cause}"):
        function_tool("odd", function)


async def find(name, **options):
    return await Toolbox(Path.cwd()).find(ToolUse(name=name), AgentFlow(steps=[Agent()]), **options)


TOOLS = '''
from __future__ import annotations
from pydantic import BaseModel

class Place(BaseModel):
    city: str

def read_file(place: Place):
    return f"own {place.city}"

class Finder:
    def _run(self, place: Place):
        """Finds."""
        return f"found {place.city}"

fetch_url = "only a constant"
'''


@pytest.mark.parametrize(
    ("name", "offered", "result"),
    [
        ("read_file", "read_file", "own Oslo"),
        ("tools.py:read_file", "read_file", "own Oslo"),
        ("Finder", "Finder", "found Oslo"),
    ],
)
async def test_a_tool_comes_from_its_file_before_the_built_ins(context, name, offered, result):
    Path("tools.py").write_text(TOOLS)
    [tool] = await find(name)
    assert (tool.name, await tool.run({"place": {"city": "Oslo"}}, context)) == (offered, result)


async def test_a_constant_is_not_a_tool():
    Path("tools.py").write_text(TOOLS)
    assert (await find("fetch_url"))[0].read_only
    assert await find("tools.py:fetch_url") == []


async def test_a_broken_file_fails_only_its_own_tools():
    Path("tools.py").write_text("import not_installed\ndef own(): ...")
    assert await find("read_file")
    with pytest.raises(ToolError, match=r"No module named 'not_installed' \(tools.py, line 1\)"):
        await find("own")


async def test_a_praisonai_name_is_the_built_in_under_that_name():
    [shell], [reader] = await find("shell_tool"), await find("file_read_tool")
    assert (shell.name, shell.asks_first, shell.parameters["required"]) == ("shell_tool", True, ["command"])
    assert (reader.name, reader.read_only, reader.parameters["required"]) == ("file_read_tool", True, ["path"])
