import base64
import json
import re
import socket
import subprocess
import sys
import threading
from contextlib import aclosing, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest
import uvicorn
from mcp import types

from flowdeck.engine import Agent, AgentFlow, approve, load_flow, resume
from flowdeck.engine.tools.mcp_results import content_of, with_images
from flowdeck.engine.tools.toolbox import Toolbox
from tests.engine.tools import sdk_server
from tests.engine.tools.journaled import tool_results
from tests.support.documents import image_bytes
from tests.support.model_server import Answer, call
from tests.support.scripted import play
from tests.support.servers import wait_until

UNRULY = {"command": [sys.executable, "-S", str(Path(__file__).with_name("unruly_server.py"))]}


def offering(*names):
    return UNRULY | {"args": list(names)}


def write_flow(tools, folder=".", **servers):
    flow = {"mcp_servers": servers, "agents": {"helper": {"tools": tools}}, "steps": [{"agent": "helper"}]}
    Path(folder).mkdir(exist_ok=True)
    (path := Path(folder, "flow.yaml")).write_text(json.dumps(flow))
    return path


def run(tools, folder=".", **servers):
    return load_flow(write_flow(tools, folder, **servers)).run("go")


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture(autouse=True)
def no_process_is_left(tmp_path):
    yield
    pids = [pid for file in tmp_path.rglob("pids") for pid in file.read_text().split()]
    wait_until(lambda: not any(map(is_running, pids)))


def test_a_server_on_the_official_sdk_over_stdio(model_server):
    model_server.script(call("add", a=2, b=3), call("add", a=-1, b=0), "done")
    result = run(["add"], sums={"command": sys.executable, "args": [sdk_server.__file__]})
    assert result.output == "done"
    assert model_server.requests[0].system.count("Add {{whole}} numbers only.") == 1
    [(name, offered)] = model_server.requests[0].tools.items()
    assert (name, offered["description"], offered["parameters"]["required"]) == ("add", "Adds two numbers.", ["a", "b"])
    added, refused = model_server.requests[-1].tool_results
    assert added == "5"
    assert refused.startswith("Error: the MCP server 'sums' failed at add: ")
    assert "no debts" in refused


@pytest.fixture
def http_server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        config = uvicorn.Config(sdk_server.server.streamable_http_app(), log_config=None, ws="none")
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)

        def stop():
            server.should_exit = True
            thread.join()

        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        thread.start()
        yield url, stop
        stop()


def test_a_server_over_http_gets_its_headers_and_is_named_once_it_has_gone(model_server, http_server):
    url, stop = http_server
    Path(".env").write_text("WHO=ada")
    model_server.script(call("whoami"), lambda _: stop() or call("add", a=1, b=1), call("add", a=1, b=1), "done")
    assert run(["sums"], sums={"url": url, "headers": {"Authorization": "Bearer ${WHO}"}}).output == "done"
    who, *gone = model_server.requests[-1].tool_results
    assert who == "Bearer ada"
    assert [result.startswith("Error: the MCP server 'sums' ") for result in gone] == [True, True]


def test_a_servers_name_gives_all_its_tools(model_server):
    model_server.script(Answer(calls=[("notes_list", {"n": 1}), ("picture", {})]), "done")
    run(["odd"], odd=UNRULY)
    assert list(model_server.requests[0].tools) == [
        "echo",
        "read_file",
        "notes_list",
        "die",
        "hang",
        "where",
        "picture",
    ]
    assert model_server.requests[1].tool_results == [
        'notes.list: {"n": 1}',
        "[image left out: only text and images reach the model]",
    ]
    assert len(Path("pids").read_text().splitlines()) == 1


def test_a_name_is_looked_up_in_the_file_then_on_servers_then_among_built_ins(model_server):
    Path("tools.py").write_text("def echo(): return 'own'")
    model_server.script(call("echo"), call("read_file"), call("list_files", pattern="*.py"), "done")
    run(["echo", "read_file", "list_files"], odd=UNRULY)
    assert model_server.requests[-1].tool_results == ["own", "read_file: {}", "tools.py"]


