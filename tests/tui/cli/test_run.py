import sys
from pathlib import Path

import pytest

from tests.support.model_server import KEY, Answer, Refusal, delegate
from tests.support.yaml_flows import write

ECHO = "steps: [{name: say, shell: [printf, '%s', '{{input}}']}]"
TWO_CALLS = """
    agents: {writer: {instructions: Write.}}
    steps:
      - {name: draft, agent: writer, action: "Draft {{input}}"}
      - {name: polish, agent: writer, action: Polish it.}
"""
FIELDS = {"id", "status", "output", "error", "variables", "usage", "warnings", "rehearsal", "reviews"}


def test_progress_goes_to_stderr_and_only_the_output_to_stdout(flowdeck, model_server):
    model_server.script("a draft", "the end")
    said = flowdeck("run", write("flow.yaml", TWO_CALLS), "notes")
    assert (said.code, said.out) == (0, "the end\n")
    assert [line.split("  ")[0] for line in said.err.splitlines()[1:5]] == [
        "◐ draft",
        "✓ draft",
        "◐ polish",
        "✓ polish",
    ]
    assert "completed" in said.last_line and "2 calls · 30 tokens" in said.last_line


def test_json_is_one_object_with_every_field(flowdeck, model_server):
    model_server.script("a draft", "the end")
    result = flowdeck("run", write("flow.yaml", TWO_CALLS), "notes", "--json", "--model", "openai/unpriced").json
    assert result.keys() >= FIELDS
    assert (result["status"], result["output"], result["error"]) == ("completed", "the end", None)
    assert result["usage"] == {"calls": 2, "input_tokens": 20, "output_tokens": 10, "cost": None}
    assert {request.body["model"] for request in model_server.requests} == {"unpriced"}
    assert flowdeck("show", result["id"][:4], "--json").json == result == flowdeck("runs", "--json").json[0]


@pytest.mark.parametrize(
    ("step", "code", "status", "next_command"),
    [
        ("{shell: 'exit 7'}", 1, "failed", "flowdeck rerun"),
        ("{stop: {status: cancelled}}", 5, "cancelled", "flowdeck rerun"),
    ],
)
def test_each_ending_has_its_exit_code_and_its_next_command(flowdeck, step, code, status, next_command):
    said = flowdeck("run", write("flow.yaml", f"steps: [{step}]"), "--json")
    assert (said.code, said.json["status"]) == (code, status)
    assert said.last_line.endswith(f"{next_command} {said.json['id']}")


def test_a_waiting_run_exits_3_and_ends_with_the_commands_that_answer_it(flowdeck):
    said = flowdeck("run", write("flow.yaml", "steps: [{approve: Go on}]"), "--json")
    review = said.json["reviews"][0]["id"]
    assert (said.code, said.json["status"]) == (3, "waiting")
    assert said.err.splitlines()[-2:] == [
        f"  flowdeck approve {review}",
        f"  flowdeck reject {review} --note TEXT  # cancels the whole run",
    ]


