"""Tools in real runs, with a model server on loopback."""

import threading
from pathlib import Path

import psutil
import pytest

from flowdeck.engine import Agent, AgentFlow, UsageError, approve, load_flow, reject, rerun, resume
from tests.engine.tools.journaled import tool_results
from tests.support.model_server import Answer, call
from tests.support.scripted import play


def flow_with(tools, folder="."):
    Path(folder).mkdir(exist_ok=True)
    path = Path(folder, "flow.yaml")
    path.write_text(f"agents:\n  helper: {{tools: {tools}}}\nsteps:\n  - {{agent: helper, action: Go}}\n")
    return load_flow(path)


def told(model_server):
    return model_server.requests[-1].tool_results


def test_tools_come_from_beside_the_flow_and_files_from_the_working_folder(model_server):
    flow = flow_with("[double, 'more/extra.py:shout', read_file]", "flows")
    Path("flows/tools.py").write_text("def double(n: int): return {'twice': n * 2}")
    Path("flows/more").mkdir()
    Path("flows/more/extra.py").write_text("async def shout(text: str): return text.upper()")
    Path("note.txt").write_text("here")
    model_server.script(call("double", n=2), call("shout", text="a"), call("read_file", path="note.txt"), "done")
    assert flow.run().output == "done"
    assert told(model_server) == ['{"twice": 4}', "A", "here"]


def test_writing_asks_first_and_takes_edited_arguments(model_server):
    model_server.script(call("write_file", path="a.txt", content="draft"), "done")
    waiting = flow_with("[write_file]").run()
    [review] = waiting.reviews
    assert (waiting.status, review.kind, review.content) == (
        "waiting",
        "confirm",
        {"path": "a.txt", "content": "draft"},
    )
    approve(review.id, values={"path": "b.txt"})
    assert resume(waiting.id).output == "done"
    assert {file.name: file.read_text() for file in Path().glob("*.txt")} == {"b.txt": "draft"}
    assert "A person changed the arguments" in told(model_server)[0]
    assert len(model_server.requests) == 2


@pytest.mark.parametrize("name", ["run_command", "shell_tool"])
def test_a_refused_command_does_not_run_and_the_model_gets_the_note(model_server, name):
    model_server.script(call(name, command="touch ran"), "done")
    waiting = flow_with(f"[{name}]").run()
    reject(waiting.reviews[0].id, note="not on a Friday")
    assert resume(waiting.id).status == "completed"
    assert "not on a Friday" in told(model_server)[0]
    assert not Path("ran").exists()


def test_a_command_with_confirm_false_runs_at_once_and_its_failure_is_one(model_server):
    commands = ["echo out; echo warned >&2", "echo partly; exit 3", "cat"]
    model_server.script(*(call("run_command", command=command) for command in commands), "done")
    assert flow_with("[{name: run_command, confirm: false}]").run().output == "done"
    assert told(model_server) == ["out\n[stderr]\nwarned", "Error: the command exited with 3\npartly", "(no output)"]


def test_a_key_that_a_command_prints_reaches_neither_the_model_nor_the_journal(model_server):
    model_server.script(call("run_command", command="echo $OPENAI_API_KEY"), "done")
    result = flow_with("[{name: run_command, confirm: false}]").run()
    assert told(model_server) == tool_results(result) == ["[key hidden]"]


def test_a_command_that_times_out_is_ended(model_server):
    model_server.script(call("run_command", command="exec sleep 600"), "done")
    assert flow_with("[{name: run_command, confirm: false, timeout: 0.2}]").run().output == "done"
    assert told(model_server) == ["Error: run_command timed out after 0.2 s"]
    assert "sleep" not in [child.name() for child in psutil.Process().children()]


def test_a_stuck_function_times_out_and_one_that_raises_is_reported(model_server):
    released = threading.Event()

    def stuck():
        released.wait()

    def broken():
        raise KeyError("oops")

    model_server.script(Answer(calls=[("stuck", {}), ("broken", {})]), "done")
    result = AgentFlow(steps=[Agent(tools=[{"function": stuck, "timeout": 0.05}, broken])]).run("go")
    released.set()
    assert result.output == "done"
    assert told(model_server)[0] == "Error: stuck timed out after 0.05 s"
    assert told(model_server)[1].startswith("Error: KeyError: 'oops' (test_in_runs.py, line ")