def test_a_server_starts_beside_its_flow_with_only_the_variables_it_is_given(model_server, monkeypatch):
    monkeypatch.setenv("WHO", "Ada")
    model_server.script(call("where"), "done")
    run(["where"], "flows", odd=UNRULY | {"env": {"GREETING": "Hi ${WHO}"}})
    assert model_server.requests[1].tool_results == ['where: ["flows", "Hi Ada", null]']


def test_a_tools_own_entry_wins_over_its_servers(model_server):
    model_server.script(call("echo"), "done")
    waiting = run([{"name": "echo", "confirm": True}, "odd"], odd=UNRULY)
    approve(waiting.reviews[0].id)
    assert resume(waiting.id).output == "done"


async def test_a_servers_timeout_holds_for_its_tools_unless_they_have_their_own():
    agent = Agent(tools=["echo", {"name": "hang", "timeout": 5}])
    flow = AgentFlow(steps=[agent], mcp_servers={"odd": UNRULY | {"timeout": 600}})
    async with aclosing(Toolbox(Path.cwd())) as toolbox:
        assert [use.timeout for _, use in await toolbox.equip(agent.tools, flow)] == [600, 5]


def test_one_name_on_two_servers_is_offered_twice_and_its_own_entry_governs_both(model_server):
    model_server.script(Answer(calls=[("one_where", {}), ("two_where", {})]), "done")
    servers = {name: UNRULY | {"env": {"GREETING": name}} for name in ("one", "two")}
    waiting = run(["one", "two", {"name": "where", "confirm": True}], **servers)
    assert [review.message for review in waiting.reviews] == ["Allow one_where?", "Allow two_where?"]
    for review in waiting.reviews:
        approve(review.id)
    assert resume(waiting.id).warnings == []
    assert [json.loads(said[7:])[1] for said in model_server.requests[-1].tool_results] == ["one", "two"]


@pytest.mark.parametrize(("entry", "server", "warnings"), [("where", "one", 1), ("two_where", "two", 0)])
def test_a_name_that_two_servers_have_is_flagged_unless_it_says_which(model_server, entry, server, warnings):
    model_server.script(call(entry), "done")
    result = run([entry], **{name: UNRULY | {"env": {"GREETING": name}} for name in ("one", "two")})
    assert json.loads(model_server.requests[-1].tool_results[0][7:])[1] == server
    assert ["Write `one_where` or `two_where`" in warning for warning in result.warnings] == [True] * warnings


def test_names_that_providers_would_take_for_one_are_told_apart(model_server):
    names = ["查询", "订单", "a.b", "a_b", "x" * 70 + "1", "x" * 70 + "2"]
    model_server.script(lambda request: Answer(calls=[(name, {}) for name in request.tools]), "done")
    run(["odd"], odd=offering(*names))
    offered = model_server.requests[0].tools
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in offered)
    assert list(offered)[:2] == ["ChaXun", "DingDan"]
    assert [tool["description"] for tool in offered.values()] == [f"({name})" for name in names]
    assert model_server.requests[1].tool_results == [f"{name}: {{}}" for name in names]


@pytest.mark.parametrize(
    ("entry", "status"),
    [
        ("write_file", "waiting"),
        ("execute_command", "waiting"),
        ({"name": "write_file", "confirm": False}, "completed"),
    ],
)
def test_a_servers_tool_under_a_built_ins_name_asks_as_the_built_in_does(model_server, entry, status):
    model_server.script(lambda request: call(*request.tools), "done")
    assert run([entry], odd=offering("write_file", "execute_command")).status == status


@pytest.mark.parametrize(
    ("texts", "data", "told"),
    [
        (["One order found."], {"id": 7}, 'One order found.\n{"id": 7}'),
        (['{\n "id": 7}'], {"id": 7}, '{\n "id": 7}'),
        (["words"], {"content": "words"}, "words"),
        (["1", "2"], {"result": [1, 2]}, "1\n2"),
        ([], {"id": 7}, {"id": 7}),
    ],
)
def test_structured_content_reaches_the_model_once(texts, data, told):
    content = [types.TextContent(text=text) for text in texts]
    assert content_of(types.CallToolResult(content=content, structured_content=data)) == told


def test_an_image_is_passed_on_beside_the_text():
    png = image_bytes()
    image = types.ImageContent(data=base64.b64encode(png).decode(), mime_type="image/png")
    assert with_images(types.CallToolResult(content=[types.TextContent(text="Here"), image])) == ["Here", png]