def test_the_command_that_a_spent_budget_prints_finishes_the_run(flowdeck, model_server):
    said = flowdeck("run", write("flow.yaml", TWO_CALLS + "    budget: {calls: 1}"), "x")
    assert (said.code, said.out) == (4, "")
    assert flowdeck(*said.last_line.partition("flowdeck ")[2].split()).code == 0
    assert len(model_server.requests) == 2


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["run"], "Missing argument"),
        (["run", "flow.yaml", "--nope"], "--nope"),
        (["run", "flow.yaml", "--var", "x"], "NAME=VALUE"),
        (["run", "flow.yaml", "--var", "a=1", "--var", "a=2"], "twice"),
        (["run", "flow.yaml"], "--var who=VALUE"),
        (["run", "flow.yaml", "caf\udce9"], "not UTF-8"),
        (["run", "flwo.yaml"], "Did you mean flow.yaml?"),
        (["run", ""], "There is no file"),
        # From Python 3.14, pathlib takes a name that is too long for one that is not there.
        (["run", "x" * 5000], "too long" if sys.version_info < (3, 14) else "There is no file"),
        (["run", "bad.yaml"], "bad.yaml:1:"),
        (["run", "bad.py"], "ZeroDivisionError"),
        (["run", "release-notes"], "OPENAI_API_KEY"),
        (["resume", "zzz"], "There is no run"),
        (["rerun", "%"], "There is no run"),
        (["show", ""], "There is no run"),
        (["approve", "abc"], "There is no review"),
        (["runs", "--limit", "0"], "--limit"),
        (["rnu"], "Did you mean `flowdeck run`?"),
        (["flow.yaml"], "flowdeck run flow.yaml"),
    ],
)
def test_bad_usage_exits_2_with_the_same_object_and_stores_nothing(flowdeck, words, told):
    write("flow.yaml", "steps: [{shell: [echo, '{{who}}']}]")
    write("bad.yaml", "steps: [{agnet: writer}]")
    write("bad.py", "print('noise'); 1 / 0")
    said = flowdeck(*words, "--json")
    assert said.code == 2 and told in said.err and told in said.json["error"]
    assert said.json.keys() >= FIELDS and (said.json["id"], said.json["status"]) == (None, "failed")
    assert flowdeck(*words).out == ""
    assert flowdeck("runs", "--json").json == []


def test_a_store_that_cannot_be_used_is_named(flowdeck, monkeypatch):
    monkeypatch.setenv("FLOWDECK_HOME", str(write("a-file", "")))
    said = flowdeck("runs", "--json")
    assert said.code == 1 and "a-file" in said.json["error"]


@pytest.mark.parametrize("piped", [b"one\ntwo", b"one\ntwo\n", b"\xef\xbb\xbfone\r\ntwo\r\n"])
def test_input_from_stdin_reads_the_same_however_it_was_saved(flowdeck, piped):
    assert flowdeck("run", write("flow.yaml", ECHO), "-", "--json", stdin=piped).json["output"] == "one\ntwo"


def test_input_that_is_not_utf8_is_refused(flowdeck):
    said = flowdeck("run", write("flow.yaml", ECHO), "-", stdin="café".encode("latin-1"))
    assert said.code == 2 and "not UTF-8" in said.err


def test_after_two_dashes_a_flag_is_input(flowdeck):
    assert flowdeck("run", write("flow.yaml", ECHO), "--", "--json").out == "--json\n"


def test_a_structured_output_prints_as_json(flowdeck):
    write("steps.py", "def give(context): return {'a': [1, None]}")
    assert flowdeck("run", write("flow.yaml", "steps: [{function: 'steps.py:give'}]")).json == {"a": [1, None]}


def test_a_refused_key_fails_the_run_and_is_not_shown(flowdeck, model_server):
    model_server.script(Refusal(401, f"Incorrect API key {KEY}"))
    said = flowdeck("run", write("flow.yaml", TWO_CALLS), "x", "--json")
    assert (said.code, said.json["status"], len(model_server.requests)) == (1, "failed", 1)
    assert "OPENAI_API_KEY" in said.json["error"] and KEY not in said.out + said.err


def test_a_wait_for_a_rate_limit_is_shown(flowdeck, model_server):
    model_server.script(Refusal(429, retry_after=0.2), "fine")
    said = flowdeck("run", write("flow.yaml", TWO_CALLS), "x")
    assert said.code == 0 and "… draft  waiting" in said.err


def test_progress_shows_text_literally_and_a_pipe_gets_the_output_exactly(flowdeck, model_server):
    text = "[/] Row[id=7,open=no] [b \x1b]0;title\x07\x9b"
    model_server.script(delegate(writer=text), text, to="You lead")
    flow = "{agents: {writer: {instructions: Write.}}, teams: {desk: {members: [writer]}}, steps: [{team: desk}]}"
    said = flowdeck("run", write("flow.yaml", flow), "x")
    assert said.out == text + "\n"
    assert "[/] Row[id=7,open=no] [b" in said.err and not {"\x1b", "\x07", "\x9b"} & set(said.err)
    run = flowdeck("runs", "--json")
    assert run.json[0]["output"] == text and "\x9b" not in run.out
    assert "\x1b" not in flowdeck("show", run.json[0]["id"]).out


