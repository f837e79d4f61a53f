"""Each run has its own environment, and whoever goes on with a run does not change it."""

import asyncio
import ctypes
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from flowdeck.engine import Agent, AgentFlow, ToolContext, UsageError, approve, get_run, load_flow, resume
from flowdeck.engine.api.client import Client
from tests.support.model_server import KEY, call
from tests.support.yaml_flows import approved, lines, run_yaml, write

DEPLOY = "steps: [{approve: Go}, {shell: 'echo $STAGE >> log'}]"
READERS = """
    import os, subprocess, threading
    from concurrent.futures import ThreadPoolExecutor
    import config

    AT_IMPORT = os.environ["STAGE"]
    os.environ["SET_AT_IMPORT"] = "set"

    def read(context):
        seen = [AT_IMPORT, config.STAGE, os.getenv("STAGE"), context.env["STAGE"], os.environb[b"STAGE"].decode()]
        seen.append(subprocess.check_output("printf $STAGE", shell=True, text=True))
        assert os.system("printf $STAGE > said; exit 3") == 3 << 8
        seen.append(open("said").read())
        thread = threading.Thread(target=lambda: seen.append(os.environ.copy()["STAGE"]))
        thread.start()
        thread.join()
        return sorted({*seen, os.environ["SET_AT_IMPORT"]})
"""


def test_runs_one_after_another_each_read_their_own_file_in_every_way():
    write("steps.py", READERS)
    write("config.py", "import os\nSTAGE = os.environ['STAGE']")
    before = dict(os.environ)
    for stage in ("one", "other", "one"):
        write(".env", f"STAGE={stage}")
        assert run_yaml("steps: [{function: 'steps.py:read'}]").output == [stage, "set"]
    assert dict(os.environ) == before
    assert subprocess.check_output("echo $STAGE$SET_AT_IMPORT", shell=True) == b"\n"


async def test_runs_at_once_see_their_own_values_and_the_caller_sees_none(tmp_path):
    together, pool = threading.Barrier(3, timeout=60), ThreadPoolExecutor(1)

    def read(_):
        together.wait()
        seen = [os.environ["STAGE"], pool.submit(os.getenv, "STAGE").result(), subprocess.getoutput("echo $STAGE")]
        together.wait()
        return seen

    runs = []
    for stage in ("north", "south"):
        os.chdir(write(tmp_path / stage / ".env", f"STAGE={stage}").parent)
        runs.append(asyncio.create_task(AgentFlow(steps=[read]).arun()))
        while len(runs) > together.n_waiting and not runs[-1].done():
            await asyncio.sleep(0.01)
    together.wait()
    outside = [os.getenv("STAGE"), pool.submit(os.getenv, "STAGE").result(), subprocess.getoutput("echo $STAGE")]
    together.wait()
    assert [result.output for result in await asyncio.gather(*runs)] == [["north"] * 3, ["south"] * 3]
    assert outside == [None, None, ""]
    pool.shutdown()


def test_a_c_library_gets_the_values_for_as_long_as_the_run_lasts():
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    write(".env", "PGHOST=db")
    assert AgentFlow(steps=[lambda _: getenv(b"PGHOST").decode()]).run().output == "db"
    assert getenv(b"PGHOST") is None


def test_what_a_function_sets_reaches_the_runs_commands_and_not_the_caller():
    write("steps.py", "import os\ndef prepare(_): os.environ['MODE'] = 'fast'")
    assert run_yaml("steps: [{function: 'steps.py:prepare'}, {shell: 'echo $MODE'}]").output == "fast"
    assert "MODE" not in os.environ


def test_a_tool_reads_the_runs_variables(model_server):

    def stage(context: ToolContext):
        return context.env["STAGE"] + os.environ["STAGE"]

    write(".env", "STAGE=qa")
    model_server.script(call("stage"), "Done")
    Agent(tools=[stage]).run("Go")
    assert model_server.requests[-1].tool_results == ["qaqa"]


def test_the_approvers_terminal_does_not_change_a_value():
    write(".env", "STAGE=staging")
    waiting = run_yaml(DEPLOY)
    os.environ["STAGE"] = "production"
    assert (approved(waiting).warnings, lines()) == ([], ["staging"])


def test_a_value_that_only_the_first_terminal_had_is_named_and_waited_for():
    write(".env", "STAGE=staging")
    os.environ["STAGE"] = "qa"
    waiting = run_yaml(DEPLOY)
    os.environ["STAGE"] = "production"
    approve(waiting.reviews[0].id)
    for _ in range(2):
        with pytest.raises(UsageError, match=rf"another STAGE.*flowdeck resume {waiting.id}"):
            resume(waiting.id)
    assert (get_run(waiting.id).status, lines()) == ("interrupted", [])
    os.environ["STAGE"] = "qa"
    assert (resume(waiting.id).warnings, lines()) == ([], ["qa"])


def test_whoever_starts_a_background_runner_is_told_at_once():
    write(".env", "STAGE=staging")
    waiting = run_yaml(DEPLOY)
    write(".env", "STAGE=edited")
    approve(waiting.reviews[0].id)
    with pytest.raises(UsageError, match="another STAGE"):
        Client().runs.wake(waiting.id)
    assert get_run(waiting.id).status == "interrupted"