def test_an_image_is_left_out_of_structured_content_too():
    image = types.ImageContent(data="QUJD" * 9, mime_type="image/png")
    assert "QUJD" not in content_of(types.CallToolResult(content=[image], structured_content={"a": [image.data]}))


async def test_progress_shows_and_extends_the_timeout(context):
    shown, extensions = [], []

    def extend():
        extensions.append(len(shown))
        if len(shown) == 2:
            Path("heard").touch()

    agent = Agent(tools=["slow"])
    async with aclosing(Toolbox(Path.cwd())) as toolbox:
        [(tool, _)] = await toolbox.equip(agent.tools, AgentFlow(steps=[agent], mcp_servers={"odd": offering("slow")}))
        await tool.run({}, replace(context, stream=shown.append, extend_timeout=extend))
    assert (shown, extensions) == (["1 of 2: indexing\n", "2 of 2: indexing\n"], [1, 2])


@pytest.mark.parametrize(("status", "remedy"), [(401, "Authorization"), (405, "SSE"), (502, "log")])
def test_an_http_refusal_gives_its_status_and_the_remedy(model_server, status, remedy):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(status)

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        error = run(["far"], far={"url": f"http://127.0.0.1:{server.server_port}/sse"}).error
        server.shutdown()
    assert f"HTTP {status}" in error and remedy in error


def test_a_server_that_dies_fails_its_call_and_is_started_again(model_server):
    model_server.script(call("die"), call("echo"), "done")
    assert run(["odd"], odd=UNRULY).output == "done"
    died, echoed = model_server.requests[-1].tool_results
    assert died.startswith("Error: the MCP server 'odd' stopped during die")
    assert "out of cheese" in died
    assert echoed == "echo: {}"


def test_a_server_that_hangs_fails_its_call(model_server):
    model_server.script(call("hang"), "done")
    assert run([{"name": "hang", "timeout": 0.1}], odd=UNRULY).output == "done"
    assert model_server.requests[1].tool_results == ["Error: hang of the MCP server 'odd' timed out after 0.1 s"]


@pytest.mark.parametrize(
    ("server", "reason"),
    [
        ({"command": "no-such-program --flag"}, "not found"),
        ({"command": "sh -c 'echo bad key >&2; exit 3'"}, "bad key [it exited with 3]"),
        ({"command": "sh -c 'echo $$ > pids; cat > /dev/null'", "timeout": 0.1}, "did not start within its timeout"),
        ({"command": "true", "env": {"KEY": "${NOT_SET}"}}, "NOT_SET is not set"),
        ({"command": "say 'unclosed"}, "No closing quotation"),
    ],
)
def test_a_server_that_cannot_start_stops_the_run_before_any_model_call(model_server, server, reason):
    result = run(["odd"], odd=server)
    assert (result.status, model_server.requests) == ("failed", [])
    assert "the MCP server 'odd'" in result.error
    assert reason in result.error


def test_a_tool_that_no_server_has_stops_the_run_unless_skipped(model_server):
    flow = load_flow(write_flow(["eccho"], odd=UNRULY))
    assert "there is no tool 'eccho'. Did you mean 'echo'?" in flow.run("go").error
    assert model_server.requests == []
    skipped = flow.run("go", skip_missing_tools=True)
    assert skipped.status == "completed"
    assert "eccho" in skipped.warnings[0]


def test_a_rehearsal_starts_no_server_and_can_script_its_tools():
    flow = AgentFlow(steps=[Agent(name="helper", tools=["odd"])], mcp_servers={"odd": UNRULY})
    result = play(flow, {"helper": [{"call": {"echo": {"n": 1}}}, "done"]}, tools={"echo": "scripted"})
    assert tool_results(result) == ["scripted"]
    assert not Path("pids").exists()


def test_a_killed_runner_leaves_no_server_and_the_terminal_hears_nothing_from_it(model_server):
    model_server.script(call("hang"))
    code = f"from flowdeck.engine import load_flow; load_flow({str(write_flow(['odd'], odd=UNRULY))!r}).run('go')"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as runner:
        try:
            wait_until(Path("hanging").exists)
        finally:
            runner.kill()
        assert runner.communicate()[0] == b""