def test_a_rerun_says_what_it_reused_and_saved(flowdeck, model_server):
    model_server.script(Answer("text", usage=(1_000_000, 0)))
    priced = TWO_CALLS + "    model: {model: openai/local, prices: {input: 2, output: 2}}"
    first = flowdeck("run", write("flow.yaml", priced), "x", "--json").json["id"]
    write("flow.yaml", priced.replace("Polish it.", "Shine it."))
    said = flowdeck("rerun", first)
    assert "✓ draft  reused" in said.err and "1 call reused, $2.00 saved" in said.err
    assert len(model_server.requests) == 3
    assert flowdeck("rerun", first, "--from", "draft", "--json").json["usage"]["calls"] == 2


def test_failed_items_warn_and_the_last_line_says_how_to_retry_them(flowdeck):
    said = flowdeck("run", write("flow.yaml", "steps: [{loop: {over: [0, 1]}, name: each, shell: 'exit {{item}}'}]"))
    assert said.code == 0 and "warning: each: 1 of 2 failed" in said.err
    assert said.err.count("✗") == 1 and "flowdeck rerun" in said.last_line


def test_a_long_loop_does_not_flood_the_terminal(flowdeck):
    write("rows.txt", "\n".join(map(str, range(300))))
    said = flowdeck("run", write("flow.yaml", "steps: [{loop: {from_file: rows.txt, steps: [{set: {a: 1}}]}}]"))
    assert said.code == 0 and len(said.err.splitlines()) < 30


def test_a_resumed_function_works_in_the_folder_that_the_run_began_in(flowdeck, monkeypatch):
    write("steps.py", "def read(context): return open('data.txt').read()")
    run = flowdeck("run", write("flow.yaml", "steps: [{function: 'steps.py:read'}]"), "--json").json
    write("data.txt", "here")
    monkeypatch.chdir(write("elsewhere/data.txt", "there").parent)
    assert flowdeck("resume", run["id"]).out == "here\n"


def test_a_missing_tool_stops_the_run_unless_it_is_waived(flowdeck, model_server):
    write("flow.yaml", "{agents: {a: {instructions: Go., tools: [no_such_tool]}}, steps: [{agent: a, action: Hi}]}")
    said = flowdeck("run", "flow.yaml")
    assert said.code == 2 and "--skip-missing-tools" in said.err and not model_server.requests
    assert flowdeck("run", "flow.yaml", "--skip-missing-tools").code == 0


def test_a_rehearsal_runs_nothing_and_says_what_it_is(flowdeck):
    write("flow.yaml", "steps: [{shell: [touch, marker]}, {function: 'gone.py:f', output_file: out.txt}]")
    write("gone.py", "open('imported', 'w')\ndef f(context): ...")
    said = flowdeck("run", "flow", "--rehearse", "--json")
    assert said.code == 0 and said.json["rehearsal"] and "Rehearsal" in said.err
    assert not any(Path(name).exists() for name in ("marker", "imported", "out.txt"))
    assert "rehearsal" in flowdeck("runs").out
    flowdeck("prune", "--older-than", "0")


def test_the_demo_rehearses_only_where_no_model_is_configured(flowdeck):
    Path(".git").mkdir()
    said = flowdeck("demo")
    assert said.code == 3 and "FLOWDECK_MODEL" in said.err and flowdeck("runs", "--json").json[0]["rehearsal"]
    named = flowdeck("demo", "--model", "openai/gpt-4o")
    assert named.code == 2 and "OPENAI_API_KEY" in named.err


def test_the_demo_is_real_where_a_model_is_configured_and_there_is_a_log_to_read(flowdeck, model_server):
    assert "no git log" in flowdeck("demo").err
    Path(".git").mkdir()
    flowdeck("demo")
    assert not flowdeck("runs", "--json").json[0]["rehearsal"]


def test_the_console_says_that_it_needs_a_terminal(flowdeck):
    assert all("needs a terminal" in flowdeck(*words).err for words in ([], ["."]))
