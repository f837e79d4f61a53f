import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from flowdeck.engine import Agent, AgentFlow, Team, ToolUse, approve, list_runs, reject, resume
from flowdeck.engine.base.limits import MAX_CALLS_AT_ONCE
from tests.support.model_server import Answer, delegate
from tests.support.yaml_flows import approved, lines


class Tools:
    """Tools that let others run while they work, and log when they start and end."""

    def __init__(self):
        self.log = []

    async def work(self, n: int) -> int:
        self.log.append(f"+{n}")
        await asyncio.sleep(0.002)
        self.log.append(f"-{n}")
        return n

    async def meet(self, n: int, others: int) -> int:
        self.log.append(f"+{n}")
        while sum(entry.startswith("+") for entry in self.log) < others:
            await asyncio.sleep(0.001)
        await asyncio.sleep(0.001)
        self.log.append(f"-{n}")
        return n


def write(path, content):
    return ("write_file", {"path": path, "content": content})


@pytest.fixture
def tools():
    return Tools()


@pytest.fixture
def run_turn(model_server):
    def run(member, *calls, **options):
        model_server.script(Answer(calls=list(calls)), "done")
        flow = AgentFlow(steps=[member], **options)
        return flow, flow.run("go")

    return run


def test_only_neighbours_that_are_safe_run_together(run_turn, tools):
    agent = Agent(tools=[tools.work, ToolUse(function=tools.meet, concurrent=True)])
    meeting = [("meet", {"n": 2, "others": 3}), ("nonsense", {}), ("meet", {"n": 3, "others": 3})]
    _, result = run_turn(agent, ("work", {"n": 1}), *meeting, ("work", {"n": 4}), ("work", {"n": 5}))
    assert result.warnings == []
    assert tools.log[:4] + tools.log[6:] == ["+1", "-1", "+2", "+3", "+4", "-4", "+5", "-5"]


def test_calls_that_run_together_are_bounded(run_turn, tools):
    agent = Agent(tools=[tools.work, ToolUse(function=tools.meet, concurrent=True)])
    run_turn(agent, ("work", {"n": -1}), *[("meet", {"n": n, "others": MAX_CALLS_AT_ONCE + 1}) for n in range(60)])
    at_once = [sum(1 if entry[0] == "+" else -1 for entry in tools.log[:end]) for end in range(len(tools.log))]
    assert (max(at_once), len(tools.log)) == (MAX_CALLS_AT_ONCE, 122)


@pytest.mark.parametrize("mode", [None, "coordinate", "tasks"])
def test_confirmations_open_together_and_act_in_order_however_they_are_answered(run_turn, model_server, mode):
    agent = Agent(tools=["write_file", "read_file"])
    member = Team(leader=agent, members=[Agent(name="idle")], mode=mode, max_workers=1) if mode else agent
    calls = [write("a", "1"), ("read_file", {"path": "a"}), write("b", "2"), write("c", "3")]
    flow, waiting = run_turn(member, *calls)
    first, second, third = waiting.reviews

    approve(second.id)
    reject(third.id)
    assert flow.resume(waiting.id).status == "waiting"
    assert not Path("b").exists()

    approve(first.id)
    assert flow.resume(waiting.id).status == "completed"
    assert (Path("b").read_text(), model_server.requests[-1].tool_results[1]) == ("2", "1")
    assert not Path("c").exists()


def test_the_order_holds_across_a_kill_inside_a_team(model_server):
    Path("flow.yaml").write_text("""
        agents: {clerk: {tools: [{name: run_command, confirm: false}]}}
        teams: {desk: {members: [clerk]}}
    """)
    commands = ["echo a >> log", "test -e cut || { touch cut; kill -9 $PPID; exit; }; echo b >> log", "echo c >> log"]
    calls = [("run_command", {"command": command}) for command in commands]
    model_server.script(delegate(clerk="Log"), Answer(calls=calls), "done")
    subprocess.run([sys.executable, "-c", "from flowdeck.engine import load_flow; load_flow('flow.yaml').run('go')"])

    waiting = resume(list_runs()[0].id)
    assert ([review.kind for review in waiting.reviews], lines()) == (["in_flight"], ["a"])
    assert (approved(waiting, values={"choice": "retry"}).status, lines()) == ("completed", ["a", "b", "c"])


def test_a_call_does_not_overtake_a_delegation_that_reached_a_limit(run_turn, tools):
    team = Team(leader=Agent(tools=[tools.work]), members=[Agent(name="writer")])
    delegation = ("delegate_task_to_member", {"member_id": "writer", "task": "Write"})
    _, result = run_turn(team, delegation, ("work", {"n": 1}), budget={"calls": 1})
    assert (result.status, tools.log) == ("limit", [])


def test_a_leaders_own_tool_is_not_hidden_by_one_of_the_boards(run_turn, model_server):
    def list_tasks() -> str:
        return "from the tracker"

    run_turn(Team(leader=Agent(tools=[list_tasks]), members=[Agent(name="a")], mode="tasks"), ("list_tasks_2", {}))
    assert model_server.requests[1].tool_results == ["from the tracker"]


def test_nearly_right_arguments_are_converted(run_turn, tools):
    _, result = run_turn(Agent(tools=[tools.work]), ("work", {"n": "3"}))
    assert (tools.log, result.warnings) == (["+3", "-3"], [])


@pytest.mark.parametrize(
    ("paths", "others", "is_flagged"),
    [("x", [], True), ("xyz", [("list_files", {})], True), ("x", [("list_files", {})], False), ("xyza", [], False)],
)
def test_an_answer_after_calls_that_all_failed_is_flagged(run_turn, paths, others, is_flagged):
    Path("a").write_text("here")
    calls = [("read_file", {"path": path}) for path in paths]
    _, result = run_turn(Agent(tools=["read_file", "list_files"]), *calls, *others)
    assert ["every call of read_file failed" in warning for warning in result.warnings] == [True] * is_flagged


def test_a_member_gets_what_its_leader_put_in_an_argument_of_its_own(run_turn, model_server):
    delegation = ("delegate_task_to_member", {"member_id": "Writer", "task": "Write", "context": "on tides"})
    run_turn(Team(members=[Agent(name="writer")]), delegation)
    assert model_server.requests[1].prompt == "Write\n\ncontext: on tides"
