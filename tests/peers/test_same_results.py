"""Each program gives its expected value here and, under `make test-peers`, on the library that it was written for."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.peers import agno_programs, praisonai_programs
from tests.peers.programs import outcome_of, programs_in
from tests.support.model_server import Answer

ROOT = Path(__file__).parents[2]
PEERS_PYTHON = ROOT / ".venv/peers/bin/python"
NO_TELEMETRY = {"AGNO_TELEMETRY": "false", "PRAISONAI_TELEMETRY_DISABLED": "true", "DO_NOT_TRACK": "true"}
THEIR_IMPORTS = {
    agno_programs: (
        "from agno.agent import Agent; from agno.team import Team; "
        "from agno.workflow import Condition, Loop, Parallel, Router, Step, StepInput, StepOutput, Steps, Workflow"
    ),
    praisonai_programs: (
        "from praisonaiagents import Agent, AgentTeam, Task; from praisonaiagents.workflows import YAMLWorkflowParser; "
        "from praisonaiagents.workflows.workflows import AgentFlow, If, Include, Loop, Parallel, Pipeline, Repeat, "
        "Route, StepResult, Workflow, WorkflowContext, WorkflowStepError, loop, parallel, repeat, route, when"
    ),
}
PROGRAMS = {
    f"{module.__name__.rpartition('.')[2]}.{name}": program
    for module in THEIR_IMPORTS
    for name, program in programs_in(vars(module)).items()
}
CALLS = {
    "add": {"a": 2, "b": 3},
    "delegate_task_to_member": {"member_id": "echo-agent", "task": "the task"},
    "delegate_task_to_members": {"task": "the task"},
}


def model(request):
    """Calls a tool that it knows, then reports the result. With none, it repeats the prompt in angle brackets."""
    answer = Answer(f"<{request.prompt}>", streamed=bool(request.body.get("stream")))
    calls = [(name, CALLS[name]) for name in request.tools if name in CALLS]
    if request.tool_results:
        answer.text = f"The tool said: {request.tool_results[-1]}"
    elif calls:
        answer.text, answer.calls = "", calls[:1]
    elif request.prompt == "What were you told?":
        answer.text = re.search(r"Greet .*\.", request.messages[0]["content"])[0]
    elif "Give a score." in json.dumps(request.messages):
        answer.text = '{"score": 7}'
    return answer


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_its_value_here(name, model_server):
    model_server.script(model)

    assert outcome_of(PROGRAMS[name]) == PROGRAMS[name].expected


@pytest.mark.peers
@pytest.mark.parametrize("module", THEIR_IMPORTS, ids=["agno", "praisonai"])
def test_the_programs_give_the_same_values_on_the_peer(module, model_server, tmp_path):
    model_server.script(model)
    ours = Path(module.__file__).read_text()
    theirs, swapped = re.subn(r"from flowdeck\S+ import (\([^)]*\)|.*)", THEIR_IMPORTS[module], ours)
    assert swapped == 1
    (tmp_path / "theirs.py").write_text(theirs)
    environment = os.environ | NO_TELEMETRY | {"PYTHONPATH": str(ROOT), "HOME": str(tmp_path)}

    command = [PEERS_PYTHON, "-m", "tests.peers.programs", "theirs.py", "results.json"]
    subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, check=True)

    expected = {name: program.expected for name, program in programs_in(vars(module)).items()}
    results = json.loads((tmp_path / "results.json").read_text())
    assert {name: result for name, result in results.items() if result != expected[name]} == {}
    assert results.keys() == expected.keys()


AGNO_OBJECTS = """
import os, sys
sys.path.append(sys.argv[1])
from agno.models.openai import OpenAIChat
from agno.tools import tool
from flowdeck.engine.agno import Agent

@tool
def add(a: int, b: int) -> int:
    return a + b

key, url = os.environ["MY_KEY"], os.environ.pop("OPENAI_BASE_URL")
model = OpenAIChat(id="small", temperature=0.25, seed=7, api_key=key, base_url=url)
Agent(model=model, tools=[add]).print_response("Add")
"""


@pytest.mark.peers
def test_agnos_own_model_and_tool_objects_are_read(model_server):
    model_server.script(model)
    packages = next((ROOT / ".venv/peers/lib").glob("*/site-packages"))
    environment = os.environ | NO_TELEMETRY | {"MY_KEY": "sk-another-key-0123456789"}

    printed = subprocess.check_output([sys.executable, "-c", AGNO_OBJECTS, packages], env=environment, text=True)

    request = model_server.requests[0]
    assert printed == "The tool said: 5\n"
    assert [request.body[name] for name in ("model", "temperature", "seed")] == ["small", 0.25, 7]
    assert request.headers["authorization"] == "Bearer sk-another-key-0123456789"