def test_an_edited_file_is_named_first_and_then_taken_up_for_good():
    write(".env", "STAGE=staging")
    waiting = run_yaml("steps: [{approve: Go}, {approve: Sure}, {shell: 'echo $STAGE >> log'}]")
    write(".env", "STAGE=edited")
    with pytest.raises(UsageError, match="another STAGE"):
        approved(waiting)
    result = approved(resume(waiting.id))
    assert result.warnings == ["STAGE has changed since the run started, and is used as it is now."]
    assert lines() == ["edited"]


def test_mending_the_file_mends_a_failed_run():
    write(".env", "HOST_NAME=typo")
    failed = run_yaml("steps: [{shell: 'test $HOST_NAME$PORT_NUMBER = db5432'}]")
    write(".env", "HOST_NAME=db\nPORT_NUMBER=5432")
    assert (failed.status, resume(failed.id).status) == ("failed", "completed")


def test_a_name_that_was_added_meanwhile_is_not_guessed_at():
    waiting = run_yaml(DEPLOY)
    write(".env", "STAGE=staging")
    os.environ["STAGE"] = "production"
    with pytest.raises(UsageError, match="STAGE"):
        approved(waiting)
    del os.environ["STAGE"]
    assert (resume(waiting.id).status, lines()) == ("completed", ["staging"])


def test_a_terminals_variable_that_a_command_reads_is_flagged_when_it_differs():
    os.environ["STAGE"] = "staging"
    waiting = run_yaml(DEPLOY)
    os.environ["STAGE"] = "production"
    [warning] = approved(waiting).warnings
    assert warning.startswith("STAGE is not what it was") and warning.endswith("put it in .env.")


@pytest.mark.parametrize("address", [None, "http://127.0.0.1:1/v1"])
def test_the_approver_does_not_move_the_model(model_server, address):
    waiting = run_yaml("steps: [{approve: Go}, {action: Hi}]")
    first = os.environ.pop("OPENAI_BASE_URL")
    os.environ.update({"OPENAI_BASE_URL": address} if address else {})
    with pytest.raises(UsageError, match="another OPENAI_BASE_URL"):
        approved(waiting)
    os.environ.update(OPENAI_BASE_URL=first, OPENAI_API_KEY="sk-rotated-0123456789")
    assert resume(waiting.id).warnings == []
    assert model_server.requests[0].headers["authorization"] == "Bearer sk-rotated-0123456789"


def test_keys_are_rotated_in_the_file_and_not_by_the_approvers_terminal(model_server):
    del os.environ["OPENAI_API_KEY"]
    write(".env", f"OPENAI_API_KEY={KEY}\nDATABASE_URL=postgresql://me:first-pw-1@db/shop")
    waiting = run_yaml("steps: [{approve: Go}, {action: Hi}, {shell: 'echo $DATABASE_URL > log'}]")
    write(".env", "OPENAI_API_KEY=sk-rotated-0123456789\nDATABASE_URL=postgresql://me:second-pw-2@db/shop")
    os.environ["OPENAI_API_KEY"] = "sk-personal-0123456789"
    assert (approved(waiting).warnings, lines()) == ([], ["postgresql://me:second-pw-2@db/shop"])
    assert model_server.requests[0].headers["authorization"] == "Bearer sk-rotated-0123456789"


def test_a_python_flow_that_sets_its_models_address_itself_goes_on(model_server):
    source = f"""
        import os
        from flowdeck.engine import Agent, AgentFlow, Approve
        os.environ["OPENAI_BASE_URL"] = {os.environ.pop("OPENAI_BASE_URL")!r}
        flow = AgentFlow(steps=[Approve(message="Go"), Agent()])
    """
    waiting = load_flow(write("flow.py", source)).run("Hi")
    del os.environ["OPENAI_BASE_URL"]
    assert approved(waiting).status == "completed"


def test_an_expansion_of_nothing_is_flagged():
    Path(".env").write_text("A=1\nB=${A}${C:-2}\nD=${MISSING}/x")
    [warning] = run_yaml("steps: [{shell: 'true'}]").warnings
    assert warning.startswith("D in .env has a ${...} that names no variable")


def test_a_python_flow_reads_the_file_as_it_is_first_imported():
    source = """
        import os
        from flowdeck.engine import AgentFlow
        STAGE = os.environ["STAGE"]
        flow = AgentFlow(steps=[lambda _: STAGE])
    """
    write(".env", "STAGE=qa")
    assert load_flow(write("flow.py", source)).run().output == "qa"
    assert "STAGE" not in os.environ


def test_litellm_gets_each_runs_own_key_and_leaves_nothing_behind(model_server, through_litellm):
    del os.environ["OPENAI_API_KEY"]
    before = dict(os.environ)
    for key in ("sk-first-0123456789", "sk-second-0123456789"):
        write(".env", f"OPENAI_API_KEY={key}")
        assert run_yaml("steps: [{action: Hi}, {shell: 'echo $LITELLM_MODE'}]").output == ""
        assert model_server.requests[-1].headers["authorization"] == f"Bearer {key}"
    assert dict(os.environ) == before