def test_concurrent_calls_of_one_turn_run_at_once_and_answer_in_order(model_server):
    barrier = threading.Barrier(5, timeout=30)

    def meet(number: int):
        barrier.wait()
        return number

    model_server.script(Answer(calls=[("meet", {"number": number}) for number in range(5)]), "done")
    AgentFlow(steps=[Agent(tools=[{"function": meet, "concurrent": True}])]).run("go")
    assert told(model_server) == list("01234")


def test_an_oversized_result_is_cut_visibly_and_kept_whole(model_server):
    text = "word " * 400_000
    model_server.script(call("dump"), "summary")
    result = Agent(tools=[{"name": "dump", "function": lambda: text}]).run("go")
    assert told(model_server)[0].endswith("[Cut short: the first 30,000 of 2,000,000 characters.]")
    assert "was cut to 30,000" in result.warnings[0]
    assert tool_results(result) == [text]


def test_a_private_address_is_asked_about_at_each_hop(model_server, site):
    inner = site.page("/inner", "inside")
    model_server.script(call("fetch_url", url=site.page("/outer", status=302, Location=inner)), "done")
    waiting = flow_with("[fetch_url]").run()
    assert (waiting.status, site.visits) == ("waiting", [])
    approve(waiting.reviews[0].id)
    [second] = resume(waiting.id).reviews
    assert second.content == {"url": inner}
    reject(second.id, note="stay out")
    assert resume(waiting.id).output == "done"
    assert "stay out" in told(model_server)[0]
    assert {path for _, path in site.visits} == {"/outer"}


def test_confirm_false_fetches_a_private_address_without_asking(model_server, site):
    model_server.script(call("fetch_url", url=site.page("/", "hello")), "done")
    flow_with("[{name: fetch_url, confirm: false}]").run()
    assert told(model_server) == ["hello"]


def test_a_missing_tool_stops_the_run_unless_it_is_skipped(model_server):
    flow = flow_with("[read_file, search_web]")
    with pytest.raises(UsageError, match=r"(?s)flow\.yaml:2:.*'search_web'.*--skip-missing-tools"):
        flow.run()
    assert model_server.requests == []
    result = flow.run(skip_missing_tools=True)
    assert (result.status, list(model_server.requests[0].tools)) == ("completed", ["read_file"])
    assert len([warning for warning in result.warnings if "search_web" in warning]) == 1


def test_a_rerun_reads_afresh_and_repeats_a_function_only_once_it_is_edited(model_server):
    tools = "def note():\n    open('calls', 'a').write('x')\n    return {!r}"
    Path("tools.py").write_text(tools.format("one"))
    Path("a.txt").write_text("old")
    both = Answer(calls=[("note", {}), ("read_file", {"path": "a.txt"})])
    model_server.script(lambda request: " ".join(request.tool_results) or both)
    first = flow_with("[note, read_file]").run()
    Path("a.txt").write_text("new")
    assert (rerun(first.id).output, Path("calls").read_text()) == ("one new", "x")
    Path("tools.py").write_text(tools.format("three"))
    assert rerun(first.id).output == "three new"


def test_a_rehearsal_runs_nothing(site):
    Path("tools.py").write_text("open('imported', 'w')\ndef own(n: int): ...")
    flow = flow_with("[own, absent, fetch_url, {name: write_file, confirm: false}]")
    calls = [
        {"own": {"n": 1}},
        {"absent": {}},
        {"fetch_url": {"url": site.url}},
        {"write_file": {"path": "a.txt", "content": ""}},
    ]
    result = play(flow, {"helper": [{"call": calls}, "done"]})
    assert tool_results(result) == [f"[rehearsal result of {name}]" for each in calls for name in each]
    assert ({path.name for path in Path().iterdir()}, site.visits) == ({"flow.yaml", "tools.py"}, [])
